"""How a routine's stem, such as "gemm", and an element's prefix make the routine's name."""

from __future__ import annotations

from clblas.core.elements import Element

# The routines that return an index keep their "i" in front of the prefix.
INDEX_STEMS = ("iamax", "iamin", "imax", "imin")
# Other stems for the same routine: SciPy's `dot` and `ger` conjugate complex operands.
SYNONYMS = {"dotc": "dot", "gerc": "ger"}

# The names that the BLAS standard has in place of regular ones.
_IRREGULAR = {
    "cnrm2": "scnrm2",
    "znrm2": "dznrm2",
    "casum": "scasum",
    "zasum": "dzasum",
    "crot": "csrot",
    "zrot": "zdrot",
    "cdot": "cdotc",
    "zdot": "zdotc",
    "cger": "cgerc",
    "zger": "zgerc",
    **{prefix + stem: f"{prefix}dot" for prefix in "sdh" for stem in ("dotc", "dotu")},
}
# The forms that scale a complex vector by a real number.
_BY_REAL = {"cscal": "csscal", "zscal": "zdscal"}


def regular_name(stem: str, element: Element) -> str:
    return f"i{element.prefix}{stem[1:]}" if stem in INDEX_STEMS else element.prefix + stem


def standard_name(stem: str, element: Element) -> str:
    """The name in the BLAS standard, in SciPy and in `clblas`."""
    regular = regular_name(stem, element)
    return _IRREGULAR.get(regular, regular)


def spellings(stem: str, element: Element) -> set[str]:
    """Every prefixed name by which someone may ask for this routine."""
    regular = regular_name(stem, element)
    stems = stem, *(other for other, same in SYNONYMS.items() if same == stem)
    names = {regular, standard_name(stem, element), _BY_REAL.get(regular, regular)}
    return names | {element.prefix + each for each in stems}
