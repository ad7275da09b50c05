"""One call of a routine: its operands as views, its plan, and its results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from pyopencl.array import Array

from clblas.calls import arguments, operands, results
from clblas.calls.results import Result
from clblas.core.elements import BOOLEAN, Element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError, DeviceError
from clblas.core.overlap import overlap, overlaps_itself, same_elements
from clblas.core.scalars import Scalar
from clblas.core.views import Memory, View, dense_strides, merge_axes, with_fewest_axes
from clblas.families.arrays.copy_matrix import copy_matrix, dense_copy
from clblas.runtime.plan import Plan
from clblas.runtime.workspaces import workspace_of


class Call:
    """A routine's definition calls `begin`, asks for views, plans its work, and returns results."""

    element: Element
    plan: Plan

    def __init__(self, elements: Sequence[Element]) -> None:
        self._elements = elements
        self._views: dict[str, View] = {}
        self._written: dict[str, View] = {}
        self._new_views: list[View] = []
        self._copies_back: list[tuple[str, View, View]] = []

    def begin(self, queue: Any, wait_for: Any, /, **given: Any) -> None:
        """Settle the element and the queue from the operands. Those left out are None."""
        self._given = {name: value for name, value in given.items() if value is not None}
        self._arrays = {name: operands.as_array(name, value) for name, value in self._given.items()}
        self.device_arrays = {
            name: array for name, array in self._arrays.items() if isinstance(array, Array)
        }
        # An `out` is checked against the result's dtype, and a mask need not be of numbers.
        deciding = {
            name: array
            for name, array in self._arrays.items()
            if name != "out"
            and (name != "mask" or (isinstance(array, Array) and array.dtype != np.bool_))
        }
        self.element = operands.element_of(deciding, self._elements)
        self._wait_for = arguments.events(wait_for)
        self._queue = operands.queue_for(queue, self.device_arrays)
        self._allocator = next((array.allocator for array in self.device_arrays.values()), None)
        self.plan = Plan(workspace_of(self._queue))
        self.supported(self.element)

    def supported(self, element: Element) -> Element:
        if element.is_double and not self.plan.device.has_float64:
            raise DeviceError(
                f"{self.plan.device.name} cannot compute in {element}; "
                "use single precision, or another device (see `clblas devices`)"
            )
        return element

    def dtype(self, name: str) -> np.dtype[Any]:
        return self._arrays[name].dtype

    def has(self, name: str) -> bool:
        return name in self._arrays

    def shape(self, name: str) -> tuple[int, ...]:
        if name not in self._arrays:
            raise ArgumentTypeError(f"{name} is None, but must be an array")
        return tuple(map(int, self._arrays[name].shape))

    def scalar(self, name: str, value: Any, default: complex | None = None) -> Scalar:
        return self._scalar(name, default if value is None else value, self.element)

    def real_scalar(self, name: str, value: Any) -> Scalar:
        return self._scalar(name, value, self.element.real)._replace(element=self.element)

    def weight(self, beta: Any, output: str, *, must_be_real: bool = False) -> Scalar:
        """beta, the weight of an output's present values: zero if the output was left out."""
        beta = 0 if beta is None else beta
        weight = self.real_scalar("beta", beta) if must_be_real else self.scalar("beta", beta)
        return weight if self.has(output) else self.constant(0)

    def constant(self, value: complex) -> Scalar:
        return Scalar(value, self.element)

    def array(self, name: str, order: str | None = None, element: Element | None = None) -> View:
        """An operand in its own shape. `order` is for the copy of one that is on the host."""
        self.shape(name)
        if name not in self._views:
            array, element = self._arrays[name], element or self.element
            self._views[name] = (
                operands.device_view(self.plan, name, array, element)
                if isinstance(array, Array)
                else operands.uploaded_view(self.plan, array, element, order)
            )
        return self._views[name]

    def matrix(self, name: str) -> View:
        return as_matrix(name, self.array(name))

    def new(self, shape: tuple[int, ...], order: str = "F", element: Element | None = None) -> View:
        """A new array to return, with nothing in it yet."""
        strides = dense_strides(shape, order)
        view = View(self.plan.attach(None), element or self.element, 0, shape, strides)
        self.plan.values[view.memory.slot] = results.allocate(
            self.plan.workspace, view, self._allocator
        )
        self._new_views.append(view)
        return view

    def output(self, name: str, overwrite: Any, *, keep: bool = True, order: str = "F") -> Result:
        """Where the operand `name` is updated: in itself, or else in a new array of `order`.

        `keep` says whether its present values matter.
        """
        shape, array = self.shape(name), self._arrays[name]
        in_place = bool(arguments.integer(f"overwrite_{name}", overwrite, 0))
        if in_place and isinstance(array, Array):
            return Result(self.array(name), name)
        if isinstance(array, Array):
            view = self.new(shape, order)
            if keep:
                self.copy(name, self.array(name), view)
            return Result(view)
        # As in SciPy, a list, or an array that had to be cast, is never written to.
        is_own = isinstance(self._given[name], np.ndarray) and array.dtype == self.element.dtype
        in_place = in_place and is_own and array.flags.writeable
        if in_place:
            _check_host_strides(name, array)
        if in_place and array.ndim == 2 and not array.flags.f_contiguous:
            order = "C"
        view = self.array(name, order) if keep else self.new(shape, order)
        return Result(view, name if in_place else None)

    def output_matrix(
        self, name: str, shape: tuple[int, ...], overwrite: Any, *, keep: bool = True
    ) -> tuple[View, Result]:
        """An output as a matrix. One that was left out is made, of zeros if `keep`."""
        if self.has(name):
            if matrix_shape(name, self.shape(name)) != shape:
                raise ArgumentValueError(
                    f"{name} has shape {self.shape(name)}, but must be {shape}"
                )
            result = self.output(name, overwrite, keep=keep)
        else:
            result = Result(self.zeros(shape) if keep else self.new(shape))
        return self.writes(name, as_matrix(name, result.view)), result

    def output_array(
        self, name: str, shape: tuple[int, ...], element: Element | None = None, order: str = "C"
    ) -> Result:
        """An output by numpy's rules: a new array of `order`, or exactly the one given."""
        element = element or self.element
        if not self.has(name):
            return Result(self.new(shape, order, element))
        array = self._arrays[name]
        if self.shape(name) != shape:
            raise ArgumentValueError(f"{name} has shape {self.shape(name)}, but must be {shape}")
        if not isinstance(self._given[name], np.ndarray | Array) or array.dtype != element.dtype:
            given = arguments.describe(self._given[name])
            raise ArgumentTypeError(f"{name} is {given}, but must be an array of {element}")
        if isinstance(array, Array):
            self._views[name] = operands.device_view(self.plan, name, array, element)
            return Result(self.writes(name, self._views[name]), name)
        if not array.flags.writeable:
            raise ArgumentValueError(f"{name} is read-only, but the result must be written to it")
        _check_host_strides(name, array)
        return Result(self.new(shape, order, element), name)

    def zeros(self, shape: tuple[int, ...]) -> View:
        view = self.new(shape)
        copy_matrix(self.plan, view, view, self.constant(0))
        return view

    def copy(self, name: str, source: View, target: View) -> None:
        """Copy between two arrays of one shape, which stand for the operand `name`."""
        source, target = with_fewest_axes(source, target)
        if len(target.shape) > 3:
            raise ArgumentValueError(f"{name} has more than three strided axes; flatten it first")
        copy_matrix(self.plan, source, target)

    def flattened(self, name: str, view: View, *, is_output: bool = False) -> View:
        """An array as one vector in Fortran order, which is how SciPy reads it."""
        shape, (strides,) = merge_axes(view.shape[::-1], [view.strides[::-1]])
        if len(shape) <= 1 or view.size == 0:
            return view._replace(shape=(view.size,), strides=strides[:1] or (1,))
        flat = self.plan.scratch(view.element, (view.size,))
        shaped = flat._replace(shape=view.shape, strides=dense_strides(view.shape, "F"))
        self.copy(name, view, shaped)
        if is_output:
            self._copies_back.append((name, shaped, self.writes(name, view)))
        return flat

    def writes(self, name: str, view: View, *, may_repeat: bool = False) -> View:
        """Declare the elements that the call writes, so that `apart` can keep inputs from them.

        With `may_repeat` they may be exactly those of another output.
        """
        if overlaps_itself(view):
            raise _overlaps_itself(name, self._arrays[name].strides)
        for other, written in self._written.items():
            is_repeat = may_repeat and same_elements(view, written)
            if other != name and overlap(view, written) and not is_repeat:
                raise ArgumentValueError(
                    f"{other} and {name} share memory, but both are written; pass a copy of one"
                )
        self._written[name] = view
        return view

    def is_written(self, view: View, *, unless_in_place: bool = False) -> bool:
        return any(
            overlap(view, written) and not (unless_in_place and same_elements(view, written))
            for written in self._written.values()
        )

    def apart(self, view: View) -> View:
        """An input as it is before the call writes anything: a copy, if an output overlaps it."""
        if not self.is_written(view):
            return view
        if len(view.shape) <= 3:
            return dense_copy(self.plan, view._replace(flags=0))._replace(flags=view.flags)
        copy = self.plan.scratch(view.element, view.shape)
        self.copy("an input that an output overlaps", view, copy)
        return copy

    def finish(self, outcome: Result | tuple[Result, ...]) -> Any:
        """Run the plan, and turn results into what the caller gets."""
        wanted = (outcome,) if isinstance(outcome, Result) else outcome
        for copy_back in self._copies_back:
            self.copy(*copy_back)
        arrays = self.device_arrays
        awaited = [*self._wait_for, *(event for array in arrays.values() for event in array.events)]
        event = self.plan.submit(self.plan.values.copy(), awaited)
        # Out of order, whoever writes an input next must wait until it has been read.
        marked = [result.argument for result in wanted] if self.plan.workspace.in_order else arrays
        results.record_event((arrays[name] for name in marked if name in arrays), awaited, event)
        returned = [self._deliver(result, event) for result in wanted]
        return returned[0] if isinstance(outcome, Result) else tuple(returned)

    def operand_memory(self) -> dict[str, Memory]:
        return {name: view.memory for name, view in self._views.items()}

    def new_views(self) -> list[View]:
        return self._new_views

    def _deliver(self, result: Result, event: Any) -> Any:
        view, name = result.view, result.argument
        if name in self.device_arrays:
            return self.device_arrays[name]
        buffer = self.plan.values[view.memory.slot]
        if name is not None or not self.device_arrays:
            values = results.host_array(self._queue, view, buffer, event)
            if name is not None:
                results.write_back(self._arrays[name], values, result.changed)  # type: ignore[arg-type]
            if not self.device_arrays:
                return self._given[name] if name else values if view.shape else values.item()
        blank = results.blank_array(self.plan.workspace, view)
        return results.filled(blank, self._queue, buffer, self._allocator, event)

    def _scalar(self, name: str, value: Any, element: Element) -> Scalar:
        return Scalar(arguments.number(name, value, element), element, name)


def matrix_shape(name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    """As in SciPy, a vector counts as one column, and a scalar as one entry."""
    if any(length != 1 for length in shape[2:]):
        raise ArgumentValueError(f"{name} has shape {shape}, but must be a matrix")
    return (*shape, 1, 1)[:2]


def as_matrix(name: str, view: View) -> View:
    return view._replace(shape=matrix_shape(name, view.shape), strides=(*view.strides, 0, 0)[:2])


def _check_host_strides(name: str, array: np.ndarray) -> None:
    strides = tuple(stride // array.itemsize for stride in array.strides)
    outline = View(Memory(0, name), BOOLEAN, 0, array.shape, strides)
    if overlaps_itself(outline):
        raise _overlaps_itself(name, array.strides)


def _overlaps_itself(name: str, strides: Sequence[int]) -> ArgumentValueError:
    return ArgumentValueError(
        f"{name} is written to, but with strides {tuple(strides)} it overlaps itself; "
        "give each element its own memory"
    )
