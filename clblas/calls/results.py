"""How a routine's results reach its caller."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from clblas.core.views import View


class Result(NamedTuple):
    """An array that a call returns."""

    view: View
    # The argument that is written in place, if one is. Otherwise `view` is all of a new buffer.
    argument: str | None = None


Outcome: TypeAlias = Result | tuple[Result, ...]
