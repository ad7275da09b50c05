"""Strided views of device memory. Transposing and slicing change the view and move no data."""

from __future__ import annotations

import math
from typing import NamedTuple

from clblas.core.elements import Element
from clblas.core.symbols import packed

# What a view's flags say. Kernels see the same names and values.
CONJUGATE = 1  # entries are conjugated as they are read
LOWER = 2  # only the lower triangle is stored
UPPER = 4
MIRRORED = 8  # the other triangle is the transpose of the stored one, rather than zero
HERMITIAN = 16  # the mirror image is conjugated, and the diagonal is real
UNIT = 32  # the diagonal is all ones, and is not stored
VECTORS = 64  # every row starts on a vector boundary; set by the family that launches
WINDOW_ROWS = 128  # each row is a window of an image, found through a convolution's geometry
WINDOW_COLUMNS = 256
TRIANGLE = LOWER | UPPER
WINDOWS = WINDOW_ROWS | WINDOW_COLUMNS

FLAGS = {
    "CONJUGATE": CONJUGATE,
    "LOWER": LOWER,
    "UPPER": UPPER,
    "MIRRORED": MIRRORED,
    "HERMITIAN": HERMITIAN,
    "UNIT": UNIT,
    "VECTORS": VECTORS,
    "WINDOW_ROWS": WINDOW_ROWS,
    "WINDOW_COLUMNS": WINDOW_COLUMNS,
}


class Entries(NamedTuple):
    """Some entries of a vector: `length` of them, from `start` on and `step` apart."""

    start: int
    length: int
    step: int = 1


class Memory(NamedTuple):
    """Stands for a buffer in a plan, which binds the real one when it is submitted."""

    slot: int
    # Two buffers can share bytes only if they have the same root; `start` is the place in it.
    root: object
    start: int = 0
    # Whether it is shared virtual memory, and not a buffer.
    is_virtual: bool = False


