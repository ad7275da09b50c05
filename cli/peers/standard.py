"""The argument lists of the BLAS standard, which cuBLAS's and CLBlast's C interfaces follow."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import Any, NamedTuple

from clblas.core.elements import Element
from clblas.workloads.case import Case, Work

# A capital is a matrix, with its leading dimension.
_LISTS = {
    "axpy": "n a x y",
    "scal": "n a x",
    "copy swap dot dotu": "n x y",
    "nrm2 asum iamax": "n x",
    "gemv": "trans m n alpha A x beta y",
    "gbmv": "trans m n kl ku alpha A x beta y",
    "symv hemv": "lower n alpha A x beta y",
    "sbmv hbmv": "lower n k alpha A x beta y",
    "spmv hpmv": "lower n alpha ap x beta y",
    "trmv trsv": "lower trans diag n A x",
    "tbmv tbsv": "lower trans diag n k A x",
    "tpmv tpsv": "lower trans diag n ap x",
    "ger geru": "m n alpha x y A",
    "syr her": "lower n alpha x A",
    "syr2 her2": "lower n alpha x y A",
    "spr hpr": "lower n alpha x ap",
    "spr2 hpr2": "lower n alpha x y ap",
    "gemm": "trans_a trans_b m n k alpha A B beta C",
    "symm hemm": "side lower m n alpha A B beta C",
    "syrk herk": "lower trans n k alpha A beta C",
    "syr2k her2k": "lower trans n k alpha A B beta C",
    "trmm trsm": "side lower trans_a diag m n alpha A B",
    "omatcopy": "trans m n alpha A B",
}
_BY_ROUTINE = {name: words.split() for names, words in _LISTS.items() for name in names.split()}
_REAL_SCALARS = {"her": "alpha", "hpr": "alpha", "herk": "alpha beta", "her2k": "beta"}
REDUCTIONS = ("dot", "dotu", "nrm2", "asum", "iamax")


class Flag(NamedTuple):
    kind: str
    value: int


class Operand(NamedTuple):
    name: str
    # The leading dimension or the increment; a packed matrix has neither.
    step: int | None
    # Between the matrices of a batch.
    stride: int | None = None


def standard_arguments(
    case: Case, work: Work
) -> list[Flag | Operand | int | ctypes.Structure] | None:
    if case.routine == "gemm_strided_batched":
        # Matrices by rows are their transposes by columns.
        m, n, k, batch = case.size
        a, b, c = Operand("b", n, k * n), Operand("a", k, m * k), Operand("c", n, m * n)
        alpha, beta = (_scalar(work.arguments[name], case.element) for name in ("alpha", "beta"))
        return [Flag("trans", 0), Flag("trans", 0), n, m, k, alpha, a, b, beta, c, batch]
    return list(_translated(case, work)) if case.routine in _BY_ROUTINE else None


def _translated(case: Case, work: Work) -> Iterator[Any]:
    given = {**work.lengths, **work.arguments}
    for word in _BY_ROUTINE[case.routine]:
        if word.isupper():
            yield Operand(word.lower(), given[word.lower()].shape[0])
        elif word in ("x", "y", "ap"):
            yield Operand(word, None if word == "ap" else 1)
        elif word in ("a", "alpha", "beta"):
            is_real = word in _REAL_SCALARS.get(case.routine, "").split()
            yield _scalar(given[word], case.element.real if is_real else case.element)
        elif word in ("m", "n", "k", "kl", "ku"):
            yield given[word]
        else:
            yield Flag(word.partition("_")[0], given[word])


def _scalar(value: complex, element: Element) -> ctypes.Structure:
    real = ctypes.c_double if element.is_double else ctypes.c_float
    fields = [("real", real), ("imaginary", real)][: element.parts]
    kind = type("Scalar", (ctypes.Structure,), {"_fields_": fields})
    scalar: ctypes.Structure = kind(*(value.real, value.imag)[: element.parts])
    return scalar
