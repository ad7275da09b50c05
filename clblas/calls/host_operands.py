"""Plans how the operands and results on the host reach the device.

A device that shares the host's memory gets a window on it where it can. Everything else travels
as a dense copy of just the entries that the routine uses, laid out so that kernels divide the
work as they would for the original. That keeps the bits of a result the same.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.calls import aliasing
from clblas.calls.host_memory import mapped_arrays, parts_coincide, parts_overlap, places_of
from clblas.core.elements import BOOLEAN, Element
from clblas.core.file_maps import overlap_in_a_file
from clblas.core.overlap import overlaps_itself
from clblas.core.views import Entries, Memory, View, dense_strides, merge_axes
from clblas.families.common.simd import WIDTHS
from clblas.runtime.allocation import check_fits
from clblas.runtime.in_place import window_alignment
from clblas.runtime.plan import Plan, own_memory
from clblas.runtime.transfers import Part, Transfer, Window, address_of

_ALL, _REVERSED, _FIRST = slice(None), slice(None, None, -1), slice(1)


class HostOperands:
    def __init__(self, plan: Plan, arrays: Mapping[str, NDArray[Any]], *, waits: bool) -> None:
        """Unless the call `waits`, its caller may change the arrays while the kernels run."""
        self._plan = plan
        self.names, self._arrays = list(arrays), list(arrays.values())
        # A run has the operands in a list, and after them a new array for each of these.
        self.results: list[View] = []
        pairs = itertools.combinations(mapped_arrays(self._arrays), 2)
        self._has_windows = (
            waits
            and plan.device.shares_host_memory
            and not any(
                overlap_in_a_file(*pair) and not np.may_share_memory(*pair) for pair in pairs
            )
        )
        self._places = places_of(self._arrays, window_alignment(plan.device))
        self._windows: dict[int, int] = {}
        self._copies: dict[Hashable, int] = {}
        self._written: list[tuple[str, Part]] = []

    def replace(self, name: str, array: NDArray[Any]) -> None:
        """Put a new array in the place of one that has not been used yet."""
        self._arrays[self.names.index(name)] = array
        self._places = places_of(self._arrays, window_alignment(self._plan.device))

    def whole(
        self, name: str, element: Element, *, reads: bool = True, writes: bool = False
    ) -> View:
        index = self.names.index(name)
        array = self._arrays[index]
        if array.size == 0:
            return self._empty(element, array.shape)
        if writes:
            check_strides(name, array)
        view = self._in_window(index, element)
        if view and (not writes or self._is_written_in_window(index, view)):
            return view

        steps = [s if n > 1 else 0 for n, s in zip(array.shape, array.strides, strict=True)]
        axes = sorted(range(array.ndim), key=lambda axis: -abs(steps[axis]))
        if array.ndim == 1 and steps[0] not in (0, array.itemsize):
            # Only a stride of 1 takes a kernel's vector path, so -1 stands for all others.
            steps = [-1]
        shape = tuple(array.shape[axis] if steps[axis] else 1 for axis in axes)
        slices = (_REVERSED if steps[a] < 0 else _ALL if steps[a] else _FIRST for a in axes)
        part = Part(index, tuple(axes), (*slices, ...))
        memory = self._copy(part, element, math.prod(shape), 0, reads, writes)
        dense = dict(zip(axes, dense_strides(shape), strict=True))
        signs = [(step > 0) - (step < 0) for step in steps]
        offset = sum((array.shape[a] - 1) * dense[a] for a in axes if signs[a] < 0)
        strides = tuple(dense[axis] * sign for axis, sign in enumerate(signs))
        return View(memory, element, offset, array.shape, strides)

    def vector(
        self,
        name: str,
        element: Element,
        wanted: Entries,
        *,
        reads: bool = True,
        writes: bool = False,
        may_repeat: bool = False,
    ) -> View:
        """Some entries of an array, which are counted in Fortran order."""
        index, (start, n, step) = self.names.index(name), wanted
        entries = range(start, start + n * step, step)
        array = self._arrays[index]
        if n == 0:
            return self._empty(element, (0,))
        lengths, (steps,) = merge_axes(array.shape[::-1], [array.strides[::-1]])
        is_view, axes = len(lengths) <= 1, tuple(reversed(range(array.ndim)))
        if writes:
            check_strides(name, array)
            self._claim(name, Part(index, axes, _as_slice(entries), is_view), may_repeat)
        if is_view and (whole := self._in_window(index, element)):
            stride = steps[0] // element.size if steps else 1
            view = View(whole.memory, element, whole.offset, (array.size,), (stride,)).at(wanted)
            if not writes or self._is_written_in_window(index, view):
                return view

        step = steps[0] if is_view and steps else array.itemsize
        if n == 1 or step * entries.step == array.itemsize:
            # The copy starts at the same lane of a vector as the original does.
            offset = (entries[0] if step > 0 else array.size - 1 - entries[0]) % max(WIDTHS)
            part = Part(index, axes, _as_slice(entries), is_view)
            memory = self._copy(part, element, n, offset, reads, writes)
            return View(memory, element, offset, (n,), (1,))
        part = Part(index, axes, _as_slice(entries[::-1]), is_view)
        return View(self._copy(part, element, n, 0, reads, writes), element, n - 1, (n,), (-1,))

    def new(
        self, shape: tuple[int, ...], order: str, element: Element, copy_of: str | None = None
    ) -> View:
        """A new array on the host, which may start with the values of an operand."""
        plan, size = self._plan, math.prod(shape) * element.size
        if size == 0:
            return self._empty(element, shape, order)
        check_fits(plan.device, size)
        view = View(plan.attach(None), element, 0, shape, dense_strides(shape, order))
        source = None
        if copy_of is not None:
            axes = tuple(range(len(shape)))
            source = Part(self.names.index(copy_of), axes[::-1] if order == "F" else axes, (...,))
            self._copies.setdefault(self._identity(source, element, 0), len(plan.transfers))
        target = Part(len(self._arrays) + len(self.results), (0,), (...,))
        plan.transfers.append(
            Transfer(view.memory.slot, element.dtype, 0, size, source, target, makes_result=True)
        )
        self.results.append(view)
        return view

    def _empty(self, element: Element, shape: tuple[int, ...], order: str = "C") -> View:
        return View(self._plan.counter(), element, 0, shape, dense_strides(shape, order))

    def _in_window(self, index: int, element: Element) -> View | None:
        array, plan, size = self._arrays[index], self._plan, element.size
        owner, lead, extent, is_aligned = self._places[index]
        if not (self._has_windows and is_aligned and array.dtype == element.dtype):
            return None
        if not (array.flags.writeable or plan.device.is_cpu):
            # A GPU's driver may refuse to map pages that it cannot write.
            return None
        steps = [s if n > 1 else 0 for n, s in zip(array.shape, array.strides, strict=True)]
        if math.gcd(lead, *steps) % size or extent > plan.device.max_buffer_bytes:
            return None
        if owner not in self._windows:
            self._windows[owner] = len(plan.windows)
            plan.windows.append(Window(plan.attach(None).slot, index, lead, extent))
        memory = own_memory(plan.windows[self._windows[owner]].slot)
        return View(memory, element, lead // size, array.shape, tuple(s // size for s in steps))

    def _is_written_in_window(self, index: int, view: View) -> bool:
        """Its span is read back whole, so a driver's copy would fill gaps with stale bytes."""
        written = range(*view.byte_bounds())
        has_gaps = len(written) > view.size * view.element.size
        if has_gaps and not self._plan.device.never_copies_host_memory:
            return False
        windows, place = self._plan.windows, self._windows[self._places[index].owner]
        windows[place] = windows[place]._replace(written=(*windows[place].written, written))
        return True

    def _copy(
        self, part: Part, element: Element, count: int, offset: int, reads: bool, writes: bool
    ) -> Memory:
        """Operands that are read from the very same entries share one copy."""
        transfers = self._plan.transfers
        identity = self._identity(part, element, offset) if reads and part.is_view else None
        found = self._copies.get(identity)
        if found is not None and not (writes and transfers[found].target):
            if writes:
                transfers[found] = transfers[found]._replace(target=part)
            return own_memory(transfers[found].slot)
        check_fits(self._plan.device, (offset + count) * element.size)
        if identity:
            self._copies[identity] = len(transfers)
        memory, sizes = self._plan.attach(None), (offset * element.size, count * element.size)
        ends = part if reads else None, part if writes else None
        transfers.append(Transfer(memory.slot, element.dtype, *sizes, *ends))
        return memory

    def _identity(self, part: Part, element: Element, offset: int) -> Hashable:
        entries = part.of(self._arrays)
        return element, offset, address_of(entries), entries.dtype, entries.shape, entries.strides

    def _claim(self, name: str, part: Part, may_repeat: bool) -> None:
        arrays, places = self._arrays, self._places
        for other, written in self._written:
            if (
                places[written.array].owner == places[part.array].owner
                and parts_overlap(part, written, arrays)
                and not (may_repeat and parts_coincide(part, written, arrays))
            ):
                raise aliasing.both_written(other, name)
        self._written.append((name, part))


def _as_slice(entries: range) -> slice:
    return slice(entries.start, entries.stop if entries.stop >= 0 else None, entries.step)


def check_strides(name: str, array: NDArray[Any]) -> None:
    if not array.flags.forc:
        in_bytes = (*array.shape, array.itemsize), (*array.strides, 1)
        if overlaps_itself(View(Memory(0, name), BOOLEAN, 0, *in_bytes)):
            raise aliasing.self_overlap(name, array.strides)
