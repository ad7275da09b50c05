"""The steps of one call, gathered before any of them runs.

Planning checks arguments and builds kernels, and it moves no data. All allocations come before
the first launch, so a call that fails has written nothing.
"""

from __future__ import annotations

import dataclasses
import functools
import math
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clblas.core.elements import Element
from clblas.core.scalars import Literal, Scalar
from clblas.core.views import Memory, View, dense_strides
from clblas.runtime.allocation import buffer_with, check_fits
from clblas.runtime.direct_api import eventless_launch
from clblas.runtime.driver_errors import StatusError
from clblas.runtime.templates import Source
from clblas.runtime.trace import Launch, active_traces, report
from clblas.runtime.transfers import Transfer, Window
from clblas.runtime.workspaces import Scratch, Workspace

# An int is a `long` in the kernel, bytes are a struct, and None is a null pointer.
Argument = Memory | Scalar | Literal | int | bytes | None

_LONG = np.dtype(np.int64)
_NO_RECORD = Launch("", {}, "", "")
# About how much of the host's memory a plan takes, and as much again for each launch.
_BYTES_FOR_A_STEP = 4096


class Step(NamedTuple):
    """A kernel launch."""

    kernel: cl.Kernel
    global_size: tuple[int]
    group_size: tuple[int]
    arguments: list[Any]
    # (position among the arguments, slot of the value that belongs there)
    buffers: list[tuple[int, int]]
    scalars: list[tuple[int, int]]
    record: Launch
    # The parts of some buffers that it keeps to. It may use all of any other.
    views: tuple[View, ...] = ()

    def filled(self, values: list[Any]) -> list[Any]:
        arguments = self.arguments.copy()
        for position, slot in self.buffers + self.scalars:
            arguments[position] = values[slot]
        return arguments

    def eventless(self, queue: cl.CommandQueue) -> Callable[[], int]:
        return eventless_launch(queue, self.kernel, *self.global_size, *self.group_size)


class Transit(Protocol):
    """Transfers that go on between the launches."""

    def before(self) -> None: ...

    def after(self, event: cl.Event) -> None: ...


