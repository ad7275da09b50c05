"""The prefixed routines that SciPy or the standards have, each with its row of a table."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from clblas.calls.registry import ROUTINES
from clblas.core.elements import BY_PREFIX, COMPLEX64, COMPLEX128, FULL_ELEMENTS, Element
from clblas.routines.blas.names import standard_name
from clblas.routines.blas.standard import PREFIXES, SIGNATURES, Argument, Kind, Signature
from clblas.routines.lapack import standard as lapack


class Form(NamedTuple):
    name: str
    stem: str
    element: Element
    signature: Signature

    @property
    def is_lapack(self) -> bool:
        return self.stem in lapack.SIGNATURES

    @property
    def routine(self) -> Any:
        """The routine of this name that always runs on the device."""
        return ROUTINES["lapack." * self.is_lapack + self.name]

    @property
    def scipys(self) -> Any:
        from scipy.linalg import blas, lapack

        return getattr(lapack if self.is_lapack else blas, self.name)

    @property
    def operands(self) -> list[str]:
        """The names of our routine's arguments that are arrays."""
        rotations = [name for name, kind in self.signature.arguments if kind is Kind.ROTATION]
        names = [*self.signature.shapes, *rotations] if self.signature.level else []
        return [name for name in names if name in self.routine.__signature__.parameters]

    def in_place_arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Of the standard's arguments, those that our routine and SciPy's take."""
        overwrites = {f"overwrite_{name}": 1 for name in self.signature.outputs}
        taken = self.routine.__signature__.parameters
        return {name: value for name, value in {**given, **overwrites}.items() if name in taken}


def _forms(prefixes: Mapping[str, str]) -> list[Form]:
    return [
        Form(standard_name(stem, BY_PREFIX[prefix]), stem, BY_PREFIX[prefix], SIGNATURES[stem])
        for stem, letters in prefixes.items()
        for prefix in letters
    ]


def _scaling_by_real(name: str, element: Element) -> Form:
    n, factor, x = SIGNATURES["scal"].arguments
    arguments = n, Argument(factor.name, Kind.REAL_SCALAR), x
    return Form(name, "scal", element, SIGNATURES["scal"]._replace(arguments=arguments))


STANDARD_FORMS = [
    *_forms(PREFIXES),
    _scaling_by_real("csscal", COMPLEX64),
    _scaling_by_real("zdscal", COMPLEX128),
]
LAPACK_FORMS = [
    Form(lapack.name_for(stem, element), stem, element, lapack.signature_for(stem, element))
    for stem in lapack.SIGNATURES
    for element in FULL_ELEMENTS
]
# SciPy counts LAPACK's routines for complex symmetric matrices among its BLAS.
SCIPY_FORMS = [*STANDARD_FORMS, *_forms(dict.fromkeys(("spmv", "syr", "spr"), "cz")), *LAPACK_FORMS]
