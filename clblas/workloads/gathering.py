"""Counts the problems that a program's calls pose, for `clblas-tune -- PROGRAM`.

A process may end without running Python's exit handlers, as a C program or a pool's worker does.
So it lists each new problem at once, and counts in a file that it has mapped. For
`precompile` it also describes each call that is the first to use its kernels.
"""

from __future__ import annotations

import json
import mmap
import os
import tempfile
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from clblas.core.elements import BY_NAME
from clblas.database.entries import shape_class_of
from clblas.runtime.plan import Plan
from clblas.workloads.case import Case
from clblas.workloads.likeness import case_like
from clblas.workloads.replay import described

VARIABLE = "CLBLAS_GATHER"
# Past so many different calls in a process, a new one counts for the first of its shape class.
_MOST_EXACT, _MOST_PROBLEMS = 2**14, 2**16


class _Gatherer:
    def __init__(self, folder: str) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._places: dict[Any, int] = {}
        self._count, self._path = 0, Path()
        self._counts: Any = None
        self._launched: set[tuple[Any, ...]] = set()

    def place_of(self, operation: str, problem: Any) -> int | None:
        if (case := case_like(operation, problem)) is None:
            return None
        entry = operation, case.element.name, shape_class_of(problem.size)
        with self._lock:
            key = entry if self._count >= _MOST_EXACT and case not in self._places else case
            if key not in self._places and self._count < _MOST_PROBLEMS:
                self._list([*entry, case.routine, case.size, case.variant])
                self._places.setdefault(entry, self._count)
                self._places[key], self._count = self._count, self._count + 1
            return self._places.get(key)

    def _list(self, row: list[Any]) -> None:
        if self._counts is None:
            handle, name = tempfile.mkstemp(".counts", dir=self._folder)
            with open(handle, "r+b") as file:
                file.truncate(8 * _MOST_PROBLEMS)
                self._counts = memoryview(mmap.mmap(handle, 0)).cast("q")
            self._path = Path(name).with_suffix(".problems")
        with self._path.open("a", encoding="ascii") as file:
            print(json.dumps(row), file=file)

    def count(self, places: Iterable[int]) -> None:
        for place in places:
            self._counts[place] += 1

    def note_call(
        self, routine: Any, names: Sequence[str], given: Sequence[Any], count: int, plan: Plan
    ) -> None:
        # Tuning may give each shape class a kernel of its own.
        launched = {(step.kernel, *plan.values[step.first + 1]) for step in plan.steps}
        with self._lock:
            if not launched <= self._launched and (call := described(routine, names, given, count)):
                self._launched |= launched
                with Path(self._folder, f"{os.getpid()}.builds").open(
                    "a", encoding="ascii"
                ) as file:
                    print(json.dumps(call), file=file)


def described_in(folder: Path) -> list[str]:
    """The calls that all processes have described, in JSON."""
    texts = [path.read_text("ascii") for path in sorted(folder.glob("*.builds"))]
    # A process that was killed may have left half a line.
    return list(dict.fromkeys(line for text in texts for line in text.split("\n")[:-1]))


def gathered_in(folder: Path) -> list[Counter[Case]]:
    """The calls of all processes, apart by the database entry that serves them."""
    groups: dict[tuple[str, ...], Counter[Case]] = {}
    for path in sorted(folder.glob("*.problems")):
        counts = np.fromfile(path.with_suffix(".counts"), np.int64).tolist()
        for line, count in zip(path.read_text("ascii").splitlines(), counts, strict=False):
            if count:
                operation, dtype, shape_class, routine, size, variant = json.loads(line)
                group = groups.setdefault((operation, dtype, shape_class), Counter())
                group[Case(routine, BY_NAME[dtype], tuple(size), variant)] += count
    return list(groups.values())


if os.path.isdir(_folder := os.environ.get(VARIABLE, "")):
    Plan.tally = _Gatherer(_folder)
