"""Where a sparse matrix has entries. Matrices with the same pattern share its analysis."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clblas.array.array import Array
from clblas.array.creation import asarray
from clblas.families.sparse.product import MARK_STEPS
from clblas.routines.sparse.schedule import Schedule, schedule_of

A = TypeVar("A")


class Structure(NamedTuple, Generic[A]):
    """The arguments of `csr_product` that depend on the pattern alone."""

    row_starts: A
    columns: A
    marks: A
    longest_row: int


def structure_of(csr: Any) -> Structure[NDArray[np.int32]]:
    row_starts, columns = (each.astype(np.int32, copy=False) for each in (csr.indptr, csr.indices))
    rows = len(row_starts) - 1
    # The row at a step of the merge path is the number of rows that have ended before it.
    ends, steps = row_starts[1:] + np.arange(rows), rows + len(columns)
    marks = np.searchsorted(ends, np.arange(0, steps + MARK_STEPS, MARK_STEPS)).astype(np.int32)
    return Structure(row_starts, columns, marks, int(np.diff(row_starts).max(initial=0)))


class Pattern:
    """Nothing of it stays on the host: an analysis fetches the indices, once."""

    def __init__(
        self, shape: tuple[int, int], structure: Structure[Any], queue: cl.CommandQueue
    ) -> None:
        self.shape, self.queue = shape, queue
        *arrays, longest_row = structure
        row_starts, columns, marks = (asarray(array, queue=queue) for array in arrays)
        self.structure = Structure(row_starts, columns, marks, longest_row)

    @classmethod
    def of(cls, csr: Any, queue: cl.CommandQueue) -> Pattern:
        """The pattern of a canonical SciPy matrix."""
        return cls((int(csr.shape[0]), int(csr.shape[1])), structure_of(csr), queue)

    @property
    def entries(self) -> int:
        return self.structure.columns.size

    def on_host(self, values: NDArray[Any]) -> Any:
        import scipy.sparse

        indices = self.structure.columns.get(), self.structure.row_starts.get()
        return scipy.sparse.csr_array((values, *indices), self.shape)

    def numbered(self) -> Any:
        """A SciPy matrix whose entries are their own places among the values."""
        return self.on_host(np.arange(self.entries, dtype=np.int32))

    def rearranged(self, numbered: Any) -> tuple[Pattern, Array]:
        """The pattern of a rearrangement of `numbered()`, and where its values come from."""
        csr = numbered.tocsr()
        csr.sort_indices()
        return Pattern.of(csr, self.queue), asarray(csr.data, queue=self.queue)

    @cached_property
    def transposed(self) -> tuple[Pattern, Array]:
        return self.rearranged(self.numbered().T)

    @cached_property
    def diagonal(self) -> Array:
        """The place of each diagonal entry. One that is not stored lies past the last value."""
        entries = self.numbered().tocoo()
        places = np.full(min(self.shape), self.entries, np.int32)
        is_diagonal = entries.row == entries.col
        places[entries.row[is_diagonal]] = entries.data[is_diagonal]
        return asarray(places, queue=self.queue)

    @cached_property
    def unpaired(self) -> Array:
        """The places of a square pattern's entries whose transposes are not stored."""
        stored = self.on_host(np.ones(self.entries, np.int8))
        # The sum has 1 for an entry alone, 2 for a transpose alone, and 3 for both.
        kinds = (stored + 2 * stored.T).sorted_indices().data
        places = np.flatnonzero(kinds[kinds != 2] == 1)
        return asarray(places.astype(np.int32), queue=self.queue)

    @cached_property
    def schedule(self) -> Schedule[Array]:
        return self._on_device(schedule_of(self.numbered()))

    @cached_property
    def symmetric_schedule(self) -> Schedule[Array]:
        """That of the union of this pattern and its transpose."""
        return self._on_device(schedule_of(self.numbered(), self.unpaired.get()))

    def _on_device(self, schedule: Schedule[NDArray[np.int32]]) -> Schedule[Array]:
        levels, *arrays = schedule
        return Schedule(levels, *(asarray(array, queue=self.queue) for array in arrays))
