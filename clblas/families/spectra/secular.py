"""Divide and conquer for real tridiagonal and bidiagonal matrices, with no step on the host.

The vectors are a product of block-diagonal matrices, one for each level. The values need only that
product's first and last rows, so they are found first, and each level's matrix is made when needed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import Element
from clblas.core.scalars import Scalar
from clblas.core.symbols import concrete, packed
from clblas.core.views import View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    fits_group,
    groups_worth_trying,
    powers_of_two,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.gemm.multiply import multiply
from clblas.families.gemm.product import Product
from clblas.families.gemm.stacks import with_one_batch_axis
from clblas.families.lapack.blocks import columns_scratch
from clblas.families.lapack.common import lanes_of, program_for, tuning_weight
from clblas.runtime.devices import Device
from clblas.runtime.plan import Argument, Plan

FIELDS = 12
_PADDING = 16


class Spectrum(NamedTuple):
    """Every view is real and has a batch axis. `values` and `info` are dense."""

    # These two lie in buffers of one layout.
    diagonal: View
    beside: View
    is_singular: bool
    # Eigenvalues ascend, and singular values descend.
    values: View
    # It becomes 1 where a root is not found, and is otherwise left alone.
    info: View
    left: View | None = None
    right: View | None = None
    # Matrices C, which become V f(U^T C). The function plans f in place, once the values are known.
    sides: tuple[View, Callable[[View], None]] | None = None

    @property
    def element(self) -> Element:
        return self.diagonal.element

    @property
    def size(self) -> Size:
        return self.diagonal.shape[::-1]


class Secular(Family[Spectrum]):
    name = "secular"
    space: ClassVar[Space] = {"threads": powers_of_two(1, 256)}

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(threads=useful_group(device, device.profile.warp_size))

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {"threads": groups_worth_trying(device, 32, 256)}

    def run(self, plan: Plan, problem: Spectrum, p: Parameters) -> None:
        levels = _Levels(plan, problem, p.threads)
        levels.find_values()
        for is_left, target in (True, problem.left), (False, problem.right):
            if target:
                levels.accumulate(is_left, target)
        if problem.sides:
            levels.apply(*problem.sides)


class _Levels:
    def __init__(self, plan: Plan, problem: Spectrum, threads: int) -> None:
        self._plan, self._problem, self._threads = plan, problem, threads
        element, device = problem.element, plan.device
        self._n, self._batch = n, batch = tuple(map(concrete, problem.size))
        self._count = max(1, (n - 1).bit_length())
        width = lanes_of(device, element) if threads == 1 else 1
        self._program = program_for(
            "spectra/secular", device, element, width, threads, singular=problem.is_singular
        )
        self._work = plan.scratch(element, (batch, (self._count + 1) * FIELDS, n + _PADDING))
        if problem.left or problem.right or problem.sides:
            # A level's matrix is made a few columns at a time, which saves most of its memory.
            self._vectors = columns_scratch(plan, element, batch, n, max(64, 1 << self._count >> 3))
        if problem.left or problem.right:
            self._spare = columns_scratch(plan, element, batch, n, 1 << self._count - 1)

    def find_values(self) -> None:
        diagonal, beside, _, values, info, *_ = self._problem
        self._launch("cut", 0, diagonal.memory, beside.memory)
        for level in range(self._count):
            self._launch("deflate", level, diagonal.memory, beside.memory)
            self._launch("find_roots", level, info.memory)
            self._launch("restore", level, values.memory)
            if level < self._count - 1:
                self._launch("make_vectors", level, None, 0, 0, 0, 0, 0)

    def accumulate(self, is_left: bool, target: View) -> None:
        """Each row of a product so far has only the columns of its own block."""
        n, known = self._n, target
        for level in range(self._count):
            product, reach = target if (self._count - level) % 2 else self._spare, 1 << level
            pairs, rest = divmod(n, 2 * reach)
            # A run has a first row, a count of blocks, their side, and the side of their pairs.
            runs = [(0, 2 * pairs, reach, 2 * reach), (n - rest, 1, min(rest, reach), rest)]
            runs += [(n - rest + reach, 1, rest - reach, rest)] if rest > reach else []
            for left, vectors in self._strips(level, is_left):
                part = product.sliced(-1, left, vectors.columns)
                if level == 0:
                    copy_matrix(self._plan, vectors, part)
                for first, count, rows, side in runs if level else ():
                    columns = max(0, min(vectors.columns, side - left))
                    others = (
                        _blocks(view, first, count, rows, columns) for view in (vectors, part)
                    )
                    self._multiply(_blocks(known, first, count, rows, rows), *others)
            known = product

    def apply(self, sides: View, between: Callable[[View], None]) -> None:
        known, other = sides, self._plan.scratch(sides.element, sides.shape)
        for is_left in True, False:
            for level in range(self._count)[:: 1 if is_left else -1]:
                pairs, rest = divmod(self._n, 2 << level)
                for left, vectors in self._strips(level, is_left):
                    for run in (0, pairs, 2 << level), (self._n - rest, 1, rest):
                        strip = left, max(0, min(vectors.columns, run[-1] - left))
                        own = _blocks(vectors, *run, strip[1])
                        b, c = (_blocks(view, *run, sides.columns) for view in (known, other))
                        if is_left:
                            self._multiply(own.transposed(), b, c.sliced(-2, *strip))
                        else:
                            self._multiply(own, b.sliced(-2, *strip), c, adds=left > 0)
                known, other = other, known
            if is_left:
                between(known)

    def _strips(self, level: int, is_left: bool) -> Iterator[tuple[int, View]]:
        """The columns of a level's blocks, strip by strip, each with the index of its first."""
        vectors, width = self._vectors, min(2 << level, self._n)
        for left in range(0, width, vectors.columns):
            count, strides = min(vectors.columns, width - left), vectors.strides[::-2]
            self._launch("make_vectors", level, vectors.memory, *strides, left, count, int(is_left))
            yield left, vectors.sliced(-1, 0, count)

    def _multiply(self, a: View, b: View, c: View, *, adds: bool = False) -> None:
        product = Product(Scalar(1, c.element), a, b, Scalar(int(adds), c.element), c)
        if a.size and c.size:
            multiply(self._plan, with_one_batch_axis(product))

    def _launch(self, kernel: str, level: int, *arguments: Argument) -> None:
        (diagonal, beside, *_), work, n = self._problem, self._work, self._n
        place = n, work.strides[1], work.strides[0], level, level == self._count - 1
        fields = packed("9q", *place, diagonal.offset, beside.offset, *diagonal.strides[::-1])
        groups = self._batch * n
        self._plan.launch(
            self._program, kernel, groups, self._threads, work.memory, fields, *arguments
        )


def _blocks(view: View, first: int, count: int, rows: int, columns: int) -> View:
    """So many blocks that lie one under another from a row on, along an axis of their own."""
    batch_stride, down, across = view.strides
    shape, strides = (view.batch, count, rows, columns), (batch_stride, rows * down, down, across)
    return view._replace(offset=view.offset + first * down, shape=shape, strides=strides)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if device.profile.has_warps and tuning_weight(element) and not element.is_complex:
        yield Sample("svdvals", (1024,), 0.1)


SECULAR = Operation("secular", (Secular(),), (0.25, 0.25), (4096, 1), _samples)
