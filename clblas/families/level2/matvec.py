"""y = alpha A x + beta y, for every structure and storage of A."""

from __future__ import annotations

from collections.abc import Iterator

from clblas.core.elements import FLOAT32, Element
from clblas.dispatch.operation import Operation, Sample
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.level2.line_blocks import large_side
from clblas.families.level2.matvec_blocks import StreamedMatvec, TiledMatvec
from clblas.families.level2.matvec_direct import DirectMatvec, GeneralMatvec
from clblas.families.level2.matvec_problem import AS_ROWS, Matvec
from clblas.families.level2.matvec_serial import SerialMatvec
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    side, weight = large_side(device, element), 2 if element is FLOAT32 else 0.6
    oblongs = (side * 5 // 8 + 1, side * 9 // 8 + 1), (side * 13 // 8, side * 3 // 8)
    yield Sample("gemv", (side, side), weight, ("n",), oblongs)
    yield Sample("gemv", (side, side), weight, ("t",), oblongs)
    yield Sample("symv", (side,), weight, ("upper", "lower"))
    for trans in "nt":
        yield Sample("gemv", (1024, 1024), weight / 4, (trans,))
        yield Sample("gbmv", (2**20, 4), weight / 4, (trans,))
        yield Sample("gbmv", (2**19, 16), weight / 4, (trans,), ((2**19, 24),))
        yield Sample("gbmv", (2**17, 64), weight / 4, (trans,))


MATVEC = Operation(
    "matvec",
    (SerialMatvec(), StreamedMatvec(), DirectMatvec(), GeneralMatvec(), TiledMatvec()),
    (0.25, 1, 2),
    (8192, 8192, AS_ROWS),
    _samples,
)


def multiply_vector(plan: Plan, problem: Matvec) -> None:
    """As in the reference BLAS, y is left as it is if A has no entries at all."""
    if 0 in problem.a.shape:
        return
    if not problem.alpha.is_zero:
        MATVEC(plan, problem)
    elif not problem.beta.is_one:
        copy_matrix(plan, problem.y, problem.y, problem.beta)
