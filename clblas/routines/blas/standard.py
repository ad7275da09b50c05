"""The argument lists of the BLAS standard, in the order that its C interfaces follow.

Arguments go by the names that our routines give them.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping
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
    # In C, a pointer to the five numbers of a modified rotation.
    ROTATION = enum.auto()
    INDEX = enum.auto()
    # The rest are LAPACK's: any other flag, an integer that is no length, and dense vectors.
    LETTER = enum.auto()
    INTEGER = enum.auto()
    ARRAY = enum.auto()
    REAL_ARRAY = enum.auto()
    INTEGER_ARRAY = enum.auto()


class Argument(NamedTuple):
    name: str
    kind: Kind


class Either(NamedTuple):
    """One of two lengths, by whether a flag is zero."""

    flag: str
    usual: str
    other: str


class Diagonals(NamedTuple):
    """The rows of a band: the main diagonal, and as many more as these lengths say."""

    names: tuple[str, ...]


class Extreme(NamedTuple):
    """The `min` or the `max` of two extents."""

    choose: Callable[[int, int], int]
    first: Extent
    second: Extent


# A string is the name of a length.
Extent = str | Either | Diagonals | Extreme


def value_of(extent: Extent, given: Mapping[str, int]) -> int:
    """`given` has a call's lengths, and its flags as our routines number them."""
    if isinstance(extent, Diagonals):
        return 1 + sum(given[name] for name in extent.names)
    if isinstance(extent, Extreme):
        return extent.choose(value_of(extent.first, given), value_of(extent.second, given))
    return given[name_of(extent, given)]


def name_of(extent: str | Either, given: Mapping[str, int]) -> str:
    if isinstance(extent, Either):
        return extent.other if given.get(extent.flag) else extent.usual
    return extent


class Signature(NamedTuple):
    arguments: tuple[Argument, ...]
    # The names of the arguments that are written.
    outputs: tuple[str, ...]
    returns: Kind | None
    # The shape of each vector and matrix. A band's is that of its storage by columns.
    shapes: Mapping[str, tuple[Extent, ...]]
    # The arithmetic grows as the product of these.
    work: tuple[Extent, ...]

    @property
    def level(self) -> int:
        return len(self.work)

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
_REAL_ALPHA, _REAL_BETA, _COSINE, _SINE = _all(Kind.REAL_SCALAR, "alpha", "beta", "c", "s")
_X, _Y = _all(Kind.VECTOR, "x", "y")
_A, _B, _C = _all(Kind.MATRIX, "a", "b", "c")
_AP = Argument("ap", Kind.PACKED_MATRIX)
_PARAM = Argument("param", Kind.ROTATION)

_SQUARE, _OBLONG = ("n", "n"), ("m", "n")
_BAND, _HALF_BAND = (Diagonals(("kl", "ku")), "n"), (Diagonals(("k",)), "n")
_ORDER = Either("side", "m", "n")


def _operated(flag: str, rows: str, columns: str) -> tuple[Extent, Extent]:
    """The shape of a matrix that has these rows and columns once `flag` has transposed it."""
    return Either(flag, rows, columns), Either(flag, columns, rows)


def _scalars(*arguments: Argument, writes: str) -> Signature:
    return Signature(arguments, tuple(writes.split()), None, {}, ())


def _vectors(*arguments: Argument, writes: str = "", returns: Kind | None = None) -> Signature:
    shapes = {name: ("n",) for name, kind in arguments if kind is Kind.VECTOR}
    return Signature(arguments, tuple(writes.split()), returns, shapes, ("n",))


def _matrix_vector(
    *arguments: Argument,
    writes: str,
    matrix: tuple[Extent, Extent] = _SQUARE,
    x: Extent = "n",
    y: Extent = "n",
) -> Signature:
    known: dict[str, tuple[Extent, ...]] = {"a": matrix, "ap": matrix, "x": (x,), "y": (y,)}
    shapes = {name: known[name] for name, _ in arguments if name in known}
    return Signature(arguments, (writes,), None, shapes, matrix)


def _general(*arguments: Argument, matrix: tuple[Extent, Extent]) -> Signature:
    y, x = _operated("trans", "m", "n")
    return _matrix_vector(*arguments, writes="y", matrix=matrix, x=x, y=y)


def _matrices(
    *arguments: Argument, work: tuple[Extent, ...], **shapes: tuple[Extent, Extent]
) -> Signature:
    """The last argument is the output."""
    return Signature(arguments, (arguments[-1].name,), None, shapes, work)


def _sided(*arguments: Argument) -> Signature:
    others = {name: _OBLONG for name, kind in arguments if kind is Kind.MATRIX}
    return _matrices(*arguments, work=(_ORDER, *_OBLONG), **others | {"a": (_ORDER, _ORDER)})


def _rank_k(*arguments: Argument) -> Signature:
    factor = _operated("trans", "n", "k")
    factors = {name: factor for name, kind in arguments if kind is Kind.MATRIX}
    return _matrices(_UPLO, _TRANS, *arguments, work=(*_SQUARE, "k"), **factors | {"c": _SQUARE})


