"""float64 and complex128 products from exact int8 ones, by Ozaki's scheme II.

Each row of A and column of B is scaled and rounded to integers. Their product is computed modulo
15 to 18 numbers, and the Chinese remainder theorem puts it together. The device chooses how many,
checks that the rounding is harmless to every entry of C, and otherwise takes the strict product.
The host never learns which: it launches both, behind gates that the device sets.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

from clblas.core.elements import BFLOAT16, FLOAT32, FLOAT64, INT8, UINT8, UINT32, Element
from clblas.core.scalars import Scalar
from clblas.core.symbols import least, most
from clblas.core.views import TRIANGLE, UPPER, View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Space,
    ceil_div,
    fits_group,
    groups_worth_trying,
    powers_of_two,
    round_up,
    useful_group,
)
from clblas.dispatch.operation import Operation
from clblas.families.common import simd
from clblas.families.gemm.moduli import MODULI
from clblas.families.gemm.operands import filled_in
from clblas.families.gemm.product import Epilogue, Product
from clblas.runtime.devices import Device
from clblas.runtime.plan import Argument, Plan
from clblas.runtime.templates import source

# Rows of residues start on cache lines, and a block's sides are cut at multiples of this.
_ROW_BYTES = 128
# With a shorter side, or on a GPU with fewer multiplications, the passes over the operands and the
# result take longer than the strict product.
_LEAST_SIDE, _LEAST_SIDE_WITH_FAST_FLOAT64, _LEAST_WORK_ON_GPU = 128, 2560, 2**27
# From these lengths on the strict product adds up a sum in parts, which makes it more accurate.
_LONG_SUM_ON_CPU, _LONG_SUM_ON_GPU = 2**9, 2**14
# The store seam reduces sums of up to 2^30.
MOST_TERMS = 2**16
# Scratch memory takes at most this share of the device's, and no more than the latter of a host's.
_MEMORY_SHARE, _MOST_HOST_BYTES = 8, 2**28
# Each operand has a plane of bytes for each modulus, and then one of its entries' magnitudes.
_PLANES = len(MODULI) + 1
# A work-item measures this many runs of 16 terms.
_MEASURED_RUNS = 8


class OzakiGemm(Family[Product]):
    name = "gemm_ozaki"
    space: ClassVar[Space] = {
        "threads": powers_of_two(1, 256),
        # A work-item splits so many runs of 16 terms, in each of so many lines of an operand.
        "runs": powers_of_two(1, 16),
        "lines": powers_of_two(1, 16),
        # It checks and reconstructs a vector of so many reals, in each of so many rows of C.
        "vector_width": (2, 4, 8, 16),
        "rows": powers_of_two(1, 16),
    }

    def __init__(self, integers: Operation[Product], strict: Operation[Product]) -> None:
        self._integers, self._strict = integers, strict

    def defaults(self, device: Device, element: Element) -> Parameters:
        if device.profile.has_warps:
            threads = useful_group(device, 256)
            return Parameters(threads=threads, runs=1, lines=1, vector_width=4, rows=4)
        return Parameters(threads=1, runs=16, lines=8, vector_width=16, rows=1)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "threads": groups_worth_trying(device, 64, 256)}

    def lacks(self, device: Device, element: Element) -> str | None:
        return None if element.is_double else "float64 or complex128"

    def accepts(self, problem: Product, device: Device) -> bool:
        c = problem.c
        # The short rows of a triangular operand would fail the check.
        if problem.is_mixed or problem.table or problem.has_triangular_operand:
            return False
        return problem.depth > 0 and (c.rows == c.columns or not c.flags & TRIANGLE)

    def is_wanted(self, problem: Product, device: Device, *, is_forced: bool) -> bool:
        """Whether it serves a product that asks for int8. An override skips the limits on size."""
        if self.lacks(device, problem.element) or not self.accepts(problem, device):
            return False
        if is_forced:
            return True
        (m, n, k, _), profile = problem.size, device.profile
        side = _LEAST_SIDE_WITH_FAST_FLOAT64 if profile.has_fast_float64 else _LEAST_SIDE
        return least(m, n, k) >= side and (not profile.has_warps or m * n * k >= _LEAST_WORK_ON_GPU)

    def run(self, plan: Plan, problem: Product, p: Parameters) -> None:
        (m, n, k, _), element, device = problem.size, problem.element, plan.device
        parts, spread = element.parts, min(8, p.threads)
        width, step, depth = p.vector_width // parts, 16 * spread, parts * k
        program = source(
            "gemm/ozaki.cl",
            **simd.vector_constants(device, element, width),
            **problem.seam_constants(),
            **p.without("vector_width"),
            spread=spread,
            long_sum=_LONG_SUM_ON_GPU if device.profile.has_warps else _LONG_SUM_ON_CPU,
            measured_runs=_MEASURED_RUNS,
        )

        def launch(kernel: str, groups: int, *arguments: Argument) -> None:
            plan.launch(program, kernel, groups, p.threads, *arguments)

        def groups_for(lines: int, runs: int) -> int:
            return ceil_div(lines, p.lines * p.threads // spread) * ceil_div(depth, runs * step)

        shares = spread * ceil_div(depth, _MEASURED_RUNS * step)
        sums = plan.scratch(FLOAT64, (shares, m + n, 2)).memory
        gains, needs, units = (plan.scratch(FLOAT64, (m + n, 2)).memory for _ in range(3))
        verdict, gates = plan.scratch(UINT32, (4,)).memory, plan.scratch(UINT32, (_PLANES,))
        a, b = (
            plan.scratch(INT8, (_PLANES, lines, round_up(depth, step)), _ROW_BYTES)
            for lines in (m, parts * n)
        )
        c = plan.scratch(UINT8, (len(MODULI), m, parts * n), _ROW_BYTES)
        operands = (problem.a, a, 0), (problem.b.transposed(), b, m)
        for lines, _, first in operands:
            groups, place = groups_for(lines.rows, _MEASURED_RUNS), (first, m + n)
            launch("measure", groups, lines.memory, lines.layout(), *place, sums, verdict)
        launch("judge", ceil_div(m + n, p.threads), sums, shares, m, m + n, depth, gains, verdict)
        for lines, planes, first in operands:
            launch(
                "split",
                groups_for(planes.rows, p.runs),
                *(lines.memory, lines.layout(), planes.memory, planes.layout()),
                *(first, gains, verdict, needs, units),
            )

        # The magnitudes' product borrows the memory of the residues'.
        pitch = c.strides[1]
        bounds = View(c.memory, BFLOAT16, 0, (1, m, parts * n), (0, pitch, 1))
        triangle = 0 if element.is_complex else problem.c.flags & TRIANGLE
        one, zero, b = Scalar(1, FLOAT32), Scalar(0, FLOAT32), b.transposed()
        of_a, of_b = (each.sliced(0, len(MODULI), 1) for each in (a, b))
        self._integers(plan, Product(one, of_a, of_b, zero, bounds.structured(triangle)))
        target = problem._replace(c=simd.for_writing(problem.c, width, device))
        along = 1 if device.profile.has_warps else 32
        groups = ceil_div(m, p.rows) * ceil_div(n, width * p.threads * along)
        launch("check", groups, c.memory, pitch, problem.c.layout(), along, needs, verdict)
        launch("decide", 1, verdict, gates.memory)

        a, b = (each.sliced(0, 0, len(MODULI)) for each in (a, b))
        reduction = Epilogue(gates=gates.sliced(0, 0, len(MODULI)), reduces=True)
        self._integers(plan, Product(one, a, b, zero, c.structured(triangle), epilogue=reduction))
        places = c.memory, c.layout(), along, units, verdict
        launch("reconstruct", groups, *places, *target.output_arguments())
        last = gates.sliced(0, len(MODULI), 1, step=0)
        epilogue = (problem.epilogue or Epilogue())._replace(gates=last)
        self._strict(plan, problem._replace(epilogue=epilogue))


def in_blocks(plan: Plan, product: Product) -> Iterator[Product]:
    """Single products of full operands that fit the scratch memory, in the order to run them."""
    a, b = (filled_in(plan, x) if x.flags & TRIANGLE else x for x in (product.a, product.b))
    device, product = plan.device, product._replace(a=a, b=b)
    budget = least(device.memory_bytes // _MEMORY_SHARE, device.max_buffer_bytes)
    budget = budget if device.profile.is_large else least(budget, _MOST_HOST_BYTES)
    for index in range(product.c.batch):
        yield from _halved(product.member(index), budget)


def _halved(product: Product, budget: int) -> Iterator[Product]:
    (m, n, k, _), parts = product.size, product.element.parts
    columns, depth = (round_up(parts * length, _ROW_BYTES) for length in (n, k))
    # A sum that is cut is rounded once more, and has C read again.
    longest = most(m, n, k // 2)
    fits = _PLANES * ((m + columns) * depth + m * columns) <= budget or longest <= _ROW_BYTES
    if fits and depth <= MOST_TERMS:
        yield product
        return
    if depth > MOST_TERMS or longest not in (m, n):
        blocks = _halves_of_sum(product)
    elif product.c.flags & TRIANGLE:
        blocks = _thirds_of_triangle(product)
    else:
        blocks = [
            _block(product, *((half, (0, n)) if m >= n else ((0, m), half)))
            for half in _halves(longest)
        ]
    for block in blocks:
        yield from _halved(block, budget)


def _halves(length: int) -> list[tuple[int, int]]:
    half = round_up(ceil_div(length, 2), _ROW_BYTES)
    return [(0, half), (half, length - half)]


def _block(product: Product, rows: tuple[int, int], columns: tuple[int, int]) -> Product:
    return product.rows(*rows).transposed().rows(*columns).transposed()


def _halves_of_sum(product: Product) -> list[Product]:
    first, second = (
        product._replace(a=product.a.sliced(-1, *half), b=product.b.sliced(-2, *half))
        for half in _halves(product.depth)
    )
    return [first._replace(epilogue=None), second._replace(beta=Scalar(1, product.element))]


def _thirds_of_triangle(product: Product) -> list[Product]:
    first, second = _halves(product.c.rows)
    corner = _block(product, *((first, second) if product.c.flags & UPPER else (second, first)))
    square = corner._replace(c=corner.c.general())
    return [_block(product, first, first), square, _block(product, second, second)]
