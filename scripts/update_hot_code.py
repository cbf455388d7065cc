#!/usr/bin/env python3
"""Rewrites crates/cli/hot.ld, the list of the functions that an ordinary run calls.

The linker puts those side by side, so a run touches fewer pages. A list that is out of date costs memory, and nothing
else. This needs valgrind, nm, and a release build with its symbols and its link map:

    cargo rustc --release -p ironhand --bin ironhand -- -C strip=none -C link-arg=-Wl,-Map=$PWD/target/map
    scripts/update_hot_code.py target/release/ironhand target/map
"""

import re
import subprocess
import sys
import tempfile
from bisect import bisect_right
from collections import Counter
from pathlib import Path

from scripted_model import Call, ScriptedModel

TARGET = Path(__file__).resolve().parent.parent / "crates/cli/hot.ld"
UNTRACED = [
    # What runs before `main`.
    "*crt1.o(.text)",
    "*crtbeginS.o(.text)",
    # What valgrind's processor and kernel lack.
    "*(.text.*x86_sha* .text.*idfd* .text.*vdso*)",
    # What the executor runs only in a sandbox.
    "*.landlock.*(.text.*)",
    "*.ironhand_executor.*(.text.*confine* .text.*landlock* .text.*4home* .text.*HomeEntry* .text.*newtype_variant_seed*)",
]
LONGEST_NAME = 120
CALLGRIND = ["valgrind", "--quiet", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
# Enough steps for old results to be cleared, and for the log's indexes to split.
CALLS: list[Call] = [
    ("file_editor", {"command": "create", "path": "notes.txt", "file_text": "one\n"}),
    ("file_editor", {"command": "view", "path": "notes.txt"}),
    *[("terminal", {"command": f"seq {step} 400"}) for step in range(100)],
    ("terminal", {"command": "sleep 2"}),
    ("finish", {"message": "Done."}),
]


def called_functions(binary: Path, scratch: Path) -> tuple[set[str], set[str]]:
    """Those of the executor, and those of the host."""
    # Valgrind does not work in the sandbox, so the executor is traced in a second run, without one.
    executor = scratch / "executor"
    executor.write_text(
        "#!/bin/sh\nexport IRONHAND_EXECUTOR_LAUNCH='\"supervised\"'\n"
        f"exec {' '.join(CALLGRIND)} --callgrind-out-file='{scratch}/executor.%p' '{binary}' \"$@\"\n"
    )
    executor.chmod(0o755)
    runs = [
        [*CALLGRIND, f"--callgrind-out-file={scratch}/host.%p", str(binary), "run", "Work.", "--max-steps", "200"],
        [str(binary), "run", "Work.", "--workspace=local", "--confirm=never", "--max-steps=200", f"--set=executor={executor}"],
    ]
    for number, command in enumerate(runs):
        workspace = scratch / f"work{number}"
        workspace.mkdir()
        subprocess.run(command, cwd=workspace, env=ScriptedModel(CALLS).environment(scratch / "home"), check=True)

    def read(prefix: str) -> set[str]:
        profiles = "".join(path.read_text() for path in scratch.glob(f"{prefix}.*"))
        return {name.split("'")[0] for name in re.findall(r"^fn=(.+)$", profiles, re.MULTILINE)}

    return read("executor"), read("host")


def pattern(file: str, section: str) -> str:
    """Leaves out the hashes, which change with the compiler and the dependencies, and the end of a long name."""
    name = re.sub(r"17h[0-9a-f]{16}E.*|\.llvm\.\d+$", "*", section)
    name = re.sub(r"Cs[0-9A-Za-z]{10,11}_", "Cs*_", name)
    name = name if len(name) <= LONGEST_NAME else name[:LONGEST_NAME].rstrip("*") + "*"
    # Each crate has its own instances of a generic function, and most crates' are never called.
    crate = re.search(r"\.(\w+)\.[0-9a-f]+-cgu\.\d+", file)
    return f"*.{crate[1]}.*({name})" if crate else f"*({name})"


def main() -> None:
    binary, link_map = (Path(argument).resolve() for argument in sys.argv[1:3])
    listing = subprocess.run(["nm", binary], capture_output=True, text=True, check=True).stdout
    # An inline function has a copy, under the same name, wherever it is used.
    functions = [(int(address, 16), name) for address, name in re.findall(r"^(\w+) [tTwW] (\S+)$", listing, re.MULTILINE)]
    rows = re.findall(r"^ *(\w+) +\w+ +(\w+) +\d+ +(\S+):\((\.text\.\S+)\)$", link_map.read_text(), re.MULTILINE)
    sections = sorted((int(start, 16), int(size, 16), pattern(file, name)) for start, size, file, name in rows)
    starts = [start for start, _, _ in sections]
    with tempfile.TemporaryDirectory() as scratch:
        in_executor, in_host = (
            {bisect_right(starts, address) - 1 for address, name in functions if name in names}
            for names in called_functions(binary, Path(scratch))
        )
    if not (sections and in_executor and in_host):
        sys.exit("no function was traced: the binary needs its symbols, and the map must be lld's")

    # The executor's come first. A pattern that brings in much that is never called goes after its fellows.
    waste: Counter[str] = Counter()
    is_executors: dict[str, bool] = {}
    for index, (_, size, name) in enumerate(sections):
        if index in in_executor or index in in_host:
            is_executors[name] = is_executors.get(name, False) or index in in_executor
        else:
            waste[name] += size
    order = sorted(is_executors, key=lambda name: (not is_executors[name], waste[name] > 4000, name))
    header = "/* Written by scripts/update_hot_code.py. */\nSECTIONS { .text.hot : {\n"
    TARGET.write_text(header + "".join(f"{name}\n" for name in UNTRACED + order) + "} } INSERT BEFORE .text;\n")
    print(f"{len(order)} patterns, with {sum(waste[name] for name in order) // 1000} kB that is never called")


if __name__ == "__main__":
    main()