class View(NamedTuple):
    """An array in device memory. Offset and strides count elements."""

    memory: Memory
    element: Element
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    flags: int = 0
    # Where a table gives each member of a batch an offset of its own, this divides them all.
    scatter: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def rows(self) -> int:
        return self.shape[-2]

    @property
    def columns(self) -> int:
        return self.shape[-1]

    @property
    def batch(self) -> int:
        return self.shape[0] if len(self.shape) == 3 else 1

    @property
    def runs_along_rows(self) -> bool:
        """Whether neighbours in memory are neighbours in a row, as in C order."""
        shape, row_stride, column_stride = self.shape, abs(self.strides[-2]), abs(self.strides[-1])
        if shape[-2] == 1:
            return column_stride == 1 or shape[-1] == 1
        return row_stride != 1 if shape[-1] == 1 else column_stride <= row_stride

    @property
    def zero_triangle(self) -> int:
        """The flag of its stored triangle, if the other one is zero."""
        return 0 if self.flags & MIRRORED else self.flags & TRIANGLE

    @property
    def byte_strides(self) -> tuple[int, ...]:
        size = self.element.size
        return tuple([stride * size for stride in self.strides])

    def byte_bounds(self) -> tuple[int, int]:
        """The first byte of its buffer that it covers, and the one after the last."""
        first = last = self.offset
        for length, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                first += (length - 1) * stride
            else:
                last += (length - 1) * stride
        return first * self.element.size, (last + 1) * self.element.size

    def at(self, entries: Entries) -> View:
        """These entries of a vector."""
        (stride,), (start, n, step) = self.strides, entries
        strides = (step * stride if n > 1 else 1,)
        return View(self.memory, self.element, self.offset + start * stride, (n,), strides)

    def transposed(self) -> View:
        """The last two axes swapped."""
        memory, element, offset, shape, strides, flags, scatter = self
        if flags:
            flags ^= sum(pair for pair in (TRIANGLE, WINDOWS) if flags & pair)
        shape, strides = (
            (*shape[:-2], shape[-1], shape[-2]),
            (*strides[:-2], strides[-1], strides[-2]),
        )
        return View(memory, element, offset, shape, strides, flags, scatter)

    def permuted(self, axes: list[int]) -> View:
        return self._replace(
            shape=tuple(self.shape[axis] for axis in axes),
            strides=tuple(self.strides[axis] for axis in axes),
        )

    def conjugated(self) -> View:
        return self._replace(flags=self.flags ^ CONJUGATE) if self.element.is_complex else self

    def adjoint(self) -> View:
        return self.transposed().conjugated()

    def operated(self, trans: int) -> View:
        """BLAS's op(A): 0 is A, 1 its transpose and 2 its conjugate transpose."""
        return self if trans == 0 else self.transposed() if trans == 1 else self.adjoint()

    def structured(self, flags: int) -> View:
        return View(*self[:5], self.flags | flags, self.scatter) if flags else self

    def general(self) -> View:
        """The same memory, read as a full matrix."""
        return self._replace(flags=self.flags & CONJUGATE)

    def sliced(self, axis: int, start: int, length: int, step: int = 1) -> View:
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = length, strides[axis] * step
        offset = self.offset + start * self.strides[axis]
        return View(self.memory, self.element, offset, tuple(shape), tuple(strides), *self[5:])

    def block(self, row: int, rows: int, column: int, columns: int) -> View:
        return self.sliced(-2, row, rows).sliced(-1, column, columns)

    def broadcast(self, stack: tuple[int, ...]) -> View:
        """Matrices repeated as numpy would, to have the leading axes `stack`."""
        if not stack and len(self.shape) == 2:
            return self
        own = zip(self.shape[:-2], self.strides[:-2], strict=True)
        steps = [0] * len(stack) + [stride if length > 1 else 0 for length, stride in own]
        return self._replace(
            shape=(*stack, *self.shape[-2:]),
            strides=(*steps[len(steps) - len(stack) :], *self.strides[-2:]),
        )

    def expanded(self, shape: tuple[int, ...]) -> View:
        """Entries repeated as numpy would, to have this shape."""
        own = [step if n > 1 else 0 for n, step in zip(self.shape, self.strides, strict=True)]
        strides = (*[0] * len(shape), *own)[len(own) :]
        return View(self.memory, self.element, self.offset, shape, strides)

    def as_row(self) -> View:
        """A vector as a matrix of one row."""
        return self._replace(shape=(1, *self.shape), strides=(0, *self.strides))

    def as_column(self) -> View:
        return self._replace(shape=(*self.shape, 1), strides=(*self.strides, 0))

    def rows_are_aligned(self, width: int) -> bool:
        """Whether rows are dense, and each starts at a multiple of `width` elements."""
        memory, element, offset, shape, strides, _, scatter = self
        if (strides[-1] != 1 and shape[-1] != 1) or memory.start % (width * element.size):
            return False
        if element.is_in_blocks:
            return False
        for axis in range(len(shape) - 1):
            if shape[axis] > 1 and strides[axis] % width:
                return False
        return offset % width == scatter % width == 0

    def layout(self) -> bytes:
        """A matrix or a batch of matrices as the kernels' `Layout` struct."""
        _, _, offset, shape, strides, flags, _ = self
        batch_stride = strides[0] if len(shape) == 3 else 0
        return packed(
            "7q", offset, batch_stride, strides[-2], strides[-1], shape[-2], shape[-1], flags
        )


def dense_strides(shape: tuple[int, ...], order: str = "C") -> tuple[int, ...]:
    """The strides of an array in C or Fortran order. As in numpy, an empty axis counts as one."""
    strides, stride = [], 1
    for length in shape if order == "F" else reversed(shape):
        strides.append(stride)
        stride *= length or 1
    return tuple(strides if order == "F" else reversed(strides))


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...] | None:
    """The shape that all broadcast to, if there is one."""
    lengths = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis in range(-len(shape), 0):
            if lengths[axis] == 1:
                lengths[axis] = shape[axis]
            elif shape[axis] not in (1, lengths[axis]):
                return None
    return tuple(lengths)


def merge_axes(
    shape: tuple[int, ...], strides: list[tuple[int, ...]]
) -> tuple[tuple[int, ...], list[tuple[int, ...]]]:
    """Describe arrays of one shape with as few axes as all their strides allow, in C order."""
    if len(shape) == 1 and shape[0] != 1:
        return shape, strides
    lengths: list[int] = []
    steps: list[tuple[int, ...]] = []
    for length, step in zip(shape, zip(*strides, strict=True), strict=True):
        if length == 1:
            continue
        if lengths and steps[-1] == tuple(length * stride for stride in step):
            lengths[-1] *= length
            steps[-1] = step
        else:
            lengths.append(length)
            steps.append(step)
    return tuple(lengths), [tuple(step[array] for step in steps) for array in range(len(strides))]
