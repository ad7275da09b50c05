"""`clblas.Array`: a layout and a storage, with numpy's rules."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from clblas.array import creation, indices, numpy_protocols, transfers
from clblas.array.flags import Flags
from clblas.array.functions import (
    conversion,
    joining,
    making,
    maths,
    products,
    searching,
    selecting,
    sorting,
    totals,
    ufuncs,
    views,
)
from clblas.array.graph import Deferred
from clblas.array.operators import WithOperators
from clblas.calls.arguments import Events, Queue, checked_order, element_for, integer
from clblas.calls.deferral import active_fusion, before_writing
from clblas.calls.device_array import DeviceArray
from clblas.calls.operands import queue_for
from clblas.core import dlpack, indexing
from clblas.core.elements import STORED
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.indexing import Lengths
from clblas.core.layouts import Layout
from clblas.routines.arrays import assignment, elementwise
from clblas.runtime.driver_errors import FAILURES, errors_of, explained
from clblas.runtime.recorder import active_recorder, refuse_in_recording
from clblas.runtime.storage import COMPLETE, flush, own_handle
from clblas.runtime.workspaces import workspace_of


class Array(WithOperators):
    """An array on a device. Make one with `asarray`, `empty` or `zeros`.

    Its operators, indexing, assignment and copies follow numpy's rules for any layout and dtype.
    Only what brings values to the host waits for the device.
    """

    __module__ = "clblas"
    __slots__ = ()
    __array_ufunc__ = numpy_protocols.array_ufunc
    __array_function__ = numpy_protocols.array_function
    __array_namespace__ = numpy_protocols.array_namespace

    # numpy's methods take the arguments of its functions.
    sum, prod, max, min = totals.sum, totals.prod, totals.max, totals.min
    mean, var, std = totals.mean, totals.var, totals.std
    cumsum, cumprod = totals.cumsum, totals.cumprod
    argmax, argmin, nonzero = searching.argmax, searching.argmin, maths.nonzero
    searchsorted, argsort, argpartition = (
        searching.searchsorted,
        sorting.argsort,
        sorting.argpartition,
    )
    take, put, repeat = selecting.take, selecting.put, joining.repeat
    clip, round, dot, trace = maths.clip, maths.round, products.dot, products.trace
    swapaxes, diagonal = views.swapaxes, views.diagonal
    mT = property(views.matrix_transpose)  # noqa: N815

    @property
    def device(self) -> cl.CommandQueue:
        """Its queue, which is what the array API standard calls a device."""
        return self.queue

    def to_device(self, device: cl.CommandQueue, /, *, stream: None = None) -> Array:
        """The array on another queue. Between contexts, it is copied through the host."""
        if stream is not None:
            raise ArgumentValueError("to_device: stream must be None, since a device is a queue")
        return conversion.asarray(self, device=device)  # type: ignore[no-any-return]

    @property
    def itemsize(self) -> int:
        return self.layout.element.size

    @property
    def nbytes(self) -> int:
        return self.layout.nbytes

    @property
    def strides(self) -> Lengths:
        """In bytes, as is `offset`."""
        return tuple([stride * self.itemsize for stride in self.layout.strides])

    @property
    def offset(self) -> int:
        return self.layout.offset * self.itemsize

    @property
    def flags(self) -> Flags:
        return Flags(self)

    @property
    def flat(self) -> Array:
        """The entries in C order, whatever the strides, to read and to assign by an index."""
        return _Flat(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        self.flat[:] = values

    def __len__(self) -> int:
        if not self.layout.shape:
            raise ArgumentTypeError("an array of no axes has no length")
        return self.layout.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __getitem__(self, index: Any) -> Any:
        entries = index if isinstance(index, tuple) else (index,)
        if (layout := indexing.indexed(self.layout, entries)) is None:
            return self._selected(entries)
        view = Array(layout, self.storage, self.queue, self._is_writeable)
        if layout.shape or Ellipsis in entries:
            return view
        return _Entry.of(elementwise.astype(view, view.dtype))

    def __setitem__(self, index: Any, value: Any) -> None:
        entries = index if isinstance(index, tuple) else (index,)
        if (layout := indexing.indexed(self.layout, entries)) is not None:
            self._view(layout).fill(value)
        else:
            indices.scatter(self, entries, value)

    def fill(self, value: Any, queue: Queue = None, wait_for: Events = None) -> Array:
        if type(value) in (list, tuple):
            value = conversion.on_host_or_device(value)
        fusion = active_fusion.get() if queue is None and wait_for is None else None
        if not (fusion and fusion.store(value, self)):
            assignment.assign(value, self, queue, wait_for)
        return self

    @property
    def T(self) -> Array:  # noqa: N802
        element, shape, strides, offset = self.layout
        return self._view(Layout(element, shape[::-1], strides[::-1], offset))

    def transpose(self, axes: Any = None, *more: int) -> Array:
        if axes is None:
            return self.T
        given = indexing.integers("axes", (axes, *more) if more else axes)
        return self._view(indexing.permuted(self.layout, given))

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Array:
        """A view if the strides allow one, and otherwise a copy."""
        wanted = indexing.integers("shape", shape[0] if len(shape) == 1 else shape)
        element, own, strides, offset = self.layout
        order = self._order_for(order)
        wanted, steps = indexing.reshaped(own, strides, wanted, order)
        if steps is not None and not copy:
            return self._view(Layout(element, wanted, steps, offset))
        if copy is False:
            raise ArgumentValueError(f"strides {self.strides} allow no view of shape {wanted}")
        return self.copy(order=order).reshape(wanted, order=order)

    def ravel(self, order: str = "C") -> Array:
        """A view if the array is contiguous in that order, and otherwise a copy."""
        if order == "K":
            strides = self.layout.strides
            return self.transpose(sorted(range(self.ndim), key=lambda k: -abs(strides[k]))).ravel()
        order = self._order_for(order)
        return self.reshape(-1, order=order, copy=not self.layout.is_dense(order))

    def squeeze(self, axis: Any = None) -> Any:
        """A view without the axes of length 1, or without those of them that `axis` names."""
        return views.squeeze(self, axis)

    def flatten(self, order: str = "C") -> Array:
        return self.ravel("K").copy() if order == "K" else self.reshape(-1, order=order, copy=True)

    def sort(self, axis: int = -1, kind: str | None = None, *, stable: bool | None = None) -> None:
        """Sort in place."""
        self.fill(sorting.sort(self, integer("axis", axis), kind))

    def conj(self) -> Any:
        return ufuncs.conjugate(self) if self.dtype.kind == "c" else self

    conjugate = conj

    def any(
        self,
        axis: Any = None,
        out: Any = None,
        keepdims: bool = False,
        *,
        where: Any = True,
        queue: Queue = None,
        wait_for: Events = None,
    ) -> Any:
        """Whether an entry is other than zero."""
        return totals.any(self._placed(queue, wait_for), axis, out, keepdims, where=where)

    def all(
        self,
        axis: Any = None,
        out: Any = None,
        keepdims: bool = False,
        *,
        where: Any = True,
        queue: Queue = None,
        wait_for: Events = None,
    ) -> Any:
        """Whether no entry is zero."""
        return totals.all(self._placed(queue, wait_for), axis, out, keepdims, where=where)

    def view(self, dtype: Any = None) -> Array:
        """The bytes as `dtype`. Another size changes the last axis, or else Fortran's first."""
        element = self.layout.element if dtype is None else element_for(dtype, STORED)
        return self._view(indexing.reinterpreted(self.layout, element))

    def copy(self, queue: Queue | str = None, *, order: str = "C") -> Array:
        """A contiguous copy. As in numpy, it is in C order unless `order` says otherwise."""
        return self.astype(self.dtype, queue, order=order)  # type: ignore[no-any-return]

    def __copy__(self) -> Array:
        return self.copy(order="K")

    def __deepcopy__(self, memo: dict[int, Any]) -> Array:
        return self.copy(order="K")

    def __reduce__(self) -> tuple[Any, ...]:
        return creation.asarray, (self.get(),)

    def astype(
        self,
        dtype: DTypeLike,
        queue: Queue | str = None,
        *,
        order: str | None = None,
        casting: Any = "unsafe",
        copy: bool = True,
    ) -> Any:
        """A copy of another dtype, as from `clblas.elementwise.astype`."""
        if isinstance(queue, str):
            # numpy has the order in the place where pyopencl has the queue.
            queue, order = None, queue
        if dtype is float or dtype is complex:
            dtype = conversion.element_on(self.queue, dtype).dtype
        if casting != "unsafe" and not np.can_cast(self.dtype, dtype, casting):
            raise ArgumentTypeError(
                f"astype: {casting!r} forbids {self.dtype} to become {np.dtype(dtype)}"
            )
        order = None if order in ("K", "A") else order
        if not copy and queue is None:
            return conversion.asarray(self, element_for(dtype, STORED).dtype, order)
        if order is not None or queue is not None:
            return elementwise.astype(self, dtype, order=order, queue=queue)
        # What is put off becomes a scalar if it has no axes, which the copy of an array must not.
        if (fusion := active_fusion.get()) and (self.shape or type(self) is not Array):
            return fusion.converted(self, element_for(dtype, STORED))
        # Keywords make a call's key longer to build.
        return elementwise.astype(self, dtype)

    @property
    def real(self) -> Array:
        return self._part(0) if self.layout.element.is_complex else self

    @real.setter
    def real(self, value: Any) -> None:
        self.real.fill(value)

    @property
    def imag(self) -> Array:
        if self.layout.element.is_complex:
            return self._part(1)
        zeros = creation.zeros(self.shape, self.dtype, queue=self.queue)
        zeros.flags.writeable = False
        return zeros

    @imag.setter
    def imag(self, value: Any) -> None:
        if not self.layout.element.is_complex:
            raise ArgumentTypeError(f"an array of {self.dtype} has no imaginary part to set")
        self._part(1).fill(value)

    def get(self, queue: Queue = None, ary: NDArray[Any] | None = None) -> NDArray[Any]:
        """The values in a new numpy array, or in `ary`."""
        refuse_in_recording("fetching an array")
        try:
            return transfers.fetched(self, queue_for(queue, {"the array": self}), ary)
        except FAILURES as error:
            raise explained("get", error) from None

    def to_numpy(self) -> NDArray[Any]:
        """`get`, by the name that matplotlib looks for."""
        return self.get()

    def set(self, ary: Any, queue: Queue = None) -> None:
        """Take the values of a host array, as `self[...] = ary` does, and wait for that."""
        refuse_in_recording("setting an array from the host")
        before_writing(self.storage)
        with errors_of("set"):
            if self._is_writeable and transfers.can_send(ary, self):
                transfers.send(ary, self, queue_for(queue, {"the array": self}))
                return
        self.fill(ary, queue).finish()

    def item(self, *index: Any) -> Any:
        if index:
            return self.get().item(*index)
        if self.size != 1:
            raise ArgumentValueError(
                f"an array of shape {self.shape} is not one number or truth value; index or "
                "reduce it first"
            )
        return self.get().item()

    def tolist(self) -> Any:
        return self.get().tolist()

    def tobytes(self, order: Any = "C") -> bytes:
        return self.get().tobytes(order)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self.item(), ndigits)

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise ArgumentTypeError(
                f"an array of {self.dtype} and shape {self.shape} is no integer"
            )
        return operator.index(self.item())

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else str(self)

    def __str__(self) -> str:
        return repr(self) if active_recorder.get() else str(self.get())

    def __repr__(self) -> str:
        values = f"shape={self.shape}"
        if self.size and not active_recorder.get():
            values = np.array2string(self.get(), separator=", ", prefix="clblas.Array(")
        return f"clblas.Array({values}, dtype={self.dtype})"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ArgumentValueError("an array on a device reaches numpy only as a copy")
        return np.asarray(self.get(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.OPENCL, 0

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A copy on the host."""
        if copy is False or (dl_device and dl_device[0] != dlpack.CPU):
            raise BufferError("a clblas.Array is exported only as a copy on the CPU")
        return dlpack.exported_copy(self.get(), max_version)

    @property
    def base_data(self) -> Any:
        """The buffer, for a kernel of your own. clblas then never reuses it for another array."""
        before_writing(self.storage)
        self.storage.pool = None
        return own_handle(self.storage.buffer)

    @property
    def data(self) -> Any:
        """`base_data`, for an array that starts where its buffer does."""
        if self.offset and self.size:
            raise ArgumentValueError(
                f"the array starts {self.offset} bytes into its buffer; use base_data and offset"
            )
        return self.base_data

    @property
    def events(self) -> list[cl.Event]:
        """What another queue must wait for before it uses the array."""
        events = self.storage.shared_events()
        for event in events:
            flush(event)
        return events

    def add_event(self, event: cl.Event) -> None:
        """Have the array's next users wait for this too."""
        events = self.storage.shared_events()
        events[:] = (*(e for e in events if e.command_execution_status != COMPLETE), event)

    def finish(self) -> None:
        """Wait until the calls that write to the array have run."""
        with errors_of("finish"):
            if events := self.storage.pending_events():
                cl.wait_for_events(events)
            # The flag is read at the end of the queue, which may be waiting for this very thread.
            if not (timeline := workspace_of(self.queue).timeline).is_held_up:
                timeline.faults.check()

    def to_pyopencl(self) -> Any:
        """A `pyopencl.array.Array` with the same memory and events."""
        from pyopencl.array import Array as Plain

        refuse_in_recording("to_pyopencl")
        if not (self.layout.is_dense("C") and self._is_writeable):
            raise ArgumentValueError(
                "to_pyopencl: pyopencl's functions take every array to be writeable and contiguous "
                'in C order, which this one is not; use x.copy(order="C").to_pyopencl()'
            )
        place = {"data": self.base_data, "offset": self.offset} if self.size else {}
        self.storage.is_pyopencls = True
        allocator: Any = self.storage.allocator
        return Plain(
            self.queue, self.shape, self.dtype, "C", allocator, events=self.events, **place
        )

    def _selected(self, index: tuple[Any, ...]) -> Any:
        """An integer on the device acts as one on the host does, but a view needs its value."""
        if (like := indices.layout_like(self, index)) is None:
            return indices.gathered(self, index)
        is_view = like.shape or any(entry is Ellipsis for entry in index)
        if active_recorder.get() or not is_view:
            return _Entry.of(indices.gathered(self, index))
        return self[indices.with_integers(index, int)]

    def _placed(self, queue: Queue, wait_for: Events) -> Any:
        """The truth of each entry, if it must be found on another queue or after some events."""
        if queue is None and wait_for is None:
            return self
        return elementwise.astype(self, bool, queue=queue, wait_for=wait_for)

    def _order_for(self, order: str) -> str:
        if order != "A":
            return checked_order(order)
        return "F" if self.layout.is_dense("F") and not self.layout.is_dense("C") else "C"

    def _view(self, layout: Layout) -> Array:
        return Array(layout, self.storage, self.queue, self._is_writeable)

    def _part(self, which: int) -> Array:
        """A view of the real (0) or imaginary (1) parts."""
        element, shape, strides, offset = self.layout
        doubled = tuple([2 * stride for stride in strides])
        part = self._view(Layout(element.real, shape, doubled, 2 * offset + which))
        return conversion.returned(part) if isinstance(self, _Entry) else part


class _Deferred(Deferred, Array):
    __slots__ = ()


class _Flat(Array):
    """It may be a copy, and so is read-only but for assignments, which go to the array itself."""

    __slots__ = ("_base",)

    def __init__(self, base: Array) -> None:
        entries, self._base = base.reshape(-1), base
        super().__init__(entries.layout, entries.storage, entries.queue, False)

    def __getitem__(self, index: Any) -> Any:
        return self._base.reshape(-1)[index].copy()

    def __setitem__(self, index: Any, values: Any) -> None:
        """As in `put`, the values are repeated if they are too few."""
        if isinstance(index, slice):
            places = making.arange(*index.indices(self.size), device=self.queue)
        else:
            places = making.arange(self.size, device=self.queue)[index]
        self._base.put(places, values)


class _Entry(Array):
    """Stands for one of numpy's scalars, so `+=` makes a new one."""

    __slots__ = ()

    @staticmethod
    def of(array: Any) -> Any:
        """The copy that an index gives. A write to it would be lost, so it is read-only."""
        return _Entry(array.layout, array.storage, array.queue, False)

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Array:
        """A scalar gives an array of its own, which may be written to."""
        own = self if self.shape or copy is False else self.copy()
        return Array.reshape(own, *shape, order=order, copy=copy)

    def __hash__(self) -> int:
        return hash(self.item())

    def astype(self, *args: Any, **kwargs: Any) -> Any:
        return conversion.returned(super().astype(*args, **kwargs))

    def __setitem__(self, index: Any, value: Any) -> None:
        # SciPy mends a result of any rank by `result[mask] = value`, which is meant for the copy.
        is_mask = isinstance(index, Array) and index.dtype == bool
        Array(self.layout, self.storage, self.queue, self._is_writeable or is_mask)[index] = value


for _name in "add sub mul truediv floordiv mod pow and or xor lshift rshift".split():  # noqa: SIM905
    setattr(_Entry, f"__i{_name}__", getattr(Array, f"__{_name}__"))

DeviceArray.public, DeviceArray.scalar, Deferred.with_methods = Array, _Entry, _Deferred