_SHARED = {
    ("rotg",): _scalars(
        *_all(Kind.SCALAR, "a", "b"), _COSINE, Argument("s", Kind.SCALAR), writes="a b c s"
    ),
    ("rotmg",): _scalars(
        *_all(Kind.SCALAR, "d1", "d2", "x1", "y1"), _PARAM, writes="d1 d2 x1 param"
    ),
    ("rot",): _vectors(_N, _X, _Y, _COSINE, _SINE, writes="x y"),
    ("rotm",): _vectors(_N, _X, _Y, _PARAM, writes="x y"),
    ("axpy",): _vectors(_N, _FACTOR, _X, _Y, writes="y"),
    ("scal",): _vectors(_N, _FACTOR, _X, writes="x"),
    ("copy",): _vectors(_N, _X, _Y, writes="y"),
    ("swap",): _vectors(_N, _X, _Y, writes="x y"),
    ("dot", "dotu"): _vectors(_N, _X, _Y, returns=Kind.SCALAR),
    ("nrm2", "asum"): _vectors(_N, _X, returns=Kind.REAL_SCALAR),
    ("iamax",): _vectors(_N, _X, returns=Kind.INDEX),
    ("gemv",): _general(_TRANS, _M, _N, _ALPHA, _A, _X, _BETA, _Y, matrix=_OBLONG),
    ("gbmv",): _general(_TRANS, _M, _N, _KL, _KU, _ALPHA, _A, _X, _BETA, _Y, matrix=_BAND),
    ("symv", "hemv"): _matrix_vector(_UPLO, _N, _ALPHA, _A, _X, _BETA, _Y, writes="y"),
    ("sbmv", "hbmv"): _matrix_vector(
        _UPLO, _N, _K, _ALPHA, _A, _X, _BETA, _Y, writes="y", matrix=_HALF_BAND
    ),
    ("spmv", "hpmv"): _matrix_vector(_UPLO, _N, _ALPHA, _AP, _X, _BETA, _Y, writes="y"),
    ("trmv", "trsv"): _matrix_vector(_UPLO, _TRANS, _DIAG, _N, _A, _X, writes="x"),
    ("tbmv", "tbsv"): _matrix_vector(
        _UPLO, _TRANS, _DIAG, _N, _K, _A, _X, writes="x", matrix=_HALF_BAND
    ),
    ("tpmv", "tpsv"): _matrix_vector(_UPLO, _TRANS, _DIAG, _N, _AP, _X, writes="x"),
    ("ger", "geru"): _matrix_vector(_M, _N, _ALPHA, _X, _Y, _A, writes="a", matrix=_OBLONG, x="m"),
    ("syr",): _matrix_vector(_UPLO, _N, _ALPHA, _X, _A, writes="a"),
    ("her",): _matrix_vector(_UPLO, _N, _REAL_ALPHA, _X, _A, writes="a"),
    ("syr2", "her2"): _matrix_vector(_UPLO, _N, _ALPHA, _X, _Y, _A, writes="a"),
    ("spr",): _matrix_vector(_UPLO, _N, _ALPHA, _X, _AP, writes="ap"),
    ("hpr",): _matrix_vector(_UPLO, _N, _REAL_ALPHA, _X, _AP, writes="ap"),
    ("spr2", "hpr2"): _matrix_vector(_UPLO, _N, _ALPHA, _X, _Y, _AP, writes="ap"),
    ("gemm",): _matrices(
        *(_TRANS_A, _TRANS_B, _M, _N, _K, _ALPHA, _A, _B, _BETA, _C),
        work=("m", "n", "k"),
        a=_operated("trans_a", "m", "k"),
        b=_operated("trans_b", "k", "n"),
        c=_OBLONG,
    ),
    ("symm", "hemm"): _sided(_SIDE, _UPLO, _M, _N, _ALPHA, _A, _B, _BETA, _C),
    ("syrk",): _rank_k(_N, _K, _ALPHA, _A, _BETA, _C),
    ("herk",): _rank_k(_N, _K, _REAL_ALPHA, _A, _REAL_BETA, _C),
    ("syr2k",): _rank_k(_N, _K, _ALPHA, _A, _B, _BETA, _C),
    ("her2k",): _rank_k(_N, _K, _ALPHA, _A, _B, _REAL_BETA, _C),
    ("trmm", "trsm"): _sided(_SIDE, _UPLO, _TRANS_A, _DIAG, _M, _N, _ALPHA, _A, _B),
    # An extension that OpenBLAS and CLBlast share.
    ("omatcopy",): _matrices(
        _TRANS, _M, _N, _ALPHA, _A, _B, work=_OBLONG, a=_OBLONG, b=_operated("trans", "m", "n")
    ),
}

# By the routine's stem; `names.standard_name` gives the name of each form.
SIGNATURES = {stem: signature for stems, signature in _SHARED.items() for stem in stems}

# The prefixes that the reference BLAS has, for each stem that lacks any of the four.
_FEWER_PREFIXES = {
    "sd": "rotm rotmg symv sbmv spmv syr syr2 spr spr2",
    "cz": "dotu geru hemv hbmv hpmv her her2 hpr hpr2 hemm herk her2k",
    "": "omatcopy",
}
PREFIXES = dict.fromkeys(SIGNATURES, "sdcz") | {
    stem: prefixes for prefixes, stems in _FEWER_PREFIXES.items() for stem in stems.split()
}
