"""The steps of one call, gathered before any of them runs.

Planning checks arguments and builds kernels, and it moves no data. All allocations come before
the first launch, so a call that fails has written nothing.
"""

from __future__ import annotations

import copy
import dataclasses
import math
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Protocol

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clblas.core.elements import Element
from clblas.core.scalars import Literal, Scalar
from clblas.core.symbols import most
from clblas.core.views import Memory, View, dense_strides
from clblas.runtime.allocation import buffer_with, check_fits
from clblas.runtime.executor import Step, launch
from clblas.runtime.templates import Source
from clblas.runtime.trace import Launch, active_traces, report
from clblas.runtime.transfers import Transfer, Window
from clblas.runtime.workspaces import Scratch, Workspace

# An int is a `long` in the kernel, bytes are a struct, and None is a null pointer.
Argument = Memory | Scalar | Literal | int | bytes | None

_LONG = np.dtype(np.int64)
_NO_RECORD = Launch("", {}, "")
_HELD_SCALARS = "held_scalars", True


class Tally(Protocol):
    """Counts how often each problem of an operation is run."""

    def place_of(self, operation: str, problem: Any) -> int | None: ...

    def count(self, places: Iterable[int]) -> None: ...

    def note_call(
        self, routine: Any, names: Sequence[str], given: Sequence[Any], count: int, plan: Plan
    ) -> None: ...


