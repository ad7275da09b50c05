"""The argument lists of LAPACK's routines, in the order of their Fortran interface.

As in the BLAS's table, arguments go by the names that our routines give them.
"""

from __future__ import annotations

from collections.abc import Mapping

from clblas.core.elements import Element
from clblas.routines.blas.standard import Argument, Either, Extent, Extreme, Kind, Signature

# The letters of each flag, in the order in which our routines number them.
LETTERS = {
    "lower": "UL",
    "trans": "NTC",
    "unitdiag": "NU",
    "side": "LR",
    "compute_v": "NV",
    "range": "AVI",
    "job": "NSAO",
}
WORK_LENGTHS = {"lwork": "work", "lrwork": "rwork", "liwork": "iwork"}

_KINDS = {
    name: kind
    for kind, names in {
        Kind.SIDE: "side",
        Kind.LETTER: "lower trans unitdiag compute_v range job",
        Kind.LENGTH: "m n k nrhs",
        Kind.INTEGER: "k1 k2 inc il iu lwork lrwork liwork",
        Kind.REAL_SCALAR: "vl vu abstol cond",
        Kind.MATRIX: "a b c lu z u vt",
        Kind.ARRAY: "tau work",
        Kind.REAL_ARRAY: "w s rwork",
        Kind.INTEGER_ARRAY: "piv found isuppz rank iwork info",
    }.items()
    for name in names.split()
}
_COMPLEX_STEMS = {"orgqr": "ungqr", "ormqr": "unmqr", "syevd": "heevd", "syevr": "heevr"}

_SHORTER, _LONGER = Extreme(min, "m", "n"), Extreme(max, "m", "n")
_SQUARE, _OBLONG, _SIDES = ("n", "n"), ("m", "n"), ("n", "nrhs")
_CUBE, _SOLVING = (*_SQUARE, "n"), (*_SQUARE, "nrhs")
_FACTORING_AND_SOLVING = (*_SQUARE, Extreme(max, "n", "nrhs"))
_FACTORING, _FITTING = (*_OBLONG, _SHORTER), (*_OBLONG, Extreme(max, _SHORTER, "nrhs"))


def _row(
    names: str, writes: str, work: tuple[Extent, ...], **shapes: tuple[Extent, ...]
) -> Signature:
    arguments = tuple(Argument(name, _KINDS[name]) for name in names.split())
    return Signature(arguments, tuple(writes.split()), None, shapes, work)


# fmt: off
SIGNATURES = {
    "potrf": _row("lower n a info", "a", _CUBE, a=_SQUARE),
    "potrs": _row("lower n nrhs c b info", "b", _SOLVING, c=_SQUARE, b=_SIDES),
    "posv": _row("lower n nrhs a b info", "a b", _FACTORING_AND_SOLVING, a=_SQUARE, b=_SIDES),
    "potri": _row("lower n c info", "c", _CUBE, c=_SQUARE),
    "getrf": _row("m n a piv info", "a piv", _FACTORING, a=_OBLONG, piv=(_SHORTER,)),
    "getrs": _row("trans n nrhs lu piv b info", "b", _SOLVING, lu=_SQUARE, piv=("n",), b=_SIDES),
    "gesv": _row(
        "n nrhs a piv b info", "a piv b", _FACTORING_AND_SOLVING, a=_SQUARE, piv=("n",), b=_SIDES
    ),
    "getri": _row("n lu piv work lwork info", "lu", _CUBE, lu=_SQUARE, piv=("n",)),
    "trtri": _row("lower unitdiag n c info", "c", _CUBE, c=_SQUARE),
    "trtrs": _row("lower trans unitdiag n nrhs a b info", "b", _SOLVING, a=_SQUARE, b=_SIDES),
    # Its pivots may name further rows.
    "laswp": _row("n a k1 k2 piv inc", "a", ("k2", "n"), a=("k2", "n"), piv=("k2",)),
    "geqrf": _row("m n a tau work lwork info", "a tau", _FACTORING, a=_OBLONG, tau=(_SHORTER,)),
    "orgqr": _row("m n k a tau work lwork info", "a", (*_OBLONG, "k"), a=_OBLONG, tau=("k",)),
    "ormqr": _row(
        "side trans m n k a tau c work lwork info", "c", (*_OBLONG, "k"),
        a=(Either("side", "m", "n"), "k"), tau=("k",), c=_OBLONG,
    ),
    "gels": _row(
        "trans m n nrhs a b work lwork info", "a b", _FITTING, a=_OBLONG, b=(_LONGER, "nrhs")
    ),
    "syevd": _row(
        "compute_v lower n a w work lwork rwork lrwork iwork liwork info", "a", _CUBE, a=_SQUARE
    ),
    "syevr": _row(
        "compute_v range lower n a vl vu il iu abstol found w z isuppz "
        "work lwork rwork lrwork iwork liwork info", "a", _CUBE, a=_SQUARE,
    ),
    "gesdd": _row("job m n a s u vt work lwork rwork iwork info", "a", _FACTORING, a=_OBLONG),
    "gelsd": _row(
        "m n nrhs a b s cond rank work lwork rwork iwork info", "b", _FITTING,
        a=_OBLONG, b=(_LONGER, "nrhs"),
    ),
}
# fmt: on


def name_for(stem: str, element: Element) -> str:
    return element.prefix + (_COMPLEX_STEMS.get(stem, stem) if element.is_complex else stem)


def signature_for(stem: str, element: Element) -> Signature:
    """Only a complex routine has real work space beside its own."""
    signature, lacking = SIGNATURES[stem], () if element.is_complex else ("rwork", "lrwork")
    return signature._replace(
        arguments=tuple(a for a in signature.arguments if a.name not in lacking)
    )


def least_work(stem: str, element: Element, given: Mapping[str, int]) -> dict[str, int]:
    """The lengths of work space that the standard asks for, though our routines use none.

    For the two routines on singular values they are lower bounds of its many formulas.
    """
    n, nrhs = given["n"], given.get("nrhs", 0)
    k, is_complex = min(given.get("m", n), n), element.is_complex
    lengths = {"lwork": n, "lrwork": 1, "liwork": 1}
    match stem:
        case "ormqr" if given["side"]:
            lengths["lwork"] = given["m"]
        case "gels":
            lengths["lwork"] = k + max(k, nrhs)
        case "gesdd":
            lengths["lwork"] = 3 * k
        case "gelsd":
            lengths |= {"lwork": k * (2 + nrhs), "lrwork": 10 * k, "liwork": 11 * k}
        case "syevr":
            lengths = {"lwork": 2 * n if is_complex else 26 * n, "lrwork": 24 * n, "liwork": 10 * n}
        case "syevd" if n > 1 and given["compute_v"]:
            own = 2 * n + n**2 if is_complex else 1 + 6 * n + 2 * n**2
            lengths = {"lwork": own, "lrwork": 1 + 5 * n + 2 * n**2, "liwork": 3 + 5 * n}
        case "syevd" if n > 1:
            lengths |= {"lwork": n + 1 if is_complex else 2 * n + 1, "lrwork": n}
    return {name: max(length, 1) for name, length in lengths.items()}
