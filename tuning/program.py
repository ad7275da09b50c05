"""The calls that a program makes: gathering them, and the file that lists them."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from clblas.core.errors import ArgumentValueError
from clblas.dispatch.operation import Sample
from clblas.families.registry import BY_OPERATION
from clblas.tuning.tasks import Task
from clblas.workloads.case import Case, check_variant
from clblas.workloads.gathering import VARIABLE, gathered_in
from clblas.workloads.recipes import MAX_OPERAND, RECIPES, check_size, elements_of

_FORMAT, _MOST_BYTES, _MOST_CALLS = 1, 2**22, 2**14
_SHAPE = '{"format": 1, "calls": [{"routine", "dtype", "size", "flags", "count"}, ...]}'


def run_program(command: Sequence[str], variables: Mapping[str, str]) -> tuple[int, bytes]:
    """Its exit status, or minus the signal that ended it, and the list of its calls."""
    with tempfile.TemporaryDirectory(prefix="clblas-") as folder:
        environment = {**os.environ, **variables, VARIABLE: folder}
        try:
            status = subprocess.run(command, env=environment, close_fds=False).returncode
        except OSError as error:
            raise ArgumentValueError(f"cannot run {command[0]!r}: {error.strerror}") from None
        calls = [_row(group) for group in ([] if status else gathered_in(Path(folder)))]
    calls = [
        c for c in calls if RECIPES[c["routine"]].axes.largest_operand(*c["size"]) <= MAX_OPERAND
    ]
    lines = ",\n".join(map(json.dumps, sorted(calls, key=lambda c: -c["count"])[:_MOST_CALLS]))
    return status, f'{{"format": {_FORMAT}, "calls": [\n{lines}\n]}}\n'.encode()


def _row(group: Counter[Case]) -> dict[str, Any]:
    """Calls that share an entry are tuned as the commonest of them, with each of its flags."""
    ranked = [case for case, _ in group.most_common()]
    routine, element, size, _, _ = ranked[0]
    flags = [case.variant for case in ranked if (case.routine, case.size) == (routine, size)]
    row = {"routine": routine, "dtype": element.name, "size": size, "flags": flags}
    return row | {"count": group.total()}


def read_calls(path: Path) -> list[Task]:
    """A task for each call in the file, whose weight is how often the program made it."""
    with path.open("rb") as file:
        content = file.read(_MOST_BYTES + 1)
    try:
        if len(content) > _MOST_BYTES:
            raise ArgumentValueError(f"it has over {_MOST_BYTES:,} bytes")
        listed = json.loads(content)
        if listed["format"] != _FORMAT:
            raise ArgumentValueError(f"its format is {listed['format']!r}, and not {_FORMAT}")
        return [_task(**row) for row in listed["calls"]]
    except (ValueError, RecursionError) as error:
        raise ArgumentValueError(f"{path} is no list of calls: {error}") from None
    except (TypeError, KeyError, AttributeError):
        raise ArgumentValueError(f"{path} is no list of calls: it must be {_SHAPE}") from None


def _task(routine: str, dtype: str, size: list[int], flags: list[str], count: int) -> Task:
    if routine not in RECIPES:
        raise ArgumentValueError(f"there is no routine {routine!r}")
    if (element := {each.name: each for each in elements_of(routine)}.get(dtype)) is None:
        raise ArgumentValueError(f"{routine} does not take {dtype!r}")
    if not all(type(number) is int and 0 < number < 2**63 for number in (*size, count)):
        raise ArgumentValueError(f"the size and the count of {routine} must be positive integers")
    if not (isinstance(flags, list) and flags):
        raise ArgumentValueError(f'the flags of {routine} must be a list, such as ["nt"] or [""]')
    variants = tuple(dict.fromkeys(map(check_variant, flags)))
    sample = Sample(routine, check_size(routine, tuple(size)), count, variants)
    return Task(BY_OPERATION[RECIPES[routine].operation], element, sample, is_part=len(flags) > 1)
