"""A = L L^H, in place in the lower triangle."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from clblas.core.elements import FLOAT32, INT32, Element
from clblas.core.scalars import Scalar
from clblas.core.symbols import most
from clblas.core.views import HERMITIAN, LOWER, View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    powers_of_two,
    round_up,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.dispatch.self_check import Expectation, SelfCheck, small_integers, uploaded
from clblas.families.gemm.solve_matrix import solve_matrix
from clblas.families.lapack.blocks import subtract_product, zero_words
from clblas.families.lapack.common import tuning_sides, tuning_weight
from clblas.families.lapack.stack import FACTOR_STACK, LARGEST_SIDE, Stack, largest_side
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source


class Definite(NamedTuple):
    """A batch of matrices. `info` is dense and starts its buffer."""

    a: View
    info: View

    @property
    def element(self) -> Element:
        return self.a.element

    @property
    def size(self) -> Size:
        return self.a.rows, self.a.batch


def _update(plan: Plan, l21: View, a22: View) -> None:
    triangle = LOWER | HERMITIAN * a22.element.is_complex
    subtract_product(plan, l21, l21.adjoint(), a22.structured(triangle))


class RecursiveCholesky(Family[Definite]):
    """Its leaves run the kernel of `factor_stack`. They are the launches that `trace` gives it."""

    name = "cholesky_recursive"
    space: ClassVar[Space] = {"leaf": powers_of_two(8, LARGEST_SIDE)}

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(leaf=largest_side(device, element))

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield "a leaf that fits local memory", p.leaf <= largest_side(device, element)

    def run(self, plan: Plan, problem: Definite, p: Parameters) -> None:
        def factor(a: View, corner: int) -> None:
            if a.rows <= p.leaf:
                launched = len(plan.steps)
                FACTOR_STACK(plan, Stack("cholesky", a, a, info=problem.info, corner=corner))
                plan.claim(launched)
                return
            # | a11      |    l21 = a21 inverse(l11^H)
            # | a21  a22 |    a22 -= l21 l21^H
            half = round_up(ceil_div(a.rows, 2), p.leaf)
            first, second = (0, half), (half, a.rows - half)
            a11, a21, a22 = (
                a.block(*first, *first),
                a.block(*second, *first),
                a.block(*second, *second),
            )
            factor(a11, corner)
            l11 = a11.structured(LOWER).conjugated()
            solve_matrix(plan, Scalar(1, a.element), l11, a21.transposed())
            _update(plan, a21, a22)
            factor(a22, corner + half)

        factor(problem.a, 0)


class ChainedCholesky(Family[Definite]):
    """Each panel is one launch, in which the work-groups wait for the tiles that they need."""

    name = "cholesky_chained"
    portable = False
    space: ClassVar[Space] = {
        "tile": (32, 64),
        "width": (256, 384, 512, 768, 1024, 1536, 2048),
        # The last panel may be this wide. There the chain takes longer than the arithmetic.
        "last_width": (1024, 2048, 3072, 4096, 6144),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(tile=64 if element.size <= 8 else 32, width=768, last_width=4096)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield "a tile that fits local memory", p.tile**2 * element.size <= 2**15

    def lacks(self, device: Device, element: Element) -> str | None:
        is_able = device.profile.has_ptx_shuffles
        return None if is_able else "an NVIDIA GPU of compute capability 7.0 or more"

    def self_check(self, element: Element) -> SelfCheck:
        return _CHECK

    def accepts(self, problem: Definite, device: Device) -> bool:
        return 1 in problem.a.strides[-2:]

    def run(self, plan: Plan, problem: Definite, p: Parameters) -> None:
        (a, info), n, threads = problem, problem.a.rows, (p.tile // 4) ** 2
        program = source(
            "lapack/cholesky_chained.cl",
            element=a.element,
            tile=p.tile,
            along_rows=a.strides[-1] == 1,
        )
        panels = 1 + ceil_div(most(0, n - max(p.last_width, p.width)), p.width)
        words = 1 + a.batch * ceil_div(n, p.tile)
        progress = zero_words(plan, panels * words)
        for index in range(panels):
            first = index * p.width
            count = n - first if index == panels - 1 else p.width
            down, across = ceil_div(n - first, p.tile), ceil_div(count, p.tile)
            tiles, panel = (
                across * (2 * down - across + 1) // 2,
                a.block(first, n - first, first, count),
            )
            plan.launch(
                program,
                "factor_panel",
                a.batch * tiles,
                threads,
                *(
                    a.memory,
                    panel.layout(),
                    progress.memory,
                    index * words,
                    info.memory,
                    first,
                    tiles,
                ),
            )
            if index < panels - 1:
                rest = first + count, n - first - count
                _update(plan, a.block(*rest, first, count), a.block(*rest, *rest))


def _factor_known_matrix(plan: Plan) -> Expectation:
    lower = np.tril(small_integers((300, 300))[0], -1) + 32 * np.eye(300)
    a = uploaded(plan, np.tril(lower @ lower.T)[None], FLOAT32)
    p = Parameters(tile=64, width=512, last_width=1024)
    ChainedCholesky().run(plan, Definite(a, uploaded(plan, np.zeros(1), INT32)), p)
    return Expectation(a, lower[None], 1e-4)


_CHECK = SelfCheck("chained Cholesky", _factor_known_matrix)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    for side in tuning_sides(device, element):
        yield Sample("potrf", (side,), 2 * tuning_weight(element), ("lower", "upper"))


CHOLESKY: Operation[Definite] = Operation(
    "cholesky", (ChainedCholesky(), RecursiveCholesky()), (1, 0.5), (4096, 1), _samples
)
