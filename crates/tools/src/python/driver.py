"""Runs cells for the host, in a Jupyter kernel if this Python has one, and else in this process.

Orders come as JSON lines on standard input. Messages go out in frames, among whatever the cells print.
"""

from __future__ import annotations

import sys

# A project's own json.py must not stand in for ours.
sys.path[:] = [path for path in sys.path if path]

import ast
import base64
import contextlib
import importlib.util
import io
import json
import linecache
import os
import queue
import signal
import tempfile
import threading
import traceback
import types
import warnings
from typing import Any, Dict, Iterator

Message = Dict[str, Any]

TOKEN, LIBRARY = sys.argv[1:3]
# A write of this size to a pipe is never mixed with another process's.
FRAME_BYTES = 400
KERNEL_START_SECONDS = 30
END_OF_INPUT = "\x04"

orders = os.fdopen(os.dup(0), "rb")
frames = os.dup(1)
sending = threading.Lock()
# Only while a cell runs may a call read from `orders`, and the cell does not end until that call has.
cell_is_running = threading.Event()
calling = threading.Lock()


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def send(**message: Any) -> None:
    data = json.dumps(message).encode()
    with uninterrupted(), sending:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        for start in range(0, len(data), FRAME_BYTES):
            mark = b"+" if start + FRAME_BYTES < len(data) else b"."
            os.write(frames, b"\0" + TOKEN.encode() + mark + data[start : start + FRAME_BYTES] + b"\0")


def receive(key: str) -> Message:
    """Passes over answers to calls that were given up."""
    while True:
        line = orders.readline()
        if not line:
            os._exit(0)
        order: Message = json.loads(line)
        if key in order:
            return order


def ask_host(call: str) -> str:
    number = os.urandom(8).hex()
    with calling:
        if not cell_is_running.is_set():
            return json.dumps({"failed": True, "text": "Tools can be called only while a cell is running."})
        send(call=json.loads(call), number=number)
        return json.dumps(receive(number)[number])


class Plain:
    def __init__(self) -> None:
        self.cells = 0
        self.is_running = False
        self.main = sys.modules["__main__"] = types.ModuleType("__main__")
        self.library: Message = {"ask_host": ask_host}
        exec(LIBRARY, self.library)  # noqa: S102 - our own source
        os.environ.setdefault("MPLBACKEND", "Agg")
        warnings.filterwarnings("ignore", message=".*(non-interactive|non-GUI backend).*")
        sys.path.insert(0, "")
        signal.signal(signal.SIGINT, self.interrupt)

    def interrupt(self, *_: Any) -> None:
        if self.is_running:
            raise KeyboardInterrupt

    def run(self, code: str, setting: str) -> bool:
        self.cells += 1
        name = f"<cell {self.cells}>"
        linecache.cache[name] = (len(code), None, code.splitlines(True), name)
        try:
            try:
                self.is_running = True
                self.library["prepare"](setting)
                self.evaluate(code, name)
            finally:
                self.is_running = False
        except BaseException as error:  # noqa: BLE001 - a cell can raise anything
            report = traceback.TracebackException.from_exception(error)
            report.stack[:] = [frame for frame in report.stack if frame.filename != "<string>"]
            print("".join(report.format()), end="", file=sys.__stderr__)
            return False
        finally:
            with contextlib.suppress(Exception):
                self.send_figures()
        return True

    def evaluate(self, code: str, name: str) -> None:
        tree = compile(code, name, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        assert isinstance(tree, ast.Module)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, name, "exec", dont_inherit=True), vars(self.main))  # noqa: S102 - the job itself
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), name, "eval", dont_inherit=True), vars(self.main))
            if value is not None:
                print(repr(value))
                vars(self.main)["_"] = value
            picture = value._repr_png_() if hasattr(type(value), "_repr_png_") else None
            if isinstance(picture, bytes):
                send(image=base64.b64encode(picture).decode())

    def send_figures(self) -> None:
        pyplot = sys.modules.get("matplotlib.pyplot")
        if pyplot:
            for number in pyplot.get_fignums():
                png = io.BytesIO()
                pyplot.figure(number).savefig(png, format="png", bbox_inches="tight")
                send(image=base64.b64encode(png.getvalue()).decode())
            pyplot.close("all")


