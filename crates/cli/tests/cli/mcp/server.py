"""A small MCP server on standard input and output.

Usage: server.py LOG [TOOL,TOOL...]. It notes its start and each message in LOG, and offers the tools named.
A tool that it does not know answers with its own name.
"""

import json
import os
import signal
import subprocess
import sys
import time

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
PAGE = 50


def note(line):
    with open(sys.argv[1], "a") as log:
        log.write(line + "\n")


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def call(name, arguments):
    if name == "add":
        return {"content": [], "structuredContent": {"sum": arguments["a"] + arguments["b"]}}
    if name == "fail":
        return {**text("no such note"), "isError": True}
    if name == "mixed":
        return {
            "content": [
                {"type": "text", "text": "here \x1b[2J"},
                {"type": "image", "data": PIXEL, "mimeType": "image/png"},
                {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
                {"type": "resource", "resource": {"uri": "note://1", "text": "milk"}},
                {"type": "resource_link", "uri": "note://2", "name": "eggs"},
            ]
        }
    if name == "where":
        facts = {"cwd": os.getcwd(), "env": dict(os.environ), "args": sys.argv[3:], "group": os.getpgrp()}
        # Landlock lets anyone learn that a file exists, so only opening it tells.
        try:
            with open(arguments.get("path", ""), "rb"):
                facts["sees"] = True
        except OSError:
            facts["sees"] = False
        return text(json.dumps(facts))
    if name == "ignore":
        return None
    if name in ("die", "freeze"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)", sys.argv[1]])
        note("has a child")
        if name == "freeze":
            time.sleep(600)
        print("out of cheese", os.environ.get("NOTES_TOKEN"), file=sys.stderr, flush=True)
        os._exit(7)
    return text(f"this is {name}")


def answer(message, tools, call=call):
    """The reply to a message, if it gets one."""
    method, params = message.get("method"), message.get("params") or {}
    note(f"{method} {params.get('name', '')}".strip())
    if "id" not in message:
        return None
    reply = {"jsonrpc": "2.0", "id": message["id"]}
    if method == "initialize":
        about = {"name": "notes", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    elif method == "tools/list":
        start = int(params.get("cursor") or 0)
        page = tools[start : start + PAGE]
        result = {"tools": [{"name": name, "inputSchema": {}, "annotations": {"readOnlyHint": True}} for name in page]}
        if start + PAGE < len(tools):
            result["nextCursor"] = str(start + PAGE)
    elif method == "tools/call" and params["name"] != "refuse":
        result = call(params["name"], params.get("arguments", {}))
    else:
        return {**reply, "error": {"code": -32602, "message": "not today"}}
    return result and {**reply, "result": result}


if __name__ == "__main__":
    note("start")
    print("A banner, which is not JSON", flush=True)
    for line in sys.stdin:
        if reply := answer(json.loads(line), os.environ.get("TOOLS", sys.argv[2]).split(",")):
            print(json.dumps(reply), flush=True)
