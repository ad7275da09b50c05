"""What a routine's definition works with: its operands as views, its scalars, and its plan."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clblas.calls import arguments, device_scalars, operands
from clblas.calls.aliasing import Aliasing
from clblas.calls.device_array import DeviceArray
from clblas.calls.host_operands import HostOperands
from clblas.calls.operands import MIXABLE, Mixed, OwnType, as_matrix, matrix_shape
from clblas.calls.results import Result
from clblas.core.elements import FLOAT32, FLOAT64, STORED_BY_DTYPE, Element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError, DeviceError, RecordingError
from clblas.core.scalars import Scalar
from clblas.core.views import Entries, View, dense_strides
from clblas.families.arrays.apply_function import copy_array
from clblas.families.arrays.copy_matrix import copy_matrix, dense_copy
from clblas.runtime.plan import Plan
from clblas.runtime.recorder import active_recorder
from clblas.runtime.workspaces import workspace_of


class Call:
    """A routine's definition calls `begin`, asks for views, plans its work, and returns results."""

    element: Element
    queue: cl.CommandQueue
    plan: Plan
    # Only a call with operands on the host has this.
    host: HostOperands
    # A definition may set this. It gives the results for host operands that the device cannot hold.
    in_tiles: Callable[[Call], Any] | None = None

    def __init__(self, elements: Sequence[Element], *, defers_builds: bool = False) -> None:
        self._elements, self._defers_builds = elements, defers_builds
        self.device_arrays: dict[str, DeviceArray] = {}
        self.host_arrays: dict[str, NDArray[Any]] = {}
        self.device_views: dict[str, View] = {}
        # The arguments whose numbers a kept plan takes afresh at each run, or has in its key.
        self.scalar_names: set[str] = set()
        self._arrays: dict[str, DeviceArray | NDArray[Any]] = {}
        # By an operand's name, what each run must check of its values, if it is on the host.
        self.checks: dict[str, Callable[[NDArray[Any]], None]] = {}

    def begin(self, queue: Any, wait_for: Any, /, **given: Any) -> None:
        """Settle the element and the queue from the operands. Those left out are None."""
        deciding, mixed, self._given = {}, {}, {}
        for name, marked in given.items():
            value = self._given[name] = (
                marked.operand if type(marked) in (OwnType, Mixed) else marked
            )
            if value is None:
                continue
            if isinstance(value, DeviceArray):
                self._arrays[name] = self.device_arrays[name] = value
            else:
                self._arrays[name] = self.host_arrays[name] = operands.as_host_array(name, value)
            if type(marked) is not OwnType:
                deciding[name] = self._arrays[name]
            if type(marked) is Mixed and self.dtype(name) in MIXABLE and len(self._elements) > 1:
                mixed[name] = MIXABLE[self.dtype(name)]
        # Only another array on the device can overrule a mixed one there.
        leader = next((name for name in self.device_arrays if name in deciding.keys() - mixed), "")
        if mixed and leader and self.dtype(leader) in MIXABLE:
            deciding = {name: array for name, array in deciding.items() if name not in mixed}
        # If every operand has its own type, the definition sets the element that scalars take.
        self.element = operands.element_of(deciding, self._elements) if deciding else FLOAT32
        self._own_elements = {
            name: element
            for name, element in mixed.items()
            if name in self.device_arrays or self.element is FLOAT32
        }
        self.wait_for = arguments.events(wait_for)
        self.queue = operands.queue_for(queue, self.device_arrays)
        self.plan = Plan(workspace_of(self.queue), defers_builds=self._defers_builds)
        self.supported(self.element)
        self._aliasing = Aliasing(self.plan)
        self.is_on_host = not self.device_arrays
        if self.host_arrays:
            self.host = HostOperands(self.plan, self.host_arrays, waits=self.is_on_host)

    def finish(self) -> None:
        """Plan the last steps, which put results where the caller expects them."""
        for original, copy in self._aliasing.stand_ins:
            copy_array(self.plan, copy, original)

    def supported(self, element: Element) -> Element:
        if element.real is FLOAT64 and not self.plan.device.has_float64:
            raise DeviceError(
                f"{self.plan.device.name} cannot compute in {element}; "
                "use single precision, or another device (see `clblas devices`)"
            )
        return element

    def has(self, name: str) -> bool:
        return name in self._arrays

    def dtype(self, name: str) -> np.dtype[Any]:
        return self._arrays[name].dtype

    def given(self, name: str) -> Any:
        """An operand as the caller passed it."""
        return self._given[name]

    def own_element(self, name: str, allowed: Sequence[Element]) -> Element:
        """The element of an operand that is marked `OwnType`."""
        self.shape(name)
        dtype = self.dtype(name)
        element = STORED_BY_DTYPE.get(
            dtype.newbyteorder("=") if name in self.host_arrays else dtype
        )
        if element is None or element not in allowed:
            names = ", ".join(map(str, allowed))
            raise ArgumentTypeError(f"{name} is of {dtype}, but must be of one of {names}")
        return self.supported(element)

    def shape(self, name: str) -> tuple[int, ...]:
        if name not in self._arrays:
            raise ArgumentTypeError(f"{name} is None, but must be an array")
        return self._arrays[name].shape

    def scalar(self, name: str, value: Any, default: complex | None = None) -> Scalar:
        return self._scalar(name, default if value is None else value, self.element)

    def real_scalar(self, name: str, value: Any) -> Scalar:
        return self._scalar(name, value, self.element.real)

    def weight(self, beta: Any, output: str, *, must_be_real: bool = False) -> Scalar:
        """beta, the weight of an output's present values: zero if the output was left out."""
        beta = 0 if beta is None else beta
        weight = self.real_scalar("beta", beta) if must_be_real else self.scalar("beta", beta)
        return weight if self.has(output) else self.constant(0)

    def constant(self, value: complex) -> Scalar:
        return Scalar(value, self.element)

    def conjugated(self, scalar: Scalar) -> Scalar:
        if scalar.held:
            return scalar._replace(held=dense_copy(self.plan, scalar.held.conjugated()))
        return scalar._replace(is_conjugated=not scalar.is_conjugated)

    def array(self, name: str, element: Element | None = None) -> View:
        """An input in its own shape. One on the host is cast to `element`."""
        element = element or self._own_elements.get(name, self.element)
        if name in self.host_arrays:
            return self.host.whole(name, element)
        if name not in self.device_views:
            if name not in self.device_arrays:
                self.shape(name)
            array = self.device_arrays[name]
            self.device_views[name] = operands.device_view(self.plan, name, array, element)
        return self.device_views[name]

    def convert_lists(self, name: str, element: Element) -> None:
        """An operand of Python's numbers becomes `element` by numpy's rules for assignment."""
        if name in self.host_arrays and isinstance(
            given := self._given[name], list | tuple | range | int
        ):
            self.host.replace(name, array := operands.exactly_as(name, given, element.dtype))
            self._arrays[name] = self.host_arrays[name] = array

    def matrix(self, name: str) -> View:
        return as_matrix(name, self.array(name))

    def vector(self, name: str, entries: Entries) -> View:
        """Some entries of an input, counted in Fortran order, and apart from the outputs."""
        if name in self.host_arrays:
            element = self._own_elements.get(name, self.element)
            return self.apart(self.host.vector(name, element, entries))
        return self.apart(self._aliasing.flattened(self.array(name)).at(entries))

    def apart(self, view: View) -> View:
        """An input as it is before the call writes anything. Ask for the outputs first."""
        return self._aliasing.apart(view)

    def is_written(self, view: View, *, unless_in_place: bool = False) -> bool:
        return self._aliasing.is_written(view, unless_in_place=unless_in_place)

    def new(self, shape: tuple[int, ...], order: str = "F", element: Element | None = None) -> View:
        """A new array, which must be returned, with nothing in it yet."""
        element = element or self.element
        if self.is_on_host:
            return self.host.new(shape, order, element)
        first = next(iter(self.device_arrays.values())).storage
        is_virtual = first.allocator is not None and first.is_virtual
        memory = self.plan.counter() if 0 in shape else self.plan.attach(None, None, 0, is_virtual)
        return View(memory, element, 0, shape, dense_strides(shape, order))

    def zeros(self, shape: tuple[int, ...]) -> View:
        view = self.new(shape)
        copy_matrix(self.plan, view, view, self.constant(0))
        return view

    def output(self, name: str, overwrite: Any, *, keep: bool = True, order: str = "F") -> Result:
        """Where the operand `name` is updated: in itself, or else in a new array of `order`.

        `keep` says whether its present values matter.
        """
        if self.is_in_place(name, overwrite):
            result = self._in_place(name, self.element, keep, order)
        else:
            result = Result(self._new_like(name, keep, order))
        self._aliasing.writes(name, result.view)
        return result

    def output_matrix(
        self, name: str, shape: tuple[int, ...], overwrite: Any, *, keep: bool = True
    ) -> tuple[View, Result]:
        """An output as a matrix. One that was left out is made, of zeros if `keep`."""
        if not self.has(name):
            view = self.zeros(shape) if keep else self.new(shape)
            return view, Result(view)
        if matrix_shape(name, self.shape(name)) != shape:
            raise ArgumentValueError(f"{name} has shape {self.shape(name)}, but must be {shape}")
        result = self.output(name, overwrite, keep=keep)
        return as_matrix(name, result.view), result

    def output_vector(
        self, name: str, entries: Entries, overwrite: Any, *, keep: bool, may_repeat: bool
    ) -> tuple[View, Result]:
        """Some entries of an output. `may_repeat` lets them be exactly those of another."""
        in_place, host_view = self.is_in_place(name, overwrite), None
        if in_place and name in self.host_arrays:
            reads = keep and self.is_on_host
            host_view = self.host.vector(
                name, self.element, entries, reads=reads, writes=True, may_repeat=may_repeat
            )
        if host_view and self.is_on_host:
            view, result = host_view, Result(host_view, name)
        else:
            keep = keep or entries.length < math.prod(self.shape(name))
            is_own = in_place and not host_view
            result = (
                Result(self.array(name), name) if is_own else Result(self._new_like(name, keep))
            )
            view = self._aliasing.flattened(result.view, name).at(entries)
            if host_view:
                self._aliasing.stand_ins.append((host_view, view))
        return self._aliasing.writes(name, view, may_repeat=may_repeat), result

    def output_array(
        self, name: str, shape: tuple[int, ...], element: Element | None = None, order: str = "C"
    ) -> Result:
        """An output by numpy's rules: a new array of `order`, or exactly the one given."""
        element = element or self.element
        if not self.has(name):
            return Result(self.new(shape, order, element))
        if self.shape(name) != shape:
            raise ArgumentValueError(f"{name} has shape {self.shape(name)}, but must be {shape}")
        operands.check_output(name, self._given[name], self._arrays[name], element)
        result = self._in_place(name, element, False, order)
        self._aliasing.writes(name, result.view)
        return result

    def is_in_place(self, name: str, overwrite: Any) -> bool:
        self.shape(name)
        is_wanted = bool(arguments.integer(f"overwrite_{name}", overwrite, 0))
        if (array := self.host_arrays.get(name)) is None:
            return is_wanted
        # As in SciPy, a list, a number or an array that has to be cast is never written to.
        is_memory = not isinstance(self._given[name], list | tuple | complex | float | np.generic)
        return (
            is_wanted and is_memory and array.dtype == self.element.dtype and array.flags.writeable
        )

    def _in_place(self, name: str, element: Element, keep: bool, order: str) -> Result:
        if name in self.device_arrays:
            return Result(self.array(name, element), name)
        if self.is_on_host:
            return Result(self.host.whole(name, element, reads=keep, writes=True), name)
        # The caller gets a device array, and its own array is written too.
        array = self.host_arrays[name]
        order = "C" if array.ndim == 2 and not array.flags.f_contiguous else order
        view = self._new_like(name, keep, order, element)
        own = self.host.whole(name, element, reads=False, writes=True)
        self._aliasing.stand_ins.append((own, view))
        return Result(view)

    def _new_like(
        self, name: str, keep: bool, order: str = "F", element: Element | None = None
    ) -> View:
        if keep and self.is_on_host:
            return self.host.new(self.shape(name), order, self.element, copy_of=name)
        view = self.new(self.shape(name), order, element)
        if keep:
            copy_array(self.plan, self.array(name), view)
        return view

    def _scalar(self, name: str, value: Any, element: Element) -> Scalar:
        """`element` is the call's, or its real part."""
        self.scalar_names.add(name)
        if isinstance(value, DeviceArray):
            stored = device_scalars.readable_element(self.plan, value, element)
            if stored and not self.is_on_host:
                others = [array for other, array in self.device_arrays.items() if other != name]
                self.device_arrays[name] = value
                view = self.array(name, stored)
                return device_scalars.held(self.plan, value, view, self.element, others)
            if active_recorder.get():
                raise RecordingError(
                    f"{name} would have to be fetched, which a recording cannot do; pass a real "
                    "0-d array of the operands' context, with operands that are on the device"
                )
        return Scalar(arguments.number(name, value, element), self.element, name)
