"""Runs beside the cells, in whichever kernel: makes the tools functions, and follows the terminal."""

from __future__ import annotations

import builtins
import importlib
import json
import os
import sys
import threading
import types
from typing import Any, Callable

ask_host: Callable[[str], str] = globals()["ask_host"]
asking = threading.Lock()
PROCESS = os.getpid()
LARGEST_CALL = 8 << 20


class ToolError(Exception):
    """A tool could not do its job."""

    __module__ = "builtins"


class Text(str):
    def __repr__(self) -> str:
        return str(self)


class Record(dict):  # type: ignore[type-arg]
    """Its fields are attributes too, and it prints as the tool's own text."""

    _text = ""

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        raise AttributeError(f"there is no field {name!r}; the fields are {', '.join(self)}")

    def __repr__(self) -> str:
        return self._text or super().__repr__()


def as_json(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else list(value)


def function(name: str, description: str, parameters: list[str]) -> Callable[..., Any]:
    def call(*by_position: Any, **arguments: Any) -> Any:
        if len(by_position) > len(parameters):
            raise TypeError(f"{name}() takes {', '.join(parameters) or 'no arguments'}")
        arguments.update(zip(parameters, by_position))
        if os.getpid() != PROCESS:
            raise ToolError("Tools can be called only from the cell's own process.")
        request = json.dumps({"name": name, "arguments": arguments}, default=as_json, allow_nan=False, ensure_ascii=False)
        # Encoding also refuses text that is not Unicode, such as an undecodable file name.
        if len(request.encode()) > LARGEST_CALL:
            raise ToolError("The arguments are too large for a tool. Write the file from Python.")
        with asking:
            answer = ask_host(request)
        outcome = json.loads(answer, object_hook=Record)
        if outcome["failed"]:
            raise ToolError(outcome["text"])
        if isinstance(outcome["value"], Record):
            outcome["value"]._text = outcome["text"]
        return Text(outcome["text"]) if outcome["value"] is None else outcome["value"]

    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"{name}({', '.join(parameters)})\n\n{description}"
    return call


def prepare(setting: str) -> None:
    """Takes in what has changed since the last cell."""
    changes = json.loads(setting)
    # A package may have been installed meanwhile.
    importlib.invalidate_caches()
    if "directory" in changes:
        os.chdir(changes["directory"])
    elif "directory_if_lost" in changes and os.stat(".").st_nlink == 0:
        os.chdir(changes["directory_if_lost"])
    for name, value in changes.get("environment", {}).items():
        if name == "PYTHONPATH" and value:
            sys.path[1:1] = [os.path.abspath(path) for path in value.split(os.pathsep) if path not in sys.path]
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    for tool in changes.get("tools", []):
        name = tool["name"].replace("-", "_")
        setattr(tools, name, function(**tool))
        # As a built-in, a tool comes back when a variable that hides it is deleted.
        if not hasattr(builtins, name):
            setattr(builtins, name, getattr(tools, name))


tools = types.SimpleNamespace(_prepare=prepare)
vars(builtins).update(tools=tools, ToolError=ToolError)
