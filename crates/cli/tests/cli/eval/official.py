"""Asks the official `swebench` and `harbor` packages what they make of our files. Prints JSON."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any


def grade(case: dict[str, Any]) -> tuple[dict[str, str], bool]:
    from swebench.harness.constants import (
        END_TEST_OUTPUT,
        START_TEST_OUTPUT,
        TEST_EXIT_CODE,
    )
    from swebench.harness.grading import get_eval_report
    from swebench.harness.log_parsers import PARSER_REGISTRY
    from swebench.types import TestSpec

    kind = "fail_only" if case.get("fail_only") else "pass_and_fail"
    spec = TestSpec("case", "", [], "", "", case["must_fix"], case["must_keep"], case["parser"], kind)
    output = "\n".join(case["lines"])
    with tempfile.NamedTemporaryFile("w") as log:
        log.write(f"+ : '{START_TEST_OUTPUT}'\n{output}\n+ : '{END_TEST_OUTPUT}'\n{TEST_EXIT_CODE}: {case['exit_code']}\n")
        log.flush()
        report = get_eval_report(spec, {"instance_id": "case", "model_patch": ""}, log.name, False)
    return PARSER_REGISTRY[case["parser"]](output, spec), report["case"]["resolved"]


def cases(path: str) -> list[tuple[dict[str, str], bool]]:
    return [grade(json.loads(line)) for line in Path(path).read_text().splitlines()]


def image(instance: str) -> str:
    from swebench.task.checks import expected_image

    return str(expected_image(instance))


def parquet(source: str, target: str) -> None:
    import pyarrow.json
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.json.read_json(source), target)


def harbor(folder: str) -> list[tuple[str, str, bool]]:
    from harbor.models.task.task import Task

    tasks = [(Task(path), Task.is_valid_dir(path)) for path in sorted(Path(folder).iterdir())]
    return [(task.name, task.instruction.strip(), is_valid) for task, is_valid in tasks]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
