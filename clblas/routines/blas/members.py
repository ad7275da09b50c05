"""The members of a batch that lie at offsets of their own in one vector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clblas.calls.arguments import count, describe
from clblas.calls.call import Call
from clblas.calls.device_array import DeviceArray
from clblas.calls.operands import as_host_array
from clblas.calls.results import Result
from clblas.calls.vector_argument import VectorArgument
from clblas.core.elements import Element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.views import View

Offsets: TypeAlias = int | Sequence[int] | NDArray[np.integer[Any]]
Factors: TypeAlias = complex | Sequence[complex] | NDArray[Any]


def table(
    element: Element, offsets: dict[str, Any], factors: dict[str, Any]
) -> dict[str, NDArray[Any]]:
    """Arguments that have a value for each member, or one for all, as arrays of one length."""
    columns = {}
    for name, value in {**offsets, **factors}.items():
        array = None if isinstance(value, DeviceArray) else as_host_array(name, value)
        kinds = "iu" if name in offsets else "biufcV" if element.is_complex else "biufV"
        if array is None or array.ndim > 1 or (array.size and array.dtype.kind not in kinds):
            needed = "integers" if name in offsets else "numbers" if element.is_complex else "reals"
            raise ArgumentTypeError(
                f"{name} is {describe(value)}, but must be {needed} on the host"
            )
        columns[name] = array.astype(np.int64 if name in offsets else element.wide.dtype)
    lengths = {name: len(column) for name, column in columns.items() if column.ndim}
    if len(set(lengths.values())) > 1:
        raise ArgumentValueError(f"these must have one length, but have: {lengths}")
    length = next(iter(lengths.values()), 1)
    return {name: np.broadcast_to(column, length).copy() for name, column in columns.items()}


class Members(NamedTuple):
    """Each has `runs` runs, `gap` apart, of `run` entries that are `step` apart."""

    name: str
    offsets: NDArray[np.int64]
    runs: int
    gap: int
    run: int
    step: int
    # A matrix's runs are its columns; a vector is one row.
    by_columns: bool

    @property
    def extent(self) -> int:
        if self.runs * self.run == 0:
            return 0
        return (self.runs - 1) * self.gap + (self.run - 1) * abs(self.step) + 1

    def read(self, call: Call) -> View:
        vector = VectorArgument(call, self.name)
        return self._batch(vector.read(self._end(vector.length)))

    def write(self, call: Call, overwrite: Any) -> tuple[View, Result]:
        vector = VectorArgument(call, self.name)
        end = self._end(vector.length if call.has(self.name) else None)
        self._check_apart()
        flat, result = vector.write(end, overwrite)
        return self._batch(flat), result

    def steps(self, batch: View) -> NDArray[np.int64]:
        """What a kernel adds to the offset of `batch` for each member."""
        return self.offsets * (batch.scatter // max(1, self._alignment))

    @property
    def _alignment(self) -> int:
        return int(np.gcd.reduce(self.offsets, initial=0))

    def _end(self, length: int | None) -> int:
        if self.offsets.min(initial=0) < 0:
            raise ArgumentValueError(f"off{self.name} has {self.offsets.min()}, which is negative")
        end = int(self.offsets.max()) + self.extent if self.offsets.size else 0
        if length is not None and end > length:
            raise ArgumentValueError(
                f"{self.name} has {length} entries, but the member at off{self.name} = "
                f"{self.offsets.max()} needs {end}"
            )
        return end

    def _batch(self, flat: View) -> View:
        (stride,) = flat.strides
        batch = flat._replace(
            offset=flat.offset + max(0, -self.step) * (self.run - 1) * stride,
            shape=(len(self.offsets), self.runs, self.run),
            strides=(0, self.gap * stride, self.step * stride),
            scatter=self._alignment * stride,
        )
        return batch.transposed() if self.by_columns else batch

    def _check_apart(self) -> None:
        if self.extent == 0 or len(self.offsets) < 2:
            return
        # Memory is folded into lines of `period` entries, so that each member is a rectangle.
        lines, period, width = (
            (self.runs, self.gap, self.run) if self.by_columns else (self.run, abs(self.step), 1)
        )
        if pair := _overlapping_pair(self.offsets, lines, period if lines > 1 else width, width):
            raise ArgumentValueError(
                f"{self.name} is written to, but its members at off{self.name} = "
                f"{pair[0]} and {pair[1]} overlap"
            )


def _overlapping_pair(
    offsets: NDArray[np.int64], lines: int, period: int, width: int
) -> list[int] | None:
    """The offsets of two overlapping rectangles of `lines` x `width`, if there are any.

    In a grid whose cells have that size, only corners in one cell or in neighbours can be so close.
    """
    line, place = np.divmod(offsets, period)
    # A rectangle that runs past the end of its lines goes on at the start of the next ones.
    wraps = place + width > period
    line, place = np.append(line, line[wraps] + 1), np.append(place, place[wraps] - period)
    across = period // width + 4
    cells = line // lines * across + place // width + 2
    order = np.argsort(cells)
    line, place, cells = line[order], place[order], cells[order]
    own = np.arange(len(cells))
    for step in 0, 1, across - 1, across, across + 1:
        other = np.minimum(np.searchsorted(cells, cells + step), len(cells) - 1)
        clashes = (other != own) & (abs(line[other] - line) < lines)
        clashes &= abs(place[other] - place) < width
        if clashes.any():
            pair = [clashes.argmax(), other[clashes.argmax()]]
            return sorted((line[pair] * period + place[pair]).tolist())
    return None


def matrices(
    name: str, offsets: NDArray[np.int64] | int, shape: tuple[int, int], leading: Any
) -> Members:
    """Matrices by columns. Given only how many there are, they follow one another."""
    rows, columns = shape
    gap = count(f"ld{name}", leading, rows)
    if gap < rows:
        raise ArgumentValueError(f"ld{name} is {gap}, but must be at least the {rows} rows")
    if isinstance(offsets, int):
        offsets = np.arange(offsets, dtype=np.int64) * (gap * columns)
    return Members(name, offsets, columns, gap, rows, 1, by_columns=True)


def vectors(name: str, offsets: NDArray[np.int64], n: int, increment: int) -> Members:
    return Members(name, offsets, 1, 0, n, increment, by_columns=False)
