#!/usr/bin/env python3
"""Has an installed `ironhand` do its main job, with an empty home and away from the checkout. Root runs it as `nobody`.

    scripts/try_installed.py BINARY [FLAG]...
"""

import os
import re
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

from scripted_model import ScriptedModel, shell

NOBODY = 65534


def main(binary: str, *flags: str) -> None:
    model = ScriptedModel([shell("echo $((6 * 7)) > answer; echo x > ../escaped")])
    with tempfile.TemporaryDirectory() as scratch:
        home, work = Path(scratch, "home"), Path(scratch, "work")
        options: dict[str, Any] = {"cwd": work, "text": True, "env": model.environment(home) | {"PATH": "/usr/bin:/bin"}}
        for folder in (Path(scratch), home, work):
            folder.mkdir(exist_ok=True)
            if os.geteuid() == 0:
                os.chown(folder, NOBODY, NOBODY)
                options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}

        def ironhand(*words: str) -> str:
            return str(subprocess.check_output([binary, *words], **options))

        assert ironhand("run", "Answer.", "--verify", "grep 42 answer", *flags) == "Done.\n"
        assert "+42" in ironhand("diff", "last") and not Path(scratch, "escaped").exists()
        ironhand("rewind", "last", "--step", "0")
        assert not (work / "answer").exists()

        with subprocess.Popen([binary, "serve", "--port", "0"], stdout=subprocess.PIPE, **options) as server:
            try:
                assert server.stdout
                url, opener = server.stdout.readline().split("/#")[0], urllib.request.build_opener(urllib.request.ProxyHandler({}))
                page = opener.open(urllib.request.Request(url, headers={"Accept": "text/html"})).read().decode()
                assert opener.open(url + re.findall(r'src="(/assets/[^"]+)"', page)[0]).read()
            finally:
                server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
