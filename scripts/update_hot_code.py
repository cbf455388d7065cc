#!/usr/bin/env python3
"""Rewrites crates/cli/hot.ld, the list of the functions that an ordinary run calls.

The linker puts those side by side, so a run touches fewer pages. A list that is out of date costs memory, and nothing
else. This needs valgrind, nm, and a release build that has its symbols:

    CARGO_PROFILE_RELEASE_STRIP=false cargo build --release && scripts/update_hot_code.py target/release/ironhand
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TARGET = Path(__file__).resolve().parent.parent / "crates/cli/hot.ld"
CALLGRIND = ["valgrind", "--quiet", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
# Enough steps for old results to be cleared.
CALLS: list[tuple[str, dict[str, str]]] = [
    ("file_editor", {"command": "create", "path": "notes.txt", "file_text": "one\n"}),
    ("file_editor", {"command": "view", "path": "notes.txt"}),
    *[("terminal", {"command": f"seq {step} 400; sleep 0.05"}) for step in range(60)],
    ("terminal", {"command": "sleep 2"}),
    ("finish", {"message": "Done."}),
]


class ScriptedModel(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        step = sum(message["role"] == "assistant" for message in messages)
        name, arguments = CALLS[step]
        call = {"index": 0, "id": f"call_{step}", "function": {"name": name, "arguments": json.dumps(arguments)}}
        chunks = [
            {"choices": [{"delta": {"content": "Next.", "tool_calls": [call]}}]},
            {"choices": [{"delta": {}, "finish_reason": "tool_calls"}]},
            {"choices": [], "usage": {"prompt_tokens": 1000 + step, "completion_tokens": 10}},
        ]
        body = "".join(f"data: {line}\n\n" for line in [*map(json.dumps, chunks), "[DONE]"]).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def called_functions(binary: Path, scratch: Path) -> tuple[set[str], set[str]]:
    """Those of the executor, and those of the host."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(scratch / "home"),
        "LLM_MODEL": "openai/gpt-5.5",
        "LLM_API_KEY": "not-a-key-0123456789",
        "LLM_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1",
    }
    # Valgrind does not work in the sandbox, so the executor is traced in a second run, without one.
    executor = scratch / "executor"
    executor.write_text(
        "#!/bin/sh\nexport IRONHAND_EXECUTOR_LAUNCH='\"supervised\"'\n"
        f"exec {' '.join(CALLGRIND)} --callgrind-out-file='{scratch}/executor.%p' '{binary}' \"$@\"\n"
    )
    executor.chmod(0o755)
    runs = [
        [*CALLGRIND, f"--callgrind-out-file={scratch}/host.%p", str(binary), "run", "Work."],
        [str(binary), "run", "Work.", "--workspace=local", "--confirm=never", f"--set=executor={executor}"],
    ]
    for number, command in enumerate(runs):
        workspace = scratch / f"work{number}"
        workspace.mkdir()
        subprocess.run([*command, "--set=stuck.polls=255"], cwd=workspace, env=environment, check=True)

    def read(prefix: str) -> set[str]:
        profiles = "".join(path.read_text() for path in scratch.glob(f"{prefix}.*"))
        return {name.split("'")[0] for name in re.findall(r"^fn=(.+)$", profiles, re.MULTILINE)}

    return read("executor"), read("host")


def pattern(symbol: str) -> str:
    """Leaves out the hashes, which change with the compiler and the dependencies."""
    stem = re.sub(r"17h[0-9a-f]{16}E.*|\.llvm\.\d+$", "*", symbol)
    return re.sub(r"Cs[0-9A-Za-z]{10,11}_", "Cs*_", stem)


def main() -> None:
    binary = Path(sys.argv[1]).resolve()
    listing = subprocess.run(["nm", "--print-size", binary], capture_output=True, text=True, check=True).stdout
    functions = re.findall(r"^(\w+) (\w+) [tT] (\S+)$", listing, re.MULTILINE)
    address_of = {name: address for address, _, name in functions}
    with tempfile.TemporaryDirectory() as scratch:
        in_executor, in_host = (
            {address_of[name] for name in names if name in address_of}
            for names in called_functions(binary, Path(scratch))
        )
    if not in_executor or not in_host:
        sys.exit("no function was traced: is the binary stripped?")

    # A pattern takes in every instance of a generic function. Those that bring much that is never called go last.
    waste: Counter[str] = Counter()
    is_executors: dict[str, bool] = {}
    for address, size, name in functions:
        if address in in_executor or address in in_host:
            is_executors[pattern(name)] = is_executors.get(pattern(name), False) or address in in_executor
        else:
            waste[pattern(name)] += int(size, 16)
    order = sorted(is_executors, key=lambda it: (waste[it] > 8000, not is_executors[it], it))
    lines = "".join(f"*(.text.{it})\n" for it in order)
    header = "/* Written by scripts/update_hot_code.py. */\n"
    TARGET.write_text(f"{header}SECTIONS {{ .text.hot : {{\n{lines}}} }} INSERT BEFORE .text;\n")
    print(f"{len(order)} patterns, with {sum(waste[it] for it in order) // 1000} kB that is never called")


if __name__ == "__main__":
    main()
