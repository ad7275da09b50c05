"""What the element-wise routines share: operands of any dtype, numbers, promotion and `out`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ParamSpec

import numpy as np

from clblas.calls.call import Call
from clblas.calls.forms import Definition, DeviceRoutine
from clblas.calls.keys import FLAG_TYPES, NUMBER_TYPES, describe_number_by_type
from clblas.calls.operands import OwnType
from clblas.calls.results import Result
from clblas.core.elements import (
    STORED,
    STORED_BY_DTYPE,
    Element,
    Kind,
    common_element,
)
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.layouts import Layout
from clblas.core.promotion import casts_within_kind
from clblas.core.scalars import Literal
from clblas.core.views import View, broadcast_shapes
from clblas.families.arrays.apply_function import Input, apply_formula, contiguous_copy
from clblas.routines.arrays.resolution import Typed, computable, resolved

P = ParamSpec("P")


class BroadcastingRoutine(DeviceRoutine[P]):
    """Every number that it is given is an operand, whose value no plan depends on."""

    _flags = FLAG_TYPES - NUMBER_TYPES
    _describe = staticmethod(describe_number_by_type)


def broadcasting(definition: Definition[P], name: str, module: str) -> DeviceRoutine[P]:
    return BroadcastingRoutine(definition, name, STORED, module)


class Operands:
    """The inputs of a call, each of which is an array or a number."""

    def __init__(self, call: Call, queue: Any, wait_for: Any, out: Any, /, **inputs: Any) -> None:
        self._call, self.names = call, list(inputs)
        self.numbers = {name: each for name, each in inputs.items() if type(each) in NUMBER_TYPES}
        arrays = {name: each for name, each in inputs.items() if name not in self.numbers}
        if out is None and not arrays:
            # A call needs an array to have a result. It is still promoted as a number.
            arrays = {self.names[0]: inputs[self.names[0]]}
        marked = {name: OwnType(each) for name, each in arrays.items()}
        call.begin(queue, wait_for, **marked, out=OwnType(out))
        call.scalar_names.update(self.numbers)

    def typed(self, name: str) -> Typed:
        if name in self.numbers:
            return Typed.of_number(self.numbers[name])
        return Typed(stored_element(self._call, name))

    def apply(self, function: str) -> Result:
        """The function of the inputs, in its own dtype or in that of `out`."""
        formula, element, saturating = resolved(
            function, [*map(self.typed, self.names)], self._call.plan.device.has_float64
        )
        call = self._call
        shapes = {name: call.shape(name) for name in self.names if call.has(name)}
        if (shape := broadcast_shapes(*shapes.values())) is None:
            listed = " and ".join(f"{name} has shape {shape}" for name, shape in shapes.items())
            raise ArgumentValueError(f"{listed}, which do not broadcast")
        if call.has("out"):
            stored = stored_element(call, "out")
            if not casts_within_kind(element, stored):
                raise unfit_output(element, stored)
            element = stored
            shape = call.shape("out") if broadcasts_to(shape, call.shape("out")) else shape
        inputs = [
            self.input(name, formula.operands[place], saturates=place in saturating)
            for place, name in enumerate(self.names)
        ]
        result = call.output_array("out", shape, element, order_of(inputs))
        apply_formula(call.plan, formula, apart(call, inputs, shape), result.view)
        return result

    def input(self, name: str, element: Element, *, saturates: bool = False) -> View | Literal:
        """A number becomes an entry of `element`."""
        if self._call.has(name) or name not in self.numbers:
            own = computable(self.typed(name).element, self._call.plan.device.has_float64)
            if name in self.numbers:
                # The cast of the array that it has become would wrap a large integer round.
                own = element if element.kind in (Kind.REAL, Kind.COMPLEX) else own
                Literal(own, name).packed(self.numbers[name])
            return self._call.array(name, own)
        return literal(name, element, saturates)


def unfit_output(element: Element, stored: Element) -> ArgumentTypeError:
    return ArgumentTypeError(
        f"the result is {element}, which cannot be written to an array of {stored}; "
        "make a new array, and convert it with astype"
    )


def literal(name: str, element: Element, saturates: bool) -> Literal:
    if saturates and element.dtype.kind in "iu":
        limits = np.iinfo(element.dtype)
        return Literal(element, name, (limits.min, limits.max))
    return Literal(element, name)


def stored_element(call: Call, name: str) -> Element:
    """An array's own element, or for one on the host that has none, the nearest."""
    if (array := call.host_arrays.get(name)) is None:
        return call.own_element(name, STORED)
    return STORED_BY_DTYPE.get(array.dtype.newbyteorder("=")) or common_element([array.dtype])


def broadcasts_to(shape: tuple[int, ...], target: tuple[int, ...]) -> bool:
    pairs = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all(own in (1, wanted) for own, wanted in pairs)


def broadcast(name: str, view: View, shape: tuple[int, ...]) -> View:
    if not broadcasts_to(view.shape, shape):
        raise ArgumentValueError(f"{name} has shape {view.shape}, but must broadcast to {shape}")
    return view.expanded(shape)


def order_of(inputs: Sequence[Input | Layout]) -> str:
    """A new result is in Fortran order if the inputs that have an order all run by columns."""
    by_columns = [
        each.strides[0] == 1 and each.strides[-1] > 1
        for each in inputs
        if isinstance(each, View | Layout) and sum(length > 1 for length in each.shape) > 1
    ]
    return "F" if by_columns and all(by_columns) else "C"


def apart(call: Call, inputs: Sequence[Input], shape: tuple[int, ...]) -> list[Input]:
    """The inputs, with a copy of each that the output overlaps other than entry for entry."""
    return [
        contiguous_copy(call.plan, each)
        if isinstance(each, View) and _is_overwritten(call, each, shape)
        else each
        for each in inputs
    ]


def _is_overwritten(call: Call, view: View, shape: tuple[int, ...]) -> bool:
    return call.is_written(view, unless_in_place=view.shape == shape)
