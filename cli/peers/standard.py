"""A case's arguments in the standard's order, for the C interfaces of cuBLAS and CLBlast."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import Any, NamedTuple

from clblas.core.elements import Element
from clblas.routines.blas.standard import SIGNATURES, Kind
from clblas.workloads.case import Case, Work

REDUCTIONS = [stem for stem, signature in SIGNATURES.items() if signature.returns]


class Flag(NamedTuple):
    kind: Kind
    value: int


class Operand(NamedTuple):
    name: str
    # The leading dimension or the increment; a packed matrix has neither.
    step: int | None
    # The distance between the matrices of a batch.
    stride: int | None = None


def standard_arguments(
    case: Case, work: Work
) -> list[Flag | Operand | int | ctypes.Structure] | None:
    if "new" in case.variant.split():
        return None
    if case.routine == "gemm_strided_batched":
        # A row-major product is the column-major product of its factors in the other order.
        m, n, k, batch = case.size
        a, b, c = Operand("b", n, k * n), Operand("a", k, m * k), Operand("c", n, m * n)
        alpha, beta = (_scalar(work.arguments[name], case.element) for name in ("alpha", "beta"))
        plain = Flag(Kind.TRANSPOSE, 0)
        return [plain, plain, n, m, k, alpha, a, b, beta, c, batch]
    # The libraries disagree on where a modified rotation lies, and CLBlast lacks rotations.
    is_comparable = case.routine in SIGNATURES and case.routine not in ("rot", "rotm")
    return list(_translated(case, work)) if is_comparable else None


def _translated(case: Case, work: Work) -> Iterator[Any]:
    given = {**work.lengths, **work.arguments}
    for name, kind in SIGNATURES[case.routine].arguments:
        match kind:
            case Kind.MATRIX:
                yield Operand(name, given[name].shape[0])
            case Kind.VECTOR:
                yield Operand(name, 1)
            case Kind.PACKED_MATRIX:
                yield Operand(name, None)
            case Kind.SCALAR:
                yield _scalar(given[name], case.element)
            case Kind.REAL_SCALAR:
                yield _scalar(given[name], case.element.real)
            case Kind.LENGTH:
                yield given[name]
            case _:
                yield Flag(kind, given[name])


def _scalar(value: complex, element: Element) -> ctypes.Structure:
    real = ctypes.c_double if element.is_double else ctypes.c_float
    fields = [("real", real), ("imaginary", real)][: element.parts]
    kind = type("Scalar", (ctypes.Structure,), {"_fields_": fields})
    scalar: ctypes.Structure = kind(*(value.real, value.imag)[: element.parts])
    return scalar