class Plan:
    """Launches and transfers, and the slots that hold their buffers and scalars."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.device = workspace.device
        self.steps: list[Step] = []
        self.transfers: list[Transfer] = []
        self.windows: list[Window] = []
        self.values: list[Any] = []
        self.scalars: dict[int, Scalar] = {}
        self.literals: dict[int, Literal] = {}
        # For each depth of nesting, the slot of its scratch buffer and the bytes it needs.
        self.scratch_needs: list[tuple[int, int]] = []
        self._scratch_in_use = 0
        self._counter: int | None = None
        self._tables: dict[int, Any] = {}
        self._table_bytes = 0
        self._needs_binding = False
        self._record = _NO_RECORD

    @property
    def size(self) -> int:
        """About how many bytes it takes to keep the plan."""
        return (1 + len(self.steps)) * _BYTES_FOR_A_STEP + self._table_bytes

    def attach(
        self, buffer: Any, root: object = None, start: int = 0, is_virtual: bool = False
    ) -> Memory:
        """Give a buffer a slot. Without a `root` it shares memory with no other."""
        slot = len(self.values)
        self.values.append(buffer)
        return Memory(slot, ("slot", slot) if root is None else root, start, is_virtual)

    def upload(self, table: NDArray[Any]) -> Memory:
        """A contiguous array that belongs to the plan. Its first run sends it to the device."""
        check_fits(self.device, table.nbytes)
        memory = self.attach(None)
        self._tables[memory.slot] = table
        self._table_bytes += table.nbytes
        self._needs_binding = True
        return memory

    def counter(self) -> Memory:
        """`COUNTERS` of `uint` that are zero. The kernel that uses them must leave them so."""
        if self._counter is None:
            self._counter, self._needs_binding = self.attach(None).slot, True
        return Memory(self._counter, ("slot", self._counter))

    def scratch_bytes(self, size: int) -> Memory:
        """Memory that is this family's until it returns."""
        check_fits(self.device, size)
        level, self._needs_binding = self._scratch_in_use, True
        self._scratch_in_use += 1
        if level == len(self.scratch_needs):
            self.scratch_needs.append((self.attach(None).slot, 0))
        slot, largest = self.scratch_needs[level]
        self.scratch_needs[level] = slot, max(size, largest)
        return Memory(slot, ("slot", slot))

    def scratch(self, element: Element, shape: tuple[int, ...], row_multiple: int = 1) -> View:
        """A scratch array in C order, whose rows start at multiples of `row_multiple`."""
        padded = (*shape[:-1], -(-shape[-1] // row_multiple) * row_multiple) if shape else ()
        memory = self.scratch_bytes(math.prod(padded) * element.size)
        return View(memory, element, 0, shape, dense_strides(padded))

    def scope(self, record: Launch) -> _Scope:
        """Launches inside belong to `record`, and scratch taken inside is given back.

        An exception takes those launches back, so that another family can be tried.
        """
        return _Scope(self, record)

    def report_fitted(self, parameters: Mapping[str, int]) -> None:
        """The family's next launches run with these values, and not those that it was given."""
        fitted = {**self._record.parameters, **parameters}
        self._record = dataclasses.replace(self._record, parameters=fitted)

    def launch(
        self, source: Source, name: str, groups: int, group_size: int, *arguments: Argument
    ) -> None:
        """Add a launch of `groups` work-groups of the kernel `name`."""
        buffers, scalars, values = [], [], self.values
        virtual: tuple[int, ...] = ()
        for position, argument in enumerate(arguments):
            if type(argument) is Memory:
                buffers.append((position, argument.slot))
                if argument.is_virtual:
                    virtual += (position,)
            elif type(argument) is Scalar:
                if argument.held and _HELD_SCALARS not in source.constants:
                    source = source._replace(constants=(*source.constants, _HELD_SCALARS))
                    placed = (each for argument in arguments for each in _with_place(argument))
                    self.launch(source, name, groups, group_size, *placed)
                    return
                scalars.append((position, len(values)))
                self.scalars[len(values)] = argument
                number = argument.value
                values.append(number if argument.element.is_complex else number.real)
            elif type(argument) is Literal:
                scalars.append((position, len(values)))
                self.literals[len(values)] = argument
                values.append(None)
        types = kernel_types(arguments)
        kernel = self.workspace.programs.kernel(source, name, types, group_size, virtual)
        sizes = (groups * group_size,), (group_size,)
        self.steps.append(Step(kernel, *sizes, list(arguments), buffers, scalars, self._record))

    def confine(self, first: int, *views: View) -> None:
        """From the launch `first` on, those so far use no more of these buffers than `views`."""
        self.steps[first:] = [step._replace(views=views) for step in self.steps[first:]]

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
        for level, (slot, needed) in enumerate(self.scratch_needs):
            values[slot] = scratch.at_least(level, needed)
        if self._counter is not None:
            values[self._counter] = scratch.counter
        for slot, table in self._tables.items():
            if isinstance(table, np.ndarray):
                table = self._tables[slot] = buffer_with(self.workspace.context, table)
            values[slot] = table

    def submit(
        self, values: list[Any], wait_for: Sequence[cl.Event], transit: Transit | None = None
    ) -> cl.Event:
        """Enqueue the launches with `values` in their slots, and return the last one's event.

        It binds `values`, so give it a list of its own.
        """
        workspace = self.workspace
        queue, in_order, programs = workspace.queue, workspace.in_order, workspace.programs
        if not self.steps:
            return cl.enqueue_marker(queue, wait_for=wait_for)
        if in_order and len(wait_for) == 1 and wait_for[0] is workspace.last_event:
            wait_for = ()
        last = self.steps[-1]
        with programs.lock:
            if self._needs_binding:
                self.bind(values, workspace.scratch)
                # Out of order, only calls that share scratch memory wait for each other.
                if workspace.last_scratch_user is not None:
                    wait_for = [*wait_for, workspace.last_scratch_user]
            # This comes first, so that a failed call with an empty trace has written nothing.
            if active_traces.get():
                report(step.record for step in self.steps)
            for launch in self.launchers:
                launch.set_arguments(values)
                step = launch.step
                if step is not last and workspace.skips_events and not (wait_for or transit):
                    if status := launch.without_event():
                        raise StatusError("clEnqueueNDRangeKernel", status)
                    continue
                if transit:
                    transit.before()
                event = cl.enqueue_nd_range_kernel(
                    queue, step.kernel, step.global_size, step.group_size, None, wait_for
                )
                if transit:
                    transit.after(event)
                wait_for = () if in_order else (event,)
            workspace.last_event = event
            if self._needs_binding and not in_order:
                workspace.last_scratch_user = event
        return event

    def submit_without_events(self, values: list[Any]) -> None:
        """Like `submit`, on a queue that skips events, and with nothing to wait for."""
        with self.workspace.programs.lock:
            if self._needs_binding:
                self.bind(values, self.workspace.scratch)
            if active_traces.get():
                report(step.record for step in self.steps)
            for launch in self.launchers:
                launch.set_arguments(values)
                if status := launch.without_event():
                    raise StatusError("clEnqueueNDRangeKernel", status)

    @functools.cached_property
    def launchers(self) -> list[Launcher]:
        return [Launcher(step, self.workspace) for step in self.steps]


class Launcher:
    """What repeats a step quickly. Kernels are shared, so the lock of their programs is needed."""

    __slots__ = ("_buffers", "_set_argument", "last", "numbers_in", "step", "without_event")

    def __init__(self, step: Step, workspace: Workspace) -> None:
        self.step, self._buffers, self._set_argument = step, step.buffers, step.kernel.set_arg
        slots = [slot for _, slot in step.scalars]
        self.numbers_in = operator.itemgetter(*slots) if slots else _nothing
        self.last = workspace.programs.last_arguments.setdefault(id(step.kernel), [None, None])
        if workspace.skips_events:
            self.without_event = step.eventless(workspace.queue)

    def set_arguments(self, values: list[Any]) -> None:
        last, numbers = self.last, self.numbers_in(values)
        if last[0] is self._buffers and last[1] == numbers:
            # The kernel still has the rest. Setting one scalar costs more than all do.
            for position, slot in self._buffers:
                self._set_argument(position, values[slot])
        else:
            # Setting them may fail halfway.
            last[0] = None
            self.step.kernel.set_args(*self.step.filled(values))
            last[:] = self._buffers, numbers


class _Scope:
    def __init__(self, plan: Plan, record: Launch) -> None:
        self._plan, self._outer = plan, (plan._record, plan._scratch_in_use)
        self._steps, self._needs = len(plan.steps), plan.scratch_needs.copy()
        plan._record = record

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, *_: object) -> None:
        plan = self._plan
        plan._record, plan._scratch_in_use = self._outer
        if kind is not None:
            del plan.steps[self._steps :]
            plan.scratch_needs = self._needs


_HELD_SCALARS = "held_scalars", True


def _with_place(argument: Argument) -> tuple[Argument, ...]:
    """Under HELD_SCALARS, each scalar comes with the buffer and the offset where it may lie."""
    if not isinstance(argument, Scalar):
        return (argument,)
    held = argument.held
    return (argument, held.memory, held.offset) if held else (argument, None, 0)


def _nothing(_: list[Any]) -> None:
    return None


def kernel_types(arguments: Sequence[Argument]) -> Iterator[np.dtype[Any] | None]:
    """The arguments' types as pyopencl wants them declared. Only a new kernel needs them."""
    for argument in arguments:
        if isinstance(argument, Scalar):
            yield argument.element.wide.dtype
        elif isinstance(argument, Literal):
            yield np.dtype(f"V{argument.element.size}")
        elif isinstance(argument, bytes):
            yield np.dtype(f"V{len(argument)}")
        else:
            yield _LONG if isinstance(argument, int) else None
