#!/usr/bin/env python3
"""Measures what Ironhand adds to a model that answers at once, and how that grows with the job.

    scripts/benchmark.py [overhead] [steps] [reopen] [list] [output] [tree]

With no name it runs them all, which takes some minutes. It measures target/release/ironhand, or what IRONHAND names.
"""

import contextlib
import http.client
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

from scripted_model import Call, ScriptedModel, shell

BINARY = Path(os.environ.get("IRONHAND", Path(__file__).parent.parent / "target/release/ironhand")).resolve()
ROUNDS = 500
# For a reply with its action, the action's start, its result, and its checkpoint.
COMMITS = 4


@dataclass
class Ran:
    seconds: float
    peak_mib: float
    first_request: float
    gaps: list[float]


def run(folder: Path, calls: Iterable[Call], *words: str) -> Ran:
    """Memory is the most that all its processes had resident at one look."""
    (folder / "work").mkdir(exist_ok=True)
    model, peak, seen = ScriptedModel(calls), 0, set[int]()
    command = [str(BINARY), *(words or ("run", "Work.")), "--set=max_steps=1000000"]
    with (folder / "printed").open("w") as printed:
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder / "work", env=model.environment(folder / "home"), stdout=printed, stderr=printed)
        while process.poll() is None:
            # A process that has only just forked would count its parent's pages again.
            present = set(tree_of(process.pid))
            peak, seen = max(peak, sum(map(resident_pages, present & seen))), present
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.02)
    seconds = time.perf_counter() - began
    model.server.shutdown()
    if process.returncode != 0:
        sys.exit((folder / "printed").read_text()[-2000:])
    first = model.times[0][0] - began if model.times else seconds
    return Ran(seconds, peak * os.sysconf("SC_PAGE_SIZE") / 2**20, first, gaps_of(model))


def gaps_of(model: ScriptedModel) -> list[float]:
    return [later[0] - earlier[1] for earlier, later in pairwise(model.times)]


def tree_of(pid: int) -> list[int]:
    try:
        children = [int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()]
    except OSError:
        children = []
    return [pid, *(below for child in children for below in tree_of(child))]


def resident_pages(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    except OSError:
        return 0


def echoes(count: int) -> Iterable[Call]:
    return (shell(f"echo step {number}") for number in range(count))


def timed(work: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return median(times)


def floor(folder: Path) -> dict[str, float]:
    """What a step cannot do without, each done in the plainest way."""
    model = ScriptedModel([])
    connection = http.client.HTTPConnection("127.0.0.1", model.server.server_port)
    for _ in range(ROUNDS):
        connection.request("POST", "/", b" " * 20_000)
        connection.getresponse().read()

    database = sqlite3.connect(folder / "floor.db", isolation_level=None)
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE events (record)")
    with subprocess.Popen(["bash"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as bash:
        assert bash.stdin and bash.stdout
        keys, screen = bash.stdin, bash.stdout
        return {
            "one HTTP exchange": median(gaps_of(model)),
            "one bash round trip": timed(lambda: (keys.write(b"echo step\n"), screen.read(99))),
            f"{COMMITS} commits": COMMITS * timed(lambda: database.execute("INSERT INTO events VALUES (?)", ["x" * 300])),
        }


def overhead() -> None:
    runs = []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(run(Path(folder), [*echoes(100), shell("sleep 0.2")]))
    step = median(median(ran.gaps) for ran in runs)
    print(f"start {1000 * median(ran.first_request for ran in runs):.0f} ms, step {1000 * step:.2f} ms, ", end="")
    print(f"memory {median(ran.peak_mib for ran in runs):.0f} MiB")
    with tempfile.TemporaryDirectory() as folder:
        parts = floor(Path(folder))
    print("floor:", ", ".join(f"{name} {1000 * seconds:.2f} ms" for name, seconds in parts.items()), end="")
    print(f"; a step is {step / sum(parts.values()):.1f} times their sum")


def store_in(folder: Path) -> sqlite3.Connection:
    return sqlite3.connect(folder / "home/.local/share/ironhand/ironhand.db", isolation_level=None)


def steps(folder: Path, count: int) -> Ran:
    return run(folder, echoes(count))


def reopen(folder: Path, events: int) -> Ran:
    run(folder, echoes(events // 4))
    assert store_in(folder).execute("SELECT count(*) FROM events").fetchone()[0] >= events
    return run(folder, [shell("sleep 0.1")], "run", "--resume", "last", "Go on.")


def listing(folder: Path, count: int) -> Ran:
    """A list reads only the summaries, so those of one conversation are copied."""
    run(folder, echoes(1))
    store_in(folder).execute(
        "WITH RECURSIVE copies(number) AS (SELECT 2 UNION ALL SELECT number + 1 FROM copies WHERE number < ?) "
        "INSERT INTO conversations (id, last_event, directory, title, status, steps, updated_ms) "
        "SELECT lower(hex(randomblob(16))), last_event, directory, title, status, steps, updated_ms - number FROM copies, conversations",
        [count],
    )
    return run(folder, [], "list")


def output(folder: Path, megabytes: int) -> Ran:
    command = f"yes 'a line of output, with an é in it' | head -c {megabytes}M"
    return run(folder, [("terminal", {"command": command, "timeout": "900"})])


def tree(folder: Path, files: int) -> Ran:
    """Every file comes from the disk. Otherwise the small tree would be cached, and the large one perhaps not."""
    paths = [f"{folder}/work/{number // 10_000}/{number // 100 % 100}/{number}.txt" for number in range(files)]
    for number, path in enumerate(paths):
        if number % 100 == 0:
            Path(path).parent.mkdir(parents=True)
        Path(path).write_text(f"file {number}\n")
    os.sync()
    for path in paths:
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return run(folder, (shell(f"echo {number} >> 0/0/0.txt") for number in range(5)))


JOBS: dict[str, tuple[Callable[[Path, int], Ran], int, str]] = {
    "steps": (steps, 500, "steps"),
    "reopen": (reopen, 10_000, "events"),
    "list": (listing, 1000, "conversations"),
    "output": (output, 200, "MiB"),
    "tree": (tree, 50_000, "files"),
}


def growth(name: str) -> None:
    job, usual, unit = JOBS[name]
    runs = []
    for size in (usual, 10 * usual):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(job(Path(folder), size))
        print(f"{name}: {size} {unit} in {runs[-1].seconds:.2f} s and {runs[-1].peak_mib:.0f} MiB", flush=True)
    small, large = runs
    memory = f"{large.peak_mib / small.peak_mib:.1f}" if small.peak_mib else "too brief to see"
    print(f"{name}: time grows {large.seconds / small.seconds:.1f} times, and memory {memory}")


def main() -> None:
    names = sys.argv[1:] or ["overhead", *JOBS]
    if not set(names) <= {"overhead", *JOBS}:
        sys.exit(__doc__)
    for name in names:
        overhead() if name == "overhead" else growth(name)


if __name__ == "__main__":
    main()
