"""Calls on banded and packed matrices that are stored by rows, which no strides describe."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from clblas.interop.cblas.words import Given
from clblas.interop.forms import Form
from clblas.routines.blas.standard import Diagonals

_CONJUGATE_TRANSPOSE = 2


def run_in_layout(
    run: Callable[[Form, Given], object], form: Form, given: Given, *, by_rows: bool
) -> None:
    is_compact = "ap" in form.signature.shapes or isinstance(form.signature.work[0], Diagonals)
    if not (by_rows and is_compact):
        run(form, given)
        return
    # A matrix that is stored by rows is its transpose, stored by columns.
    if "lower" in given:
        given["lower"] = 1 - given["lower"]
    if "kl" in given:
        given.update(m=given["n"], n=given["m"], kl=given["ku"], ku=given["kl"])
    # A complex routine with no flag is for a Hermitian matrix, whose transpose is its conjugate.
    is_conjugated = given.get("trans", _CONJUGATE_TRANSPOSE) == _CONJUGATE_TRANSPOSE
    if "trans" in given:
        given["trans"] = int(not given["trans"])
    if not (is_conjugated and form.element.is_complex):
        run(form, given)
        return
    # An equation in the matrix's conjugate holds for the matrix if all else is conjugated.
    others = {
        name: given[name].conjugate() for name in ("alpha", "beta", "x", "y") if name in given
    }
    run(form, given | others)
    for name in others.keys() & form.signature.outputs:
        np.conjugate(others[name], out=given[name])
