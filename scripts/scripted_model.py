"""A scripted model that speaks Chat Completions on loopback, for the scripts beside this one."""

import json
import os
import threading
import time
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

Call = tuple[str, dict[str, str]]


def shell(command: str) -> Call:
    return "terminal", {"command": command}


class ScriptedModel:
    """Makes the calls in order, and then finishes. A request for a summary gets a few words."""

    def __init__(self, calls: Iterable[Call]) -> None:
        self.calls = iter(calls)
        # When each request had arrived, and when its reply was sent.
        self.times: list[tuple[float, float]] = []
        model = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self) -> None:
                request = self.rfile.read(int(self.headers["Content-Length"]))
                arrived, body = time.perf_counter(), model.reply(request)
                head = f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: {len(body)}\r\n\r\n"
                model.times.append((arrived, time.perf_counter()))
                self.wfile.write(head.encode() + body)

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def environment(self, home: Path) -> dict[str, str]:
        """All that `ironhand` needs to use it."""
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "LLM_MODEL": "openai/gpt-5.5",
            "LLM_API_KEY": "not-a-key-0123456789",
            "LLM_BASE_URL": f"http://127.0.0.1:{self.server.server_port}/v1",
        }

    def reply(self, request: bytes) -> bytes:
        delta: dict[str, object] = {"content": "Next."}
        if b'"tools":[' in request and b'"tool_choice":"none"' not in request:
            name, arguments = next(self.calls, ("finish", {"message": "Done."}))
            function = {"name": name, "arguments": json.dumps(arguments)}
            delta["tool_calls"] = [{"index": 0, "id": f"call_{len(self.times)}", "function": function}]
        chunks = [
            {"choices": [{"delta": delta}]},
            {"choices": [{"delta": {}, "finish_reason": "stop"}]},
            {"choices": [], "usage": {"prompt_tokens": len(request) // 4, "completion_tokens": 10}},
        ]
        return "".join(f"data: {line}\n\n" for line in [*map(json.dumps, chunks), "[DONE]"]).encode()