class Plan:
    """Launches and transfers, and the slots that hold their buffers and numbers."""

    # There is one only while the tuner watches a program.
    tally: ClassVar[Tally | None] = None

    def __init__(self, workspace: Workspace, *, defers_builds: bool = False) -> None:
        """With `defers_builds` it only lists the programs that it lacks, and cannot run then."""
        self.workspace = workspace
        self.device = workspace.device
        self.steps: list[Step] = []
        self.transfers: list[Transfer] = []
        self.windows: list[Window] = []
        self.values: list[Any] = []
        self.unbuilt: list[Source] | None = [] if defers_builds else None
        # By their slots, the numbers that came from the call's arguments.
        self.numbers: dict[int, Scalar | Literal] = {}
        self.tables: dict[int, Any] = {}
        self.table_bytes = 0
        # For each depth of nesting, the slot of its scratch buffer. Until the plan is bound, that
        # holds the bytes that it needs.
        self.scratch_slots: list[int] = []
        self.reports_faults = False
        # This is for the matrix products that name none, such as a factorisation's.
        self.precision = "strict"
        # The places in the tally of the problems that it solves.
        self.tallied: list[int] = []
        self._scratch_in_use = 0
        self._counter: int | None = None
        self._needs_binding = False
        self._record = _NO_RECORD
        self._size: Sequence[int] = ()

    @property
    def scratch_needs(self) -> list[int]:
        return [self.values[slot] for slot in self.scratch_slots]

    def slot_for(self, value: Any) -> int:
        self.values.append(value)
        return len(self.values) - 1

    def attach(
        self, buffer: Any, root: object = None, start: int = 0, is_virtual: bool = False
    ) -> Memory:
        """Give a buffer a slot. Without a `root` it shares memory with no other."""
        slot = self.slot_for(buffer)
        return Memory(slot, ("slot", slot) if root is None else root, start, is_virtual)

    def upload(self, table: NDArray[Any]) -> Memory:
        """A contiguous array that belongs to the plan. Its first run sends it to the device."""
        check_fits(self.device, table.nbytes)
        memory = self.attach(None)
        self.tables[memory.slot] = table
        self.table_bytes += table.nbytes
        self._needs_binding = True
        return memory

    def table(self, make: Callable[..., NDArray[Any]], *arguments: Hashable) -> Memory:
        """The array that this function gives, which other plans share."""
        buffer = self.workspace.tables.get(make, *arguments)
        self.table_bytes += buffer.size
        return self.attach(buffer)

    def counter(self) -> Memory:
        """`COUNTERS` of `uint` that are zero. The kernel that uses them must leave them so."""
        if self._counter is None:
            self._counter, self._needs_binding = self.attach(None).slot, True
        return own_memory(self._counter)

    def fault_flag(self) -> Memory:
        """A `uint` that a kernel sets for a bad index. The queue's next fetch or wait raises."""
        self.reports_faults = True
        return self.attach(self.workspace.faults.flag)

    def scratch_bytes(self, size: int) -> Memory:
        """Memory that is this family's until it returns."""
        check_fits(self.device, size)
        level, self._needs_binding = self._scratch_in_use, True
        self._scratch_in_use += 1
        if level == len(self.scratch_slots):
            self.scratch_slots.append(self.slot_for(0))
        slot = self.scratch_slots[level]
        self.values[slot] = most(size, self.values[slot])
        return own_memory(slot)

    def scratch(self, element: Element, shape: tuple[int, ...], row_multiple: int = 1) -> View:
        """A scratch array in C order, whose rows start at multiples of `row_multiple`."""
        padded = (*shape[:-1], -(-shape[-1] // row_multiple) * row_multiple) if shape else ()
        memory = self.scratch_bytes(math.prod(padded) * element.size)
        return View(memory, element, 0, shape, dense_strides(padded))

    def scope(self, record: Launch, size: Sequence[int] = ()) -> _Scope:
        """Launches inside belong to `record` and a problem of `size`.

        Scratch taken inside is given back. An exception takes the launches back too, so that
        another family can be tried.
        """
        return _Scope(self, record, size)

    def note_solved(self, operation: str, problem: Any) -> None:
        """Only the outermost problems count, so that no time is counted twice."""
        if self.tally is None or self._record.family:
            return
        if (place := self.tally.place_of(operation, problem)) is not None:
            self.tallied.append(place)

    def report_fitted(self, parameters: Mapping[str, int]) -> None:
        """The family's next launches run with these values, and not those that it was given."""
        fitted = {**self._record.parameters, **parameters}
        self._record = dataclasses.replace(self._record, parameters=fitted)

    def launch(
        self, source: Source, name: str, groups: int, group_size: int, *arguments: Argument
    ) -> None:
        """Add a launch of `groups` work-groups of the kernel `name`."""
        if any(type(argument) is Scalar and argument.held for argument in arguments):
            source = source._replace(constants=(*source.constants, _HELD_SCALARS))
            arguments = tuple(each for argument in arguments for each in _with_place(argument))
        programs, values = self.workspace.programs, self.values
        if self.unbuilt is not None and programs.lacks(source):
            self.unbuilt.append(source)
            return
        first, slots, buffers = len(values), [], []
        values += groups * group_size, self._size
        virtual: tuple[int, ...] = ()
        value: Any
        for position, value in enumerate(arguments):
            if (kind := type(value)) is Memory:
                buffers.append((position, value.slot))
                slots.append(value.slot)
                virtual += (position,) * value.is_virtual
                continue
            if kind is Scalar or kind is Literal:
                self.numbers[len(values)] = value
                value = value.packed(value.value) if kind is Scalar else None
            slots.append(len(values))
            values.append(value)
        kernel = programs.kernel(source, name, _kernel_types(arguments), group_size, virtual)
        if self.steps and self.steps[-1].kernel is kernel:
            kernel = kernel.twin
        queue = self.workspace.queue
        self.steps.append(Step(queue, kernel, group_size, first, slots, buffers, self._record))

    def repeat(self, first: int, times: int) -> None:
        """Have the launches from `first` on, each of another kernel, run so many times in all."""
        again = [copy.copy(step) for step in self.steps[first:]]
        for step in again:
            step.slots = []
        self.steps += again * (times - 1)

    def confine(self, first: int, *views: View) -> None:
        """From the launch `first` on, those so far use no more of these buffers than `views`."""
        for step in self.steps[first:]:
            step.views = views

    def claim(self, first: int) -> None:
        """From the launch `first` on, those so far count as this family's, whichever made them."""
        for step in self.steps[first:]:
            step.record, self.values[step.first + 1] = self._record, self._size

    def uses_of(self, slot: int) -> list[tuple[int, range]]:
        """The index of each launch that uses a buffer, with bytes of it that it may use."""
        uses = []
        for index, step in enumerate(self.steps):
            if any(own == slot for _, own in step.buffers):
                parts = [range(*v.byte_bounds()) for v in step.views if v.memory.slot == slot]
                uses += [(index, part) for part in parts or [range(sys.maxsize)]]
        return uses

    def bind(self, values: list[Any], scratch: Scratch) -> None:
        """Put the plan's tables and this scratch memory in `values`."""
        for level, slot in enumerate(self.scratch_slots):
            values[slot] = scratch.at_least(level, values[slot])
        if self._counter is not None:
            values[self._counter] = scratch.counter
        for slot, table in self.tables.items():
            if isinstance(table, np.ndarray):
                table = self.tables[slot] = buffer_with(self.workspace.context, table)
            values[slot] = table

    def submit(
        self,
        values: list[Any],
        wait_for: Sequence[cl.Event] = (),
        evented: bool = True,
        launched: Callable[[cl.Event], None] | None = None,
    ) -> Any:
        """Enqueue the launches with `values` in their slots, and return the last one's event.

        It binds `values`, so give it a list of its own. Only on a queue that runs in order can
        the event be done without. `launched` gets each launch's event, before the next launch.
        """
        workspace, steps = self.workspace, self.steps
        if not steps:
            return cl.enqueue_marker(workspace.queue, wait_for=wait_for)
        with workspace.programs.lock:
            if self._needs_binding:
                self.bind(values, workspace.scratch)
                # Out of order, only calls that share scratch memory wait for each other.
                if workspace.last_scratch_user is not None:
                    wait_for = [*wait_for, workspace.last_scratch_user]
            # This comes first, so that a failed call with an empty trace has written nothing.
            if active_traces.get():
                report((step.record, values[step.first + 1]) for step in steps)
            if self.tallied and self.tally:
                self.tally.count(self.tallied)
            if launched is None:
                event = launch(workspace, steps, values, wait_for, steps[-1] if evented else None)
            else:
                for step in steps:
                    event = launch(workspace, (step,), values, wait_for, step)
                    launched(event)
                    wait_for = () if workspace.in_order else (event,)
            if self._needs_binding and not workspace.in_order:
                workspace.last_scratch_user = event
            if self.reports_faults:
                workspace.faults.may_be_set = True
        return event


class _Scope:
    def __init__(self, plan: Plan, record: Launch, size: Sequence[int]) -> None:
        self._plan, self._outer = plan, (plan._record, plan._size, plan._scratch_in_use)
        self._steps, self._needs = len(plan.steps), plan.scratch_needs
        plan._record, plan._size = record, size

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, *_: object) -> None:
        plan = self._plan
        plan._record, plan._size, plan._scratch_in_use = self._outer
        if kind is not None:
            del plan.steps[self._steps :], plan.scratch_slots[len(self._needs) :]
            for slot, needed in zip(plan.scratch_slots, self._needs, strict=True):
                plan.values[slot] = needed


def own_memory(slot: int) -> Memory:
    """The buffer in a slot, which shares memory with no other."""
    return Memory(slot, ("slot", slot))


def _with_place(argument: Argument) -> tuple[Argument, ...]:
    """Under HELD_SCALARS, each scalar comes with the buffer and the offset where it may lie."""
    if not isinstance(argument, Scalar):
        return (argument,)
    held = argument.held
    return (argument, held.memory, held.offset) if held else (argument, None, 0)


def _kernel_types(arguments: Sequence[Argument]) -> Iterator[np.dtype[Any] | None]:
    """The arguments' types as pyopencl wants them declared. Only a new kernel needs them."""
    for argument in arguments:
        if isinstance(argument, Scalar):
            yield np.dtype(f"V{argument.element.wide.size}")
        elif isinstance(argument, Literal):
            yield np.dtype(f"V{argument.element.size}")
        elif isinstance(argument, bytes):
            yield np.dtype(f"V{len(argument)}")
        else:
            yield _LONG if isinstance(argument, int) else None
