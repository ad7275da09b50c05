"""BLAS's way of naming a vector: an array, an offset, an increment and a count."""

from __future__ import annotations

import math
from typing import Any

from clblas.calls.arguments import count, integer
from clblas.calls.call import Call
from clblas.calls.results import Result
from clblas.core.errors import ArgumentValueError
from clblas.core.symbols import most
from clblas.core.views import Entries, View


class VectorArgument:
    """The entries of the operand `name` from `offset` on, `increment` apart.

    A negative increment takes the same entries as a positive one, in the reverse order.
    """

    def __init__(self, call: Call, name: str, offset: Any = 0, increment: Any = 1) -> None:
        self._call, self._name = call, name
        self.offset = count(f"off{name}", offset, 0)
        self.increment = integer(f"inc{name}", increment, 1)
        if self.increment == 0:
            raise ArgumentValueError(f"inc{name} is 0, but must be positive or negative")

    @property
    def length(self) -> int:
        length = math.prod(self._call.shape(self._name))
        if self.offset >= most(length, 1):
            raise ArgumentValueError(
                f"off{self._name} is {self.offset}, but {self._name} has only {length} entries"
            )
        return length

    @property
    def available(self) -> int:
        """How many entries there are."""
        return -(-(self.length - self.offset) // abs(self.increment))

    def count(self, n: Any) -> int:
        """`n`, or SciPy's usual default for it, which counts only whole increments."""
        return max(0, integer("n", n, (self.length - self.offset) // abs(self.increment)))

    def read(self, n: int) -> View:
        """The vector as an input. Ask for the outputs first, so that it is kept apart from them."""
        self.check(n)
        return self._call.vector(self._name, self._entries(n))

    def write(
        self, n: int, overwrite: Any, *, keep: bool = True, may_repeat: bool = False
    ) -> tuple[View, Result]:
        """The vector as an output. `keep` says whether its present values matter."""
        call, name, entries = self._call, self._name, self._entries(n)
        if call.has(name):
            self.check(n)
            return call.output_vector(name, entries, overwrite, keep=keep, may_repeat=may_repeat)
        end = self.offset + max(0, (n - 1) * abs(self.increment) + 1)
        whole = call.zeros((end,)) if keep or n < end else call.new((end,))
        return whole.at(entries), Result(whole)

    def check(self, n: int) -> None:
        if n > self.available:
            name = self._name
            raise ArgumentValueError(
                f"{name} has {self.length} entries, too few for n = {n} with "
                f"off{name} = {self.offset} and inc{name} = {self.increment}"
            )

    def _entries(self, n: int) -> Entries:
        first = self.offset + most(0, n - 1) * max(0, -self.increment)
        return Entries(first, n, self.increment)
