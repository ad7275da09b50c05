"""The launches of one call, gathered before any of them runs.

Everything that can fail (checks, builds, allocations) happens while the plan is made or at the
start of `submit`, so a call that fails has written nothing.
"""

from __future__ import annotations

import contextlib
import dataclasses
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clblas.core.elements import Element
from clblas.core.scalars import Scalar
from clblas.core.views import Memory, View, dense_strides
from clblas.runtime.templates import Source
from clblas.runtime.trace import Launch, active_traces
from clblas.runtime.workspaces import Workspace

# An int is a `long` in the kernel, bytes are a struct, and None is a null pointer.
Argument = Memory | Scalar | int | bytes | None

_LONG = np.dtype(np.int64)


class Step(NamedTuple):
    kernel: cl.Kernel
    global_size: tuple[int]
    group_size: tuple[int]
    arguments: list[Any]
    # (position among the arguments, slot of the value that belongs there)
    buffers: list[tuple[int, int]]
    scalars: list[tuple[int, int]]
    # Picks the scalars' values out of all.
    numbers_in: Callable[[list[Any]], object]
    record: Launch


class Plan:
    """Launches, and the slots that hold their buffers and scalars."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.device = workspace.device
        self.steps: list[Step] = []
        self.values: list[Any] = []
        self.scalars: dict[int, Scalar] = {}
        # For each depth of nesting, the slot of its scratch buffer and the bytes it needs.
        self._scratch: list[tuple[int, int]] = []
        self._scratch_in_use = 0
        self._uses_counter = False
        self._record = Launch("", {}, "", "")

    def attach(self, buffer: Any, root: object = None, start: int = 0) -> Memory:
        """Give a buffer a slot. Without a `root` it shares memory with no other."""
        self.values.append(buffer)
        slot = len(self.values) - 1
        return Memory(slot, ("slot", slot) if root is None else root, start)

    def upload(self, array: np.ndarray) -> Memory:
        return self.attach(self.workspace.upload(array))

    def counter(self) -> Memory:
        """A `uint` that is zero. The kernel that uses it must leave it so."""
        self._uses_counter = True
        return self.attach(self.workspace.counter)

    def scratch_bytes(self, size: int) -> Memory:
        """Memory that is this family's until it returns."""
        self.workspace.check_fits(size)
        level = self._scratch_in_use
        self._scratch_in_use += 1
        if level == len(self._scratch):
            self._scratch.append((self.attach(None).slot, 0))
        slot, largest = self._scratch[level]
        self._scratch[level] = slot, max(size, largest)
        return Memory(slot, ("slot", slot))

    def scratch(self, element: Element, shape: tuple[int, ...], row_multiple: int = 1) -> View:
        """A scratch array in C order, whose rows start at multiples of `row_multiple`."""
        padded = (*shape[:-1], *(-(-row // row_multiple) * row_multiple for row in shape[-1:]))
        memory = self.scratch_bytes(math.prod(padded) * element.size)
        return View(memory, element, 0, shape, dense_strides(padded))

    @contextlib.contextmanager
    def scope(self, record: Launch) -> Iterator[None]:
        """Launches inside belong to `record`, and scratch taken inside is given back.

        An exception takes those launches back, so that another family can be tried.
        """
        outer, steps, scratch = (
            (self._record, self._scratch_in_use),
            len(self.steps),
            self._scratch.copy(),
        )
        self._record = record
        try:
            yield
        except Exception:
            del self.steps[steps:]
            self._scratch = scratch
            raise
        finally:
            self._record, self._scratch_in_use = outer

    def report_fitted(self, parameters: Mapping[str, int]) -> None:
        """The family's next launches run with these values, and not those that it was given."""
        fitted = {**self._record.parameters, **parameters}
        self._record = dataclasses.replace(self._record, parameters=fitted)

    def launch(
        self, source: Source, name: str, groups: int, group_size: int, *arguments: Argument
    ) -> None:
        """Add a launch of `groups` work-groups of the kernel `name`."""
        if any(isinstance(argument, Scalar) and argument.held for argument in arguments):
            source = source._replace(constants=(*source.constants, ("held_scalars", True)))
            arguments = tuple(each for argument in arguments for each in _with_place(argument))
        buffers, scalars = [], []
        for position, argument in enumerate(arguments):
            if isinstance(argument, Memory):
                buffers.append((position, argument.slot))
            elif isinstance(argument, Scalar):
                value = argument.value if argument.element.is_complex else argument.value.real
                slot = self.attach(value).slot
                self.scalars[slot] = argument
                scalars.append((position, slot))
        types = [_kernel_type(argument) for argument in arguments]
        virtual = tuple(at for at, slot in buffers if isinstance(self.values[slot], cl.SVMPointer))
        kernel = self.workspace.programs.kernel(source, name, types, group_size, virtual)
        sizes = (groups * group_size,), (group_size,)
        slots = [slot for _, slot in scalars]
        numbers_in = operator.itemgetter(*slots) if slots else operator.itemgetter(slice(0))
        self.steps.append(
            Step(kernel, *sizes, list(arguments), buffers, scalars, numbers_in, self._record)
        )

    def submit(self, values: list[Any], wait_for: Sequence[cl.Event]) -> cl.Event:
        """Enqueue the launches with `values` in their slots, and return the last one's event.

        It puts the scratch buffers in `values`, so give it a list of its own.
        """
        workspace = self.workspace
        queue = workspace.queue
        if not self.steps:
            return cl.enqueue_marker(queue, wait_for=wait_for)
        in_order, programs = workspace.in_order, workspace.programs
        takes_turns = not in_order and (self._scratch or self._uses_counter)
        if in_order and len(wait_for) == 1 and wait_for[0] is workspace.last_event:
            wait_for = ()
        settings = programs.last_arguments
        with programs.lock:
            for level, (slot, needed) in enumerate(self._scratch):
                values[slot] = workspace.scratch_buffer(level, needed)
            # Out of order, only calls that share scratch memory wait for each other.
            if takes_turns and workspace.last_scratch_user is not None:
                wait_for = [*wait_for, workspace.last_scratch_user]
            for kernel, size, group_size, arguments, buffers, scalars, numbers_in, _ in self.steps:
                setting = arguments, numbers_in(values)
                if settings.get(id(kernel)) == setting:
                    # The kernel still has the rest. Setting one scalar costs more than all do.
                    for position, slot in buffers:
                        kernel.set_arg(position, values[slot])
                else:
                    filled = arguments.copy()
                    for position, slot in buffers + scalars:
                        filled[position] = values[slot]
                    # Setting them may fail halfway.
                    settings[id(kernel)] = None
                    kernel.set_args(*filled)
                    settings[id(kernel)] = setting
                event = cl.enqueue_nd_range_kernel(queue, kernel, size, group_size, None, wait_for)
                wait_for = () if in_order else (event,)
            workspace.last_event = event
            if takes_turns:
                workspace.last_scratch_user = event
        for launches in active_traces.get():
            launches.extend(
                dataclasses.replace(step.record, parameters=dict(step.record.parameters))
                for step in self.steps
            )
        return event


def _with_place(argument: Argument) -> tuple[Argument, ...]:
    """Under HELD_SCALARS, each scalar comes with the buffer and the offset where it may lie."""
    if not isinstance(argument, Scalar):
        return (argument,)
    held = argument.held
    return (argument, held.memory, held.offset) if held else (argument, None, 0)


def _kernel_type(argument: Argument) -> np.dtype[Any] | None:
    if isinstance(argument, Scalar):
        return argument.element.wide.dtype
    if isinstance(argument, bytes):
        return np.dtype(f"V{len(argument)}")
    return _LONG if isinstance(argument, int) else None
