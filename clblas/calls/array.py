"""`clblas.Array`: a pyopencl array that follows numpy's rules in any layout."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array
from numpy.typing import DTypeLike, NDArray

from clblas.calls import array_indices
from clblas.calls.arguments import Events, Queue
from clblas.calls.array_operators import WithOperators
from clblas.calls.operands import queue_for
from clblas.calls.registry import ROUTINES
from clblas.calls.tokens import token_for
from clblas.core import dlpack, indexing
from clblas.core.elements import STORED_BY_DTYPE
from clblas.core.errors import ArgumentTypeError, ArgumentValueError, RecordingError
from clblas.core.indexing import Lengths
from clblas.runtime.memory import PooledBuffer
from clblas.runtime.pyopencl_booleans import admit_booleans
from clblas.runtime.recorder import active_recorder
from clblas.runtime.timeline import ArrayEvents

admit_booleans()

_OWN_QUEUE: Any = object()


class Array(WithOperators):
    """An array on a device. Make one with `asarray`, `empty` or `zeros`.

    It is a `pyopencl.array.Array` whose operators, indexing, assignment and copies follow numpy's
    rules for any layout and dtype. Only what brings values to the host waits for the device.
    """

    __module__ = "clblas"
    # A token for its dtype, shape, strides, offset and buffer's size, or None until one is needed.
    _layout_token: object = None

    def __setattr__(self, name: str, value: Any) -> None:
        self.__dict__["_layout_token"] = None
        super().__setattr__(name, value)

    @property
    def events(self) -> list[cl.Event]:
        """What another queue must wait for before it uses the array."""
        events: list[cl.Event] = self.__dict__["events"]
        if isinstance(events, ArrayEvents):
            events.publish()
        return events

    @events.setter
    def events(self, events: list[cl.Event]) -> None:
        self.__dict__["events"] = events

    def finish(self) -> None:
        """Wait until the calls that write to the array have run."""
        if (events := self._private_events(None)) is None:
            super().finish()
        else:
            events.settle()
            if events:
                cl.wait_for_events(events)

    def __getitem__(self, index: Any) -> Any:
        entries = index if type(index) is tuple else (index,)
        if layout := indexing.indexed(self.shape, self.strides, entries):
            return self._view(*layout)
        return array_indices.gathered(self, entries)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.setitem(index, value)

    def setitem(
        self, subscript: Any, value: Any, queue: Queue = None, wait_for: Events = None
    ) -> None:
        """`self[subscript] = value`."""
        if self.dtype not in STORED_BY_DTYPE:
            _plain(self).setitem(subscript, value, queue, list(wait_for or ()))
            return
        entries = subscript if type(subscript) is tuple else (subscript,)
        if layout := indexing.indexed(self.shape, self.strides, entries):
            ROUTINES["Array.assign"](value, self._view(*layout), queue, wait_for)
        else:
            array_indices.scatter(self, entries, value, queue, wait_for)

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def fill(self, value: Any, queue: Queue = None, wait_for: Events = None) -> Array:
        self.setitem(..., value, queue, wait_for)
        return self

    @property
    def T(self) -> Array:  # noqa: N802
        return self._view(self.shape[::-1], self.strides[::-1])

    def transpose(self, axes: Any = None, *more: int) -> Array:
        if axes is None:
            return self.T
        given, rank = indexing.integers("axes", (axes, *more) if more else axes), len(self.shape)
        if sorted([axis + rank if axis < 0 else axis for axis in given]) != list(range(rank)):
            raise ArgumentValueError(f"axes is {given}, but must name each of {rank} axes once")
        shape, strides = self.shape, self.strides
        return self._view(tuple([shape[a] for a in given]), tuple([strides[a] for a in given]))

    def reshape(self, *shape: Any, order: str = "C") -> Array:
        """A view if the strides allow one, and otherwise a copy."""
        wanted = indexing.integers("shape", shape[0] if len(shape) == 1 else shape)
        size, order = self.dtype.itemsize, checked_order(order)
        wanted, strides = indexing.reshaped(self.shape, self.strides, size, wanted, order)
        if strides is None:
            return self.copy(order=order).reshape(wanted, order=order)
        return self._view(wanted, strides)

    def ravel(self, order: str = "C") -> Array:
        return self.reshape(-1, order=order)

    def squeeze(self, axis: Any = None) -> Array:
        """A view without the axes of length 1, or without those of them that `axis` names."""
        shape, rank = self.shape, len(self.shape)
        ones = [a for a in range(rank) if shape[a] == 1]
        named = ones if axis is None else indexing.integers("axis", axis)
        dropped = [a + rank if a < 0 else a for a in named]
        if not all(a in ones for a in dropped):
            raise ArgumentValueError(f"axis is {axis}, but must have the length 1 in {shape}")
        return self.reshape([shape[a] for a in range(rank) if a not in dropped])

    def view(self, dtype: Any = None) -> Array:
        """The bytes as `dtype`. Another size changes the last axis, or else Fortran's first."""
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        shape, strides, size = list(self.shape), list(self.strides), self.dtype.itemsize
        if dtype.itemsize != size:
            fitting = [
                axis
                for axis in (-1, 0)[: len(shape) if self.flags.f_contiguous else 1]
                if strides[axis] == size or (axis == -1 and shape[axis] == 1)
                if shape[axis] * size % dtype.itemsize == 0
            ]
            if not fitting:
                raise ArgumentValueError(
                    f"an array of {self.dtype}, shape {self.shape} and strides {self.strides} has "
                    f"no contiguous last axis that divides into entries of {dtype}"
                )
            axis = fitting[0]
            shape[axis], strides[axis] = shape[axis] * size // dtype.itemsize, dtype.itemsize
        view = self._view(tuple(shape), tuple(strides))
        view.dtype, view.nbytes = dtype, self.nbytes
        return view

    def copy(self, queue: Any = _OWN_QUEUE, *, order: str | None = None) -> Array:
        """A contiguous copy: by default in Fortran order if this array is, and else in C order."""
        if self.dtype not in STORED_BY_DTYPE:
            copy: Array = super().copy()
        else:
            copy = self.astype(self.dtype, None if queue is _OWN_QUEUE else queue, order=order)
        return copy if queue is _OWN_QUEUE else copy.with_queue(queue)

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Array:
        return self.copy()

    def astype(self, dtype: DTypeLike, queue: Queue = None, *, order: str | None = None) -> Array:
        """A copy of another dtype, as from `clblas.elementwise.astype`."""
        copy: Array = ROUTINES["Array.astype"](self, dtype, order, queue)
        return copy

    @property
    def real(self) -> Array:
        """Of a complex array it is a copy, since pyopencl's kernels take no strides."""
        return self._part(0).copy() if self.dtype.kind == "c" else self

    @real.setter
    def real(self, value: Any) -> None:
        (self._part(0) if self.dtype.kind == "c" else self).fill(value)

    @property
    def imag(self) -> Array:
        """Like `real`, it is a copy."""
        return self._part(1).copy() if self.dtype.kind == "c" else self.copy().fill(0)

    @imag.setter
    def imag(self, value: Any) -> None:
        if self.dtype.kind != "c":
            raise ArgumentTypeError(f"an array of {self.dtype} has no imaginary part to set")
        self._part(1).fill(value)

    def get(self, queue: Queue = None, ary: NDArray[Any] | None = None) -> NDArray[Any]:
        """The values in a new numpy array, or in `ary`."""
        refuse_in_recording("fetching an array")
        if ary is not None and not ary.flags.forc and ary.shape == self.shape:
            np.copyto(ary, self.get(queue), "no")
            return ary
        source, queue, ary = self._for_download(queue, ary)
        return pyopencl.array.Array.get(source._for_blocking_copy(queue), queue, ary)

    def get_async(
        self, queue: Queue = None, ary: NDArray[Any] | None = None
    ) -> tuple[NDArray[Any], cl.Event]:
        refuse_in_recording("fetching an array")
        return pyopencl.array.Array.get_async(*self._for_download(queue, ary))

    def set(self, ary: Any, queue: Queue = None, async_: bool | None = False) -> None:
        """Take the values of a host array, as `self[...] = ary` does."""
        refuse_in_recording("setting an array from the host")
        if isinstance(ary, np.ndarray) and self._has_layout_of(ary):
            if not self.size:
                return
            # pyopencl's own transfer does not wait for the array's events.
            queue = queue_for(queue, {"the array": self})
            target = self if async_ else self._for_blocking_copy(queue)
            if target.events:
                cl.enqueue_barrier(queue, wait_for=target.events)
            pyopencl.array.Array.set(target, ary, queue, bool(async_))
        else:
            self.setitem(..., ary, queue)
            if not async_:
                self.finish()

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

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise ArgumentTypeError(
                f"an array of {self.dtype} and shape {self.shape} is no integer"
            )
        return operator.index(self.item())

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else str(self)

    def __str__(self) -> str:
        return str(self.get()) if self._can_be_fetched() else repr(self)

    def __repr__(self) -> str:
        values = f"shape={self.shape}"
        if self._can_be_fetched() and self.size:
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
        return dlpack.to_dlpack(self.get())

    def _view(self, shape: Lengths, strides: Lengths, offset: int = 0) -> Array:
        own = self.__dict__.copy()
        own["shape"], own["strides"], own["_flags"] = shape, strides, None
        own["size"] = size = math.prod(shape)
        own["nbytes"] = size * self.dtype.itemsize
        own["offset"] += offset
        if type(buffer := own["base_data"]) is PooledBuffer:
            own["_layout_token"] = token_for(own, buffer.capacity)
        return array_with(own)

    def _part(self, which: int) -> Array:
        """A view of the real (0) or imaginary (1) parts."""
        part = self._view(self.shape, self.strides, which * self.dtype.itemsize // 2)
        part.dtype, part.nbytes = np.finfo(self.dtype).dtype, self.nbytes // 2
        return part

    def _has_layout_of(self, host: NDArray[Any]) -> bool:
        own, other = self.flags, host.flags
        is_alike = (own.c_contiguous and other.c_contiguous) or (
            own.f_contiguous and other.f_contiguous
        )
        return is_alike and (host.shape, host.dtype) == (self.shape, self.dtype)

    def _for_download(self, queue: Queue, host: NDArray[Any] | None) -> tuple[Array, Queue, Any]:
        """A contiguous array with these values, and a host array that its bytes can go to."""
        source = self
        if host is None:
            source = self if self.flags.forc else self.astype(self.dtype, queue)
            host = np.empty(self.shape, self.dtype, "C" if source.flags.c_contiguous else "F")
        elif not (self._has_layout_of(host) if host.shape == self.shape else self.flags.forc):
            source = self.astype(self.dtype, queue, order="C" if host.flags.c_contiguous else "F")
        return source, queue, host

    def _private_events(self, queue: Queue) -> ArrayEvents | None:
        """Its events, if they are private to `queue`, which by default is its own."""
        events = self.__dict__["events"]
        timeline = getattr(events, "timeline", None)
        return events if timeline and timeline.queue == (queue or self.queue) else None

    def _for_blocking_copy(self, queue: Queue) -> Array:
        """Where the queue alone keeps the order, a view with no events for pyopencl to look at."""
        if self._private_events(queue) is None:
            return self
        view = self._view(self.shape, self.strides)
        view.events = []
        return view

    def _can_be_fetched(self) -> bool:
        return self.queue is not None and not active_recorder.get()


def array_with(attributes: dict[str, Any]) -> Array:
    """An array that takes over these attributes, in a fraction of its constructor's time."""
    array = object.__new__(Array)
    object.__setattr__(array, "__dict__", attributes)
    return array


def _plain(array: Array) -> pyopencl.array.Array:
    plain = pyopencl.array.Array.__new__(pyopencl.array.Array)
    plain.__dict__ = {**array.__dict__, "events": array.events}
    return plain


def checked_order(order: Any) -> str:
    if order not in ("C", "F"):
        raise ArgumentValueError(f"order is {order!r}, but must be 'C' or 'F'")
    return str(order)


def refuse_in_recording(action: str) -> None:
    if active_recorder.get():
        raise RecordingError(
            f"{action} needs the host, and the calls of a recording have not run yet; do it "
            "before or after the block"
        )
