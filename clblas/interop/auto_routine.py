"""A routine of `clblas.auto`: SciPy's or ours, whichever is faster for the call."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from clblas.calls.operands import as_host_array, refuse_masked
from clblas.calls.plain_arrays import is_on_device
from clblas.core.errors import ArgumentTypeError
from clblas.database.crossovers import Crossover
from clblas.interop.forms import Form
from clblas.interop.sides import (
    LEAST_WORK,
    Cost,
    LeftToHostError,
    Offload,
    attempt,
    computes_quickly,
    cost_of,
    crossover_for,
    logger,
    usable_device,
)
from clblas.interop.small_calls import entry_of
from clblas.routines.blas.standard import Either, Kind, name_of
from clblas.runtime.trace import Launch, active_traces, report

_INTEGERS = Kind.TRANSPOSE, Kind.SIDE, Kind.LENGTH
# LAPACK's routines take the side as a letter.
_SIDES = {"L": 0, "R": 1, b"L": 0, b"R": 1}
# SciPy copies a matrix that is not in Fortran order, and the device reads it as it lies. The copy
# decides if it has this many entries, which are at least this share of all.
_LEAST_COPIED, _LEAST_COPIED_SHARE = 2**18, 0.2
# Where the device's arithmetic is slow, the work must also be at most this many times the copy.
_WORK_PER_COPIED = 64

_COPIED_ATTRIBUTES = "__name__ __qualname__ __doc__ __signature__ typecode prefix dtype"


class _Choice(NamedTuple):
    is_device: bool
    # What decided: "environment", "size", "layout", "fallback", or the crossover's origin.
    origin: str
    crossover: Crossover | None = None


class AutoRoutine(functools.partial[Any]):
    """Unlike a Python function, it is not bound when a class holds it."""

    def __new__(cls, form: Form, on_host: Callable[..., Any], setting: Offload) -> Self:
        chooser = _Chooser(form, on_host, setting)
        self = super().__new__(cls, entry_of(form, setting, on_host, chooser.call))
        # SciPy's helpers for work space ask a routine for this.
        vars(self)["int_dtype"] = np.dtype(np.intc)
        for name in _COPIED_ATTRIBUTES.split():
            setattr(self, name, getattr(form.routine, name))
        self.__module__ = "clblas.auto"
        return self

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        # Having this method is also what makes `inspect` and `help` take it for a routine.
        return self

    def __reduce__(self) -> str:
        return self.func.__name__

    def __repr__(self) -> str:
        return f"<routine clblas.auto.{self.func.__name__}>"


class _Chooser:
    def __init__(self, form: Form, on_host: Callable[..., Any], setting: Offload) -> None:
        self._form, self._on_host, self._setting = form, on_host, setting
        self._operands, parameters = form.operands, form.routine.__signature__.parameters
        self._scipys = [name for name, p in parameters.items() if p.kind is not p.KEYWORD_ONLY]

    def call(self, given: dict[str, Any]) -> Any:
        form = self._form
        has_queue = given.get("queue") is not None or given.get("wait_for") is not None
        if has_queue or any(is_on_device(given[name]) for name in self._operands):
            return form.routine(**given)
        for name in self._operands:
            refuse_masked(f"{form.name}: {name}", given[name])
        choice = self._choose(given)
        if choice.is_device:
            logger.debug("%s runs on the device (%s)", form.name, choice.origin)
            with contextlib.suppress(LeftToHostError, ArgumentTypeError):
                return attempt(form.routine, self._with_scipys_copies(given))
            choice = _Choice(False, "fallback")
        logger.debug("%s runs on the host (%s)", form.name, choice.origin)
        if active_traces.get():
            parameters = choice.crossover.parameters if choice.crossover else {}
            report([(Launch("host", parameters, choice.origin), ())])
        return self._on_host(*[given[name] for name in self._scipys])

    def _choose(self, given: dict[str, Any]) -> _Choice:
        _, _, element, signature = self._form
        if not signature.level:
            return _Choice(False, "size")
        if self._setting is not Offload.AUTO:
            if self._setting is Offload.ALWAYS and usable_device() is None:
                return _Choice(False, "fallback")
            return _Choice(self._setting is Offload.ALWAYS, "environment")
        try:
            cost = self._cost(given)
        except (ArithmeticError, LookupError, TypeError, ValueError):
            # The arguments are wrong, and SciPy says how.
            return _Choice(False, "fallback")
        if cost.work < LEAST_WORK[signature.level]:
            return _Choice(False, "size")
        if (device := usable_device()) is None:
            return _Choice(False, "fallback")
        crossover, origin = crossover_for(device, self._form)
        if crossover.is_passed(*cost):
            return _Choice(True, origin, crossover)
        copied = self._copied_by_scipy(given)
        if (
            copied >= max(_LEAST_COPIED, _LEAST_COPIED_SHARE * cost.entries)
            and (device.has_float64 or not element.is_double)
            and (computes_quickly(device, element) or cost.work <= _WORK_PER_COPIED * copied)
        ):
            return _Choice(True, "layout")
        return _Choice(False, origin, crossover)

    def _cost(self, given: Mapping[str, Any]) -> Cost:
        """SciPy takes most lengths from the operands' shapes."""
        signature = self._form.signature
        lengths = {
            name: int(_SIDES.get(given[name], given[name]))
            for name, kind in signature.arguments
            if kind in _INTEGERS and given.get(name) is not None
        }
        # The output comes last, and so only gives the lengths that no input has.
        for name, extents in signature.shapes.items():
            if given.get(name) is None or name == "ap":
                continue
            shape = np.shape(given[name])
            if len(extents) == 1:
                shape = (math.prod(shape) // abs(int(given.get(f"inc{name}") or 1)),)
            for extent, length in zip(extents, (*shape, 1, 1), strict=False):
                if isinstance(extent, str | Either):
                    lengths.setdefault(name_of(extent, lengths), length)
        return cost_of(signature, lengths, reads_output=bool(given.get("beta", 1)))

    def _copied_by_scipy(self, given: Mapping[str, Any]) -> int:
        if self._form.is_lapack:
            return 0
        signature = self._form.signature
        inputs = [
            given.get(name)
            for name, kind in signature.arguments
            if kind is Kind.MATRIX and name not in signature.outputs
        ]
        return sum(a.size for a in inputs if isinstance(a, np.ndarray) and not a.flags.f_contiguous)

    def _with_scipys_copies(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """What a call changes must not depend on its side. Ours would update an output in any
        layout, but SciPy updates a copy unless it is aligned and in Fortran order."""
        arguments = dict(given)
        for name in self._form.signature.outputs:
            if (output := given.get(name)) is None:
                continue
            array, flag = as_host_array(name, output), f"overwrite_{name}"
            if not (array.flags.f_contiguous and array.flags.aligned):
                arguments |= {name: array, flag: 0} if flag in given else {name: array.copy("F")}
            elif not isinstance(output, np.ndarray):
                # SciPy gives back a numpy array, and heeds the flag only if it was given one.
                arguments |= {name: array, flag: 1} if flag in given else {name: array}
        return arguments
