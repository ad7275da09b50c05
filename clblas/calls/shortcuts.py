"""Straight-line code for a call that comes again and again, on private arrays of the same layouts.

The general way's loops take Python half as long as a GPU's driver takes for the launch. A shortcut
is that way unrolled for one plan, behind tests that the call would have had that plan's key. The
tests are stricter than the key: every number must be the same.
"""

from __future__ import annotations

import itertools
import os
import sys
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from math import copysign
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clblas.calls.array import Array
from clblas.dispatch.operation import active_overrides
from clblas.runtime.driver_errors import StatusError
from clblas.runtime.plan import Plan
from clblas.runtime.recorder import active_recorder
from clblas.runtime.trace import active_traces

# It takes a call's arguments, and gives its result, or None if it does not serve this call.
Shortcut = Callable[..., Any]

_PLAIN_TYPES = frozenset((type(None), bool, int, str, float, np.float32, np.float64))
_LAYOUT = itertools.repeat("_layout_token")


class Outline(NamedTuple):
    """What a prepared call does around its plan. Arguments go by their positions."""

    plan: Plan
    # The plan's values, with this call's numbers in them.
    values: list[Any]
    # (slot, position) for each array, and (slot, capacity) for each new buffer
    arrays: list[tuple[int, int]]
    new: list[tuple[int, int]]
    # The argument that it writes and returns, or else what makes its result, of the values and of
    # the event or span that writes it.
    result: int | Callable[[list[Any], Any], Array]


class Shortcuts(dict[Hashable, "weakref.ref[Shortcut]"]):
    """A routine's shortcuts, by `signature_of`. Each goes when its plan does."""

    def add(self, signature: Hashable, shortcut: Shortcut) -> None:
        def remove(reference: weakref.ref[Shortcut]) -> None:
            if self.get(signature) is reference:
                self.pop(signature, None)

        self[signature] = weakref.ref(shortcut, remove)
        _in_use[id(self)] = self


_in_use: dict[int, Shortcuts] = {}


def signature_of(keywords: Any, given: Sequence[Any]) -> Hashable:
    """Each array's token and each other argument's type, found without a loop in Python."""
    return (*keywords, *map(getattr, given, _LAYOUT, map(type, given)))


def shortcut_for(outline: Outline, given: Sequence[Any]) -> Shortcut | None:
    """A shortcut for calls like this one, if its arguments allow one."""
    workspace, positions = outline.plan.workspace, {at for _, at in outline.arrays}
    for position, value in enumerate(given):
        if position not in positions:
            if type(value) not in _PLAIN_TYPES:
                return None
        elif not (type(value) is Array and value._layout_token and value.allocator is None):
            return None
    names: dict[str, Any] = {
        "overrides": active_overrides.get,
        "recorder": active_recorder.get,
        "traces": active_traces.get,
        "copysign": copysign,
        "timeline": workspace.timeline,
        "scratch": workspace.scratch,
        "queue": workspace.queue,
        "users_queue": given[min(positions)].queue,
        "lock": workspace.programs.lock,
        "take": workspace.results.take,
        "enqueue": cl.enqueue_nd_range_kernel,
        "StatusError": StatusError,
    }

    def named(value: object) -> str:
        """Values never enter the source as text."""
        names[name := f"constant{len(names)}"] = value
        return name

    lines = [*_tests(outline, given, named), *_launches(outline, named)]
    parameters = ", ".join(f"given{position}" for position in range(len(given)))
    exec("\n    ".join([f"def shortcut({parameters}):", *lines]), names)
    # Left among its own globals, it would outlive its plan until the garbage collector came.
    shortcut: Shortcut = names.pop("shortcut")
    return shortcut


def _tests(outline: Outline, given: Sequence[Any], named: Callable[[Any], str]) -> Iterator[str]:
    positions = sorted({at for _, at in outline.arrays})
    faults = ["overrides()", "recorder()", "traces()"]
    for at, value in enumerate(given):
        if at in positions:
            yield f"own{at} = given{at}.__dict__"
            yield f"buffer{at} = own{at}['base_data']"
            faults += [
                f"getattr(own{at}['events'], 'timeline', None) is not timeline",
                f"own{at}['queue'] is not users_queue",
            ]
        elif value is not None:
            faults.append(f"given{at} != {named(value)}")
            if isinstance(value, float | np.floating) and value == 0:
                faults.append(f"copysign(1.0, given{at}) != {named(copysign(1, value))}")
    for one, other in itertools.combinations(positions, 2):
        is_shared = given[one].base_data is given[other].base_data
        faults.append(f"buffer{one} {'is not' if is_shared else 'is'} buffer{other}")
    if outline.new:
        faults.append(f"own{outline.arrays[0][1]}['allocator'] is not None")
    yield f"if {' or '.join(faults)}: return None"


def _launches(outline: Outline, named: Callable[[Any], str]) -> Iterator[str]:
    plan, skips_events = outline.plan, outline.plan.workspace.skips_events
    varying = {slot: f"buffer{position}" for slot, position in outline.arrays}
    for slot, capacity in outline.new:
        yield f"new{slot} = take({capacity})"
        varying[slot] = f"new{slot}"
    yield "with lock:"
    for level, (slot, size) in enumerate(plan.scratch_needs):
        yield f"    scratch{level} = scratch.at_least({level}, {size})"
        varying[slot] = f"scratch{level}"
    values = [varying.get(slot) or named(value) for slot, value in enumerate(outline.values)]
    listed = f"[{', '.join(values)}]"
    for launcher in plan.launchers:
        step, last = launcher.step, named(launcher.last)
        numbers = named(launcher.numbers_in(outline.values))
        yield f"    if {last}[0] is {named(step.buffers)} and {last}[1] == {numbers}:"
        set_argument = named(step.kernel.set_arg)
        yield from (f"        {set_argument}({at}, {values[slot]})" for at, slot in step.buffers)
        yield f"    else: {named(launcher.set_arguments)}({listed})"
        if skips_events:
            yield f"    if status := {named(launcher.without_event)}():"
            yield "        raise StatusError('clEnqueueNDRangeKernel', status)"
        else:
            yield f"    last = enqueue(queue, {', '.join(map(named, step[:3]))})"
    if skips_events:
        yield "last = timeline.open_span or timeline.span()"
    if isinstance(outline.result, int):
        events = f"own{outline.result}['events']"
        yield f"{events}.span = last" if skips_events else f"{events}[:] = (last,)"
        yield f"return given{outline.result}"
    else:
        yield f"return {named(outline.result)}({listed}, last)"


def _after_fork() -> None:
    """The general way refuses a forked child."""
    for shortcuts in _in_use.values():
        shortcuts.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
