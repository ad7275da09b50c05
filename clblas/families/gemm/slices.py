"""Deterministic split-K: cuts up a long sum when C has too few tiles to fill the device."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from clblas.core.elements import INT8
from clblas.core.scalars import Scalar
from clblas.core.symbols import least
from clblas.core.views import TRIANGLE
from clblas.dispatch.family import ceil_div, round_up, useful_group
from clblas.families.common import simd
from clblas.families.gemm.product import Epilogue, Product
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# Every family's step along the sum divides this, so that no step straddles two slices. With
# entries of one byte, it divides twice as much.
_SLICE_MULTIPLE = 64
SHALLOWEST_SLICE = 128


def can_be_sliced(problem: Product) -> bool:
    # The sums of integers' slices would be rounded.
    is_exact = problem.a.element is problem.b.element is INT8
    return not (problem.table or problem.has_triangular_operand or is_exact)


def most_slices(problem: Product) -> int:
    """The slices' sums take no more memory than the operands."""
    (m, n, k, _), element = problem.size, problem.element
    if k < 2 * SHALLOWEST_SLICE or not can_be_sliced(problem):
        return 1
    return least(k // SHALLOWEST_SLICE, k * (m + n) * element.size // (m * n * element.wide.size))


def slice_depth(problem: Product, slices: int) -> int:
    multiple = _SLICE_MULTIPLE * (2 if problem.a.element.size == problem.b.element.size == 1 else 1)
    return round_up(ceil_div(problem.depth, slices), multiple)


@contextlib.contextmanager
def in_slices(plan: Plan, problem: Product, wanted: int) -> Iterator[Product]:
    """The product to launch in place of `problem`, with at most `wanted` slices of each sum."""
    if wanted < 2 or (slices := least(wanted, most_slices(problem))) < 2:
        yield problem
        return

    m, n, k, batch = problem.size
    wide = problem.element.wide
    depth = slice_depth(problem, slices)
    slices = ceil_div(k, depth)
    device = plan.device
    width = simd.native_width(device, wide)
    partial = plan.scratch(wide, (batch * slices, m, n), width)
    gates = problem.epilogue and problem.epilogue.gates
    yield Product(
        Scalar(1, wide),
        problem.a,
        problem.b,
        Scalar(0, wide),
        partial.structured(problem.c.flags & TRIANGLE),
        slice_depth=depth,
        epilogue=Epilogue(gates=gates) if gates and gates.strides == (0,) else None,
        geometry=problem.geometry,
    )

    threads = useful_group(device, 256)
    shares = min(threads, 16 if slices > 16 else 1)
    rounds = 1 if device.profile.has_warps else 1024
    groups = ceil_div(m * ceil_div(n, width), rounds * threads // shares)
    program = source(
        "gemm/sum_slices.cl",
        **simd.vector_constants(device, wide, width),
        **problem._replace(geometry=None).seam_constants(),
        threads=threads,
        shares=shares,
    )
    c = simd.for_writing(problem.c, width, device)
    plan.launch(
        program,
        "sum_slices",
        batch * groups,
        threads,
        *(partial.memory, slices, rounds, groups),
        *problem._replace(c=c).output_arguments(),
    )
