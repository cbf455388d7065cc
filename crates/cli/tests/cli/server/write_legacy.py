"""Has openhands-ai write a conversation, and prints its folder. Arguments: FILE_STORE_DIR WORKSPACE_DIR."""

import asyncio
import json
import os
import sys
import tempfile
import threading
from contextlib import chdir, redirect_stdout
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

SESSION = "legacy-session"
store, workspace = (Path(argument).resolve() for argument in sys.argv[1:])
notes = str(workspace / "notes.txt")


def bash(command):
    return "execute_bash", {"command": command}


def editor(command, **arguments):
    return "str_replace_editor", {"command": command, "path": notes, **arguments}


# Each reply is its text, then its calls. The package can lose the output of a command that ends at once.
REPLIES = [
    ("I will try the shell first.", bash("echo legacy-$((6*7)); sleep 1")),
    ("Two things at once.", editor("create", file_text="one\n"), bash("exit_code_test() { return 3; }; exit_code_test")),
    (None, ("think", {"thought": "The exit code was 3."})),
    (None, ("no_such_tool", {"value": 1})),
    ("Shall I check the file?",),
    (None, ("task_tracker", {"command": "plan", "task_list": [{"id": "1", "title": "Check", "status": "todo"}]})),
    (None, editor("view")),
    (None, editor("str_replace", old_str="absent", new_str="two")),
    (None, bash("cat notes.txt")),
    (None, ("finish", {"message": "All done."})),
]


class Model(BaseHTTPRequestHandler):
    replies = enumerate(REPLIES, 1)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        turn, (text, *calls) = next(self.replies)
        tool_calls = [
            {"id": f"call_{turn}_{i}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for i, (name, arguments) in enumerate(calls, 1)
        ]
        message = {"role": "assistant", "content": text, "tool_calls": tool_calls or None}
        reply = {
            "id": f"reply_{turn}",
            "object": "chat.completion",
            "model": "gpt-4o",
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


async def converse(port):
    # The package reads the environment as it is imported.
    from openhands.core.config import AgentConfig, LLMConfig, OpenHandsConfig
    from openhands.core.main import run_controller
    from openhands.events.action import MessageAction

    config = OpenHandsConfig(runtime="cli", file_store="local", file_store_path=str(store), workspace_base=str(workspace))
    config.set_llm_config(LLMConfig(model="openai/gpt-4o", base_url=f"http://127.0.0.1:{port}", api_key="none", num_retries=1))
    config.set_agent_config(AgentConfig(enable_browsing=False, enable_jupyter=False, enable_mcp=False))
    task = MessageAction(content="Make notes.txt.")
    state = await run_controller(config, task, sid=SESSION, fake_user_response_fn=lambda _: "Go on.")
    assert state.agent_state == "finished", state.last_error


folder = store / "sessions" / SESSION
if folder.exists():
    sys.exit(f"{folder} exists already, and the package would resume it.")
server = HTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
# The runtime changes the global Git configuration and picks up tokens from the environment.
with tempfile.TemporaryDirectory() as home, chdir(home), redirect_stdout(sys.stderr):
    os.environ.clear()
    os.environ.update(HOME=home, PATH=os.defpath, LITELLM_LOCAL_MODEL_COST_MAP="True", LOG_LEVEL="ERROR")
    asyncio.run(asyncio.wait_for(converse(server.server_port), 120))
print(folder)
