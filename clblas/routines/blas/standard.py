"""The argument lists of the BLAS standard, in the order that its C interfaces follow.

Arguments go by the names that our routines give them.
"""

from __future__ import annotations

import enum
from typing import NamedTuple


class Kind(enum.Enum):
    TRANSPOSE = enum.auto()
    TRIANGLE = enum.auto()
    DIAGONAL = enum.auto()
    SIDE = enum.auto()
    LENGTH = enum.auto()
    SCALAR = enum.auto()
    # It is real even in a complex routine.
    REAL_SCALAR = enum.auto()
    # In C, a pointer and then an increment.
    VECTOR = enum.auto()
    # In C, a pointer and then a leading dimension.
    MATRIX = enum.auto()
    # In C, a pointer alone.
    PACKED_MATRIX = enum.auto()
    INDEX = enum.auto()


class Argument(NamedTuple):
    name: str
    kind: Kind


class Signature(NamedTuple):
    arguments: tuple[Argument, ...]
    # The names of the arguments that are written.
    outputs: tuple[str, ...] = ()
    returns: Kind | None = None

    @property
    def has_layout(self) -> bool:
        """Whether C interfaces take a first argument that says row-major or column-major."""
        return any(kind in (Kind.MATRIX, Kind.PACKED_MATRIX) for _, kind in self.arguments)


def _all(kind: Kind, *names: str) -> list[Argument]:
    return [Argument(name, kind) for name in names]


_TRANS, _TRANS_A, _TRANS_B = _all(Kind.TRANSPOSE, "trans", "trans_a", "trans_b")
_UPLO = Argument("lower", Kind.TRIANGLE)
_DIAG = Argument("diag", Kind.DIAGONAL)
_SIDE = Argument("side", Kind.SIDE)
_M, _N, _K, _KL, _KU = _all(Kind.LENGTH, "m", "n", "k", "kl", "ku")
_FACTOR, _ALPHA, _BETA = _all(Kind.SCALAR, "a", "alpha", "beta")
_REAL_ALPHA, _REAL_BETA = _all(Kind.REAL_SCALAR, "alpha", "beta")
_X, _Y = _all(Kind.VECTOR, "x", "y")
_A, _B, _C = _all(Kind.MATRIX, "a", "b", "c")
_AP = Argument("ap", Kind.PACKED_MATRIX)

_SHARED = {
    ("axpy",): Signature((_N, _FACTOR, _X, _Y), ("y",)),
    ("scal",): Signature((_N, _FACTOR, _X), ("x",)),
    ("copy",): Signature((_N, _X, _Y), ("y",)),
    ("swap",): Signature((_N, _X, _Y), ("x", "y")),
    ("dot", "dotu"): Signature((_N, _X, _Y), returns=Kind.SCALAR),
    ("nrm2", "asum"): Signature((_N, _X), returns=Kind.REAL_SCALAR),
    ("iamax",): Signature((_N, _X), returns=Kind.INDEX),
    ("gemv",): Signature((_TRANS, _M, _N, _ALPHA, _A, _X, _BETA, _Y), ("y",)),
    ("gbmv",): Signature((_TRANS, _M, _N, _KL, _KU, _ALPHA, _A, _X, _BETA, _Y), ("y",)),
    ("symv", "hemv"): Signature((_UPLO, _N, _ALPHA, _A, _X, _BETA, _Y), ("y",)),
    ("sbmv", "hbmv"): Signature((_UPLO, _N, _K, _ALPHA, _A, _X, _BETA, _Y), ("y",)),
    ("spmv", "hpmv"): Signature((_UPLO, _N, _ALPHA, _AP, _X, _BETA, _Y), ("y",)),
    ("trmv", "trsv"): Signature((_UPLO, _TRANS, _DIAG, _N, _A, _X), ("x",)),
    ("tbmv", "tbsv"): Signature((_UPLO, _TRANS, _DIAG, _N, _K, _A, _X), ("x",)),
    ("tpmv", "tpsv"): Signature((_UPLO, _TRANS, _DIAG, _N, _AP, _X), ("x",)),
    ("ger", "geru"): Signature((_M, _N, _ALPHA, _X, _Y, _A), ("a",)),
    ("syr",): Signature((_UPLO, _N, _ALPHA, _X, _A), ("a",)),
    ("her",): Signature((_UPLO, _N, _REAL_ALPHA, _X, _A), ("a",)),
    ("syr2", "her2"): Signature((_UPLO, _N, _ALPHA, _X, _Y, _A), ("a",)),
    ("spr",): Signature((_UPLO, _N, _ALPHA, _X, _AP), ("ap",)),
    ("hpr",): Signature((_UPLO, _N, _REAL_ALPHA, _X, _AP), ("ap",)),
    ("spr2", "hpr2"): Signature((_UPLO, _N, _ALPHA, _X, _Y, _AP), ("ap",)),
    ("gemm",): Signature((_TRANS_A, _TRANS_B, _M, _N, _K, _ALPHA, _A, _B, _BETA, _C), ("c",)),
    ("symm", "hemm"): Signature((_SIDE, _UPLO, _M, _N, _ALPHA, _A, _B, _BETA, _C), ("c",)),
    ("syrk",): Signature((_UPLO, _TRANS, _N, _K, _ALPHA, _A, _BETA, _C), ("c",)),
    ("herk",): Signature((_UPLO, _TRANS, _N, _K, _REAL_ALPHA, _A, _REAL_BETA, _C), ("c",)),
    ("syr2k",): Signature((_UPLO, _TRANS, _N, _K, _ALPHA, _A, _B, _BETA, _C), ("c",)),
    ("her2k",): Signature((_UPLO, _TRANS, _N, _K, _ALPHA, _A, _B, _REAL_BETA, _C), ("c",)),
    ("trmm", "trsm"): Signature((_SIDE, _UPLO, _TRANS_A, _DIAG, _M, _N, _ALPHA, _A, _B), ("b",)),
    # An extension that OpenBLAS and CLBlast share.
    ("omatcopy",): Signature((_TRANS, _M, _N, _ALPHA, _A, _B), ("b",)),
}

# By the routine's stem; `names.standard_name` gives the name of each form.
SIGNATURES = {stem: signature for stems, signature in _SHARED.items() for stem in stems}
