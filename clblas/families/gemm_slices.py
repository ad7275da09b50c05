"""Cuts up a long sum when C has too few tiles to fill the device. The result is deterministic."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from clblas.families import vectors
from clblas.families.family import ceil_div, largest_group, round_up
from clblas.families.product import Product
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source
from clblas.scalars import Scalar
from clblas.views import TRIANGLE

# Values for a family's `split`: the work-groups to aim at for each compute unit.
SPLITS = (0, 1, 2, 4, 8)

# Every family's step along the sum divides this, so that no step straddles two slices.
_SLICE_MULTIPLE = 64
SHALLOWEST_SLICE = 128
_LONG_SUM = 2048


@contextlib.contextmanager
def in_slices(plan: Plan, problem: Product, tiles: int, split: int) -> Iterator[Product]:
    """The product to launch in place of `problem`, which has `tiles` tiles in all."""
    m, n, k, batch = problem.size
    wide = problem.element.wide
    units = plan.device.compute_units
    # An entry tuned where cutting made no difference must not leave a GPU idle on a long sum.
    wanted = split * units or (units // 2 if k >= _LONG_SUM and not plan.device.is_cpu else 0)
    fitting = (k * (m + n) * problem.element.size) // (m * n * wide.size)
    slices = min(wanted // tiles, k // SHALLOWEST_SLICE, fitting)
    if slices < 2 or problem.table or problem.has_triangular_operand:
        yield problem
        return

    depth = round_up(ceil_div(k, slices), _SLICE_MULTIPLE)
    slices = ceil_div(k, depth)
    device = plan.device
    width = vectors.native_width(device, wide)
    partial = plan.scratch(wide, (batch * slices, m, n), width)
    yield Product(
        Scalar(1, wide),
        problem.a,
        problem.b,
        Scalar(0, wide),
        partial.structured(problem.c.flags & TRIANGLE),
        slice_depth=depth,
        geometry=problem.geometry,
    )

    threads = 1 if device.is_cpu else largest_group(device, 256)
    shares = min(threads, 16 if slices > 16 else 1)
    rounds = 1024 if device.is_cpu else 1
    groups = ceil_div(m * ceil_div(n, width), rounds * threads // shares)
    program = source(
        "gemm/sum_slices.cl",
        **vectors.vector_constants(device, wide, width),
        **problem._replace(geometry=None).seam_constants(),
        threads=threads,
        shares=shares,
    )
    c = vectors.for_writing(problem.c, width, device)
    plan.launch(
        program,
        "sum_slices",
        batch * groups,
        threads,
        *(partial.memory, slices, rounds, groups),
        *problem._replace(c=c).output_arguments(),
    )
