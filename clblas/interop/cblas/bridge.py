"""Makes the C library's calls on the device, as calls of our routines on numpy arrays."""

from __future__ import annotations

import ctypes
import itertools
from typing import Any

from clblas.core.errors import Error
from clblas.interop.cblas import lapack_bridge
from clblas.interop.cblas.by_rows import run_in_layout
from clblas.interop.cblas.entry import Status
from clblas.interop.cblas.words import MIXED_DOT, Given, read_arguments
from clblas.interop.forms import LAPACK_FORMS, STANDARD_FORMS, Form
from clblas.interop.sides import LeftToHostError, attempt, crossover_for, usable_device
from clblas.routines.blas.standard import Kind
from clblas.runtime.devices import Device

_FORMS = {form.name: form for form in [*STANDARD_FORMS, MIXED_DOT, *LAPACK_FORMS]}


class _Routine(ctypes.Structure):
    """As in library.h."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("overhead", ctypes.c_double),
        ("entry_cost", ctypes.c_double),
        ("needs_slow_host", ctypes.c_int),
    )


def crossovers_on(device: Device | None) -> dict[str, tuple[float, float, bool]]:
    """The rows of the library's table of routines."""
    rows = {}
    for name, form in _FORMS.items():
        crossover, origin = crossover_for(device, form)
        rows[name] = *crossover, bool(device and device.is_cpu and origin == "default")
    return rows


def find_device(address: int) -> bool:
    """Whether there is one. Its crossovers are written into the library's table of routines."""
    if (device := usable_device()) is None:
        return False
    crossovers, table = crossovers_on(device), ctypes.cast(address, ctypes.POINTER(_Routine))
    for row in itertools.takewhile(lambda row: row.name, map(table.__getitem__, itertools.count())):
        row.overhead, row.entry_cost, row.needs_slow_host = crossovers[row.name.decode()]
    return True


def call(name: str, address: int) -> int:
    """The call's `Status`, or minus the position of a bad argument.

    Any error but `LeftToHostError` means that an output may be half written.
    """
    if (form := _FORMS[name]).is_lapack:
        return lapack_bridge.call(form, address)
    given, by_rows, result = read_arguments(form, address)
    if form is MIXED_DOT:
        # Our routines cast operands on the host.
        result[...] = _run(_FORMS["ddot"], given)
    elif form.signature.returns:
        result[...] = _run(form, given) + (form.signature.returns is Kind.INDEX)
    elif form.signature.level == 1 and _repeats_output(form, given):
        _run_entry_by_entry(form, given)
    else:
        run_in_layout(_run, form, given, by_rows=by_rows)
    return Status.DONE


def _run(form: Form, given: Given) -> Any:
    can_be_redone = not form.signature.outputs or given.get("beta") == 0
    return attempt(form.routine, form.in_place_arguments(given), can_be_redone=can_be_redone)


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
