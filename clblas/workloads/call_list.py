"""The file that lists a program's calls, which the tuner writes and `precompile` reads too."""

from __future__ import annotations

import contextlib
import itertools
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.workloads.case import Case, check_variant
from clblas.workloads.gathering import described_in, gathered_in
from clblas.workloads.recipes import MAX_OPERAND, RECIPES, check_size, elements_of

_FORMAT, _MOST_BYTES, _MOST_CALLS = 1, 2**22, 2**14
_SHAPE = '{"format": 1, "calls": [{"routine", "dtype", "size", "flags", "count"}, ...]}'


def list_of(folder: Path) -> bytes:
    """The file's content, from what a program's processes have left in a folder."""
    calls = [
        c
        for c in map(_row, gathered_in(folder))
        if RECIPES[c["routine"]].axes.largest_operand(*c["size"]) <= MAX_OPERAND
    ]
    lines = ",\n".join(map(json.dumps, sorted(calls, key=lambda c: -c["count"])[:_MOST_CALLS]))
    exact, room = described_in(folder), _MOST_BYTES - len(lines) - 100
    count = sum(end <= room for end in itertools.accumulate(len(line) + 2 for line in exact))
    builds = ",\n".join(exact[:count])
    return f'{{"format": {_FORMAT}, "calls": [\n{lines}\n], "builds": [\n{builds}\n]}}\n'.encode()


def _row(group: Counter[Case]) -> dict[str, Any]:
    """Calls that share an entry are tuned as the commonest of them, with each of its flags."""
    ranked = [case for case, _ in group.most_common()]
    routine, element, size, _, _ = ranked[0]
    flags = [case.variant for case in ranked if (case.routine, case.size) == (routine, size)]
    row = {"routine": routine, "dtype": element.name, "size": size, "flags": flags}
    return row | {"count": group.total()}


@contextlib.contextmanager
def opened(path: Path) -> Iterator[dict[str, Any]]:
    """A file's lists. A mistake that the block meets in them is told as the file's."""
    with path.open("rb") as file:
        content = file.read(_MOST_BYTES + 1)
    try:
        if len(content) > _MOST_BYTES:
            raise ArgumentValueError(f"it has over {_MOST_BYTES:,} bytes")
        listed = json.loads(content)
        if listed["format"] != _FORMAT:
            raise ArgumentValueError(f"its format is {listed['format']!r}, and not {_FORMAT}")
        yield listed
    except (ValueError, RecursionError, ArgumentTypeError) as error:
        raise ArgumentValueError(f"{path} is no list of calls: {error}") from None
    except (TypeError, KeyError, AttributeError):
        raise ArgumentValueError(f"{path} is no list of calls: it must be {_SHAPE}") from None


def cases_of(routine: str, dtype: str, size: list[int], flags: list[str], count: int) -> list[Case]:
    """A case for each of the flags in a row of "calls"."""
    if routine not in RECIPES:
        raise ArgumentValueError(f"there is no routine {routine!r}")
    if (element := {each.name: each for each in elements_of(routine)}.get(dtype)) is None:
        raise ArgumentValueError(f"{routine} does not take {dtype!r}")
    if not all(type(number) is int and 0 < number < 2**63 for number in (*size, count)):
        raise ArgumentValueError(f"the size and the count of {routine} must be positive integers")
    if not (isinstance(flags, list) and flags):
        raise ArgumentValueError(f'the flags of {routine} must be a list, such as ["nt"] or [""]')
    lengths, variants = check_size(routine, tuple(size)), dict.fromkeys(map(check_variant, flags))
    return [Case(routine, element, lengths, variant) for variant in variants]
