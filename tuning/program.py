"""The calls that a program makes: gathering them, and the tasks that they give."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from clblas.core.errors import ArgumentValueError
from clblas.dispatch.operation import Sample
from clblas.families.registry import BY_OPERATION
from clblas.tuning.tasks import Task
from clblas.workloads.call_list import cases_of, list_of, opened
from clblas.workloads.gathering import VARIABLE
from clblas.workloads.recipes import RECIPES


def run_program(command: Sequence[str], variables: Mapping[str, str]) -> tuple[int, bytes]:
    """Its exit status, or minus the signal that ended it, and the list of its calls."""
    with tempfile.TemporaryDirectory(prefix="clblas-") as folder:
        environment = {**os.environ, **variables, VARIABLE: folder}
        try:
            status = subprocess.run(command, env=environment, close_fds=False).returncode
        except OSError as error:
            raise ArgumentValueError(f"cannot run {command[0]!r}: {error.strerror}") from None
        return status, b"" if status else list_of(Path(folder))


def read_calls(path: Path) -> list[Task]:
    """A task for each call in the file, whose weight is how often the program made it."""
    with opened(path) as listed:
        return [_task(row) for row in listed["calls"]]


def _task(row: dict[str, Any]) -> Task:
    cases = cases_of(**row)
    routine, element, size, _, _ = cases[0]
    sample = Sample(routine, size, row["count"], tuple(case.variant for case in cases))
    return Task(BY_OPERATION[RECIPES[routine].operation], element, sample, is_part=len(cases) > 1)
