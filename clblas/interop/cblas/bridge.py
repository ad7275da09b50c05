"""Makes the C library's calls on the device, as calls of our routines on numpy arrays."""

from __future__ import annotations

import ctypes
import itertools
from typing import Any

import numpy as np

from clblas.core.errors import Error
from clblas.database.crossovers import Crossover
from clblas.interop.cblas.words import MIXED_DOT, Given, read_arguments
from clblas.interop.forms import STANDARD_FORMS, Form
from clblas.interop.sides import LeftToHostError, attempt, crossover_for, usable_device
from clblas.routines.blas.standard import Diagonals, Kind
from clblas.runtime.devices import Device

_FORMS = {form.name: form for form in [*STANDARD_FORMS, MIXED_DOT]}
_CONJUGATE_TRANSPOSE = 2


class _Routine(ctypes.Structure):
    """As in library.h."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("overhead", ctypes.c_double),
        ("entry_cost", ctypes.c_double),
    )


def crossovers_on(device: Device | None) -> dict[str, Crossover]:
    return {
        name: crossover_for(device, form.stem, form.element)[0] for name, form in _FORMS.items()
    }


def find_device(address: int) -> bool:
    """Whether there is one. Its crossovers are written into the library's table of routines."""
    if (device := usable_device()) is None:
        return False
    crossovers, table = crossovers_on(device), ctypes.cast(address, ctypes.POINTER(_Routine))
    for row in itertools.takewhile(lambda row: row.name, map(table.__getitem__, itertools.count())):
        row.overhead, row.entry_cost = crossovers[row.name.decode()]
    return True


def call(name: str, address: int) -> None:
    """Any error but `LeftToHostError` means that an output may be half written."""
    form = _FORMS[name]
    given, by_rows, result = read_arguments(form, address)
    if form is MIXED_DOT:
        # Our routines cast operands on the host.
        result[...] = _run(_FORMS["ddot"], given)
    elif form.signature.returns:
        result[...] = _run(form, given) + (form.signature.returns is Kind.INDEX)
    elif by_rows and _is_compact(form):
        _run_transposed(form, given)
    elif form.signature.level == 1 and _repeats_output(form, given):
        _run_entry_by_entry(form, given)
    else:
        _run(form, given)


def _run(form: Form, given: Given) -> Any:
    can_be_redone = not form.signature.outputs or given.get("beta") == 0
    return attempt(form.routine, form.in_place_arguments(given), can_be_redone=can_be_redone)


def _is_compact(form: Form) -> bool:
    """Whether its matrix is banded or packed. Strides describe any other matrix by rows."""
    return "ap" in form.signature.shapes or isinstance(form.signature.work[0], Diagonals)


def _run_transposed(form: Form, given: Given) -> None:
    """A matrix that is stored by rows is its transpose, stored by columns."""
    if "lower" in given:
        given["lower"] = 1 - given["lower"]
    if "kl" in given:
        given.update(m=given["n"], n=given["m"], kl=given["ku"], ku=given["kl"])
    # A complex routine with no flag is for a Hermitian matrix, whose transpose is its conjugate.
    is_conjugated = given.get("trans", _CONJUGATE_TRANSPOSE) == _CONJUGATE_TRANSPOSE
    if "trans" in given:
        given["trans"] = int(not given["trans"])
    if not (is_conjugated and form.element.is_complex):
        _run(form, given)
        return
    # An equation in the matrix's conjugate holds for the matrix if all else is conjugated.
    others = {
        name: given[name].conjugate() for name in ("alpha", "beta", "x", "y") if name in given
    }
    _run(form, given | others)
    for name in others.keys() & form.signature.outputs:
        np.conjugate(others[name], out=given[name])


def _repeats_output(form: Form, given: Given) -> bool:
    return given["n"] > 1 and any(given[name].strides == (0,) for name in form.signature.outputs)


def _run_entry_by_entry(form: Form, given: Given) -> None:
    """With an increment of zero, each step starts from the output of the one before."""
    for index in range(given["n"]):
        entries = {name: given[name][index : index + 1] for name in form.signature.shapes}
        try:
            _run(form, given | entries | {"n": 1})
        except LeftToHostError as error:
            if index:
                raise Error(f"{form.name} has failed at entry {index}") from error
            raise