class Jupyter:
    """Tool calls come out of the kernel as requests for input, with our token for a prompt."""

    def __init__(self) -> None:
        client = importlib.import_module("jupyter_client")
        folder = tempfile.mkdtemp(prefix="kernel-")
        # With no folders to search, the kernel is this interpreter's own.
        specs = importlib.import_module("jupyter_client.kernelspec").KernelSpecManager(kernel_dirs=[])
        self.manager = client.KernelManager(
            kernel_spec_manager=specs, transport="ipc", ip=f"{folder}/s", connection_file=f"{folder}/kernel.json"
        )
        quiet = ["--HistoryManager.enabled=False", "--InteractiveShell.xmode=Plain"]
        with open(os.devnull, "wb") as nowhere:
            self.manager.start_kernel(extra_arguments=quiet, stdout=nowhere, stderr=nowhere)
        self.client = self.manager.client()
        try:
            self.client.start_channels()
            self.client.wait_for_ready(timeout=KERNEL_START_SECONDS)
        except RuntimeError:
            self.manager.shutdown_kernel(now=True)
            raise
        self.poller = importlib.import_module("zmq").Poller()
        for channel in (self.client.iopub_channel, self.client.stdin_channel):
            self.poller.register(channel.socket, 1)
        self.is_interrupted = False
        signal.signal(signal.SIGINT, lambda *_: setattr(self, "is_interrupted", True))
        ask = f"lambda call: input({TOKEN!r} + call)"
        self.execute(f"_ironhand = {{'ask_host': {ask}}}; exec({LIBRARY!r}, _ironhand)", is_silent=True)
        self.library = "__import__('builtins').tools._prepare"

    def run(self, code: str, setting: str) -> bool:
        self.is_interrupted = False
        return self.execute(f"{self.library}({setting!r})", is_silent=True) and self.execute(code, is_silent=False)

    def execute(self, code: str, is_silent: bool) -> bool:
        request = self.client.execute(code, silent=is_silent, allow_stdin=True, stop_on_error=False)
        has_failed = False
        while True:
            if self.is_interrupted:
                self.is_interrupted = False
                self.manager.interrupt_kernel()
            try:
                message = self.client.get_iopub_msg(timeout=0)
            except queue.Empty:
                self.wait()
                continue
            kind, content = message["msg_type"], message["content"]
            has_failed |= kind == "error"
            self.show(kind, content)
            if content.get("execution_state") == "idle" and message["parent_header"].get("msg_id") == request:
                reply = self.client.get_shell_msg()
                while reply["parent_header"].get("msg_id") != request:
                    reply = self.client.get_shell_msg()
                for page in reply["content"].get("payload", []):
                    if page.get("source") == "ask_exit":
                        sys.exit()
                    self.show("display_data", page)
                return not has_failed

    def wait(self) -> None:
        if self.client.stdin_channel.msg_ready():
            prompt = self.client.get_stdin_msg()["content"]["prompt"]
            self.client.input(ask_host(prompt[len(TOKEN) :]) if prompt.startswith(TOKEN) else END_OF_INPUT)
        elif not self.poller.poll(50) and not self.manager.is_alive():
            sys.exit("The kernel died.")

    def show(self, kind: str, content: Message) -> None:
        data = content.get("data") or {}
        picture = data.get("image/png") or data.get("image/jpeg")
        if kind == "stream":
            print(content["text"], end="")
        elif kind == "error":
            print("\n".join(line.rstrip("\n") for line in content["traceback"]))
        elif picture:
            send(image=picture.replace("\n", ""))
        elif "text/plain" in data:
            print(data["text/plain"])
        sys.stdout.flush()


def start() -> Plain | Jupyter:
    problem = None
    if importlib.util.find_spec("ipykernel"):
        try:
            kernel = Jupyter()
            send(ready="jupyter")
            return kernel
        except Exception as error:  # noqa: BLE001 - plain Python is the way out
            problem = f"{type(error).__name__}: {error}"
    plain = Plain()
    send(ready="plain", problem=problem)
    return plain


def main() -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(1, 2)
    del sys.argv[1:]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    kernel = start()
    while True:
        order = receive("code")
        cell_is_running.set()
        succeeded = kernel.run(order["code"], json.dumps(order["setting"]))
        cell_is_running.clear()
        with calling:
            send(done=succeeded)


# Cells get a __main__ of their own, and this one must outlive the change.
driver = sys.modules[__name__]
main()
