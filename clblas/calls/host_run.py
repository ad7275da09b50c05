"""The part of a prepared call that deals with arrays on the host."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from clblas.calls.call import Call
from clblas.calls.results import Result
from clblas.core.errors import RecordingError
from clblas.runtime.in_place import (
    BUFFER_ALIGNMENT,
    copy_to_buffers,
    run_in_place,
    submit_with_copies,
)
from clblas.runtime.staged_run import StagedRun
from clblas.runtime.transfers import aligned_bytes


class HostRun:
    def __init__(self, call: Call, place: Mapping[str, int], wanted: Sequence[Result]) -> None:
        plan, self._new = call.plan, call.host.results
        self._plan = plan
        self._checks = [(place[name], check) for name, check in call.checks.items()]
        # A recording can hold numbers, as it holds scalars, but not arrays.
        written = {transfer.target.array for transfer in plan.transfers if transfer.target}
        self._unrecordable = [
            name
            for index, (name, array) in enumerate(call.host_arrays.items())
            if call.is_on_host or array.ndim or index in written
        ]
        self._positions = [place[name] for name in call.host_arrays]
        waits = call.is_on_host or any(transfer.target for transfer in plan.transfers)
        self._submit: Callable[..., cl.Event]
        if plan.device.shares_host_memory:
            self._submit = functools.partial(run_in_place if waits else submit_with_copies, plan)
        else:
            self._submit = StagedRun(plan, waits)
        # For each result: the position of the argument that it is, or else its view, and its
        # place among a run's arrays unless it is empty.
        places = {view.memory: len(self._positions) + i for i, view in enumerate(self._new)}
        self._results: list[Any] = [
            place[name] if name else (view, places.get(view.memory)) for view, name in wanted
        ]

    def submit(
        self, given: Sequence[Any], values: list[Any], wait_for: Sequence[cl.Event]
    ) -> tuple[cl.Event, list[Any]]:
        """The last launch's event, and the run's arrays: the operands, and then the new ones."""
        arrays = self._operands(given)
        for view in self._new:
            memory = aligned_bytes(view.size * view.element.size, BUFFER_ALIGNMENT)
            arrays.append(memory.view(view.element.dtype))
        return self._submit(values, arrays, wait_for), arrays

    def fix_numbers(self, given: Sequence[Any], values: list[Any]) -> None:
        """Give each operand a buffer that holds its present value, for a recording."""
        if self._unrecordable:
            raise RecordingError(
                f"{self._unrecordable[0]} is on the host, but a recording runs on device arrays "
                "alone; put it on the device before the recording"
            )
        copy_to_buffers(self._plan, values, self._operands(given))

    def _operands(self, given: Sequence[Any]) -> list[Any]:
        for position, check in self._checks:
            check(given[position])
        return [np.asarray(given[position]) for position in self._positions]

    def results(self, given: Sequence[Any], arrays: list[Any]) -> tuple[Any, ...]:
        made = []
        for result in self._results:
            if type(result) is int:
                made.append(given[result])
                continue
            view, index = result
            if index is None:
                made.append(np.empty(view.shape, view.element.dtype))
            elif view.shape:
                flat = arrays[index]
                memory = flat.view(np.uint8)
                made.append(np.ndarray(view.shape, flat.dtype, memory, 0, view.byte_strides))
            else:
                made.append(arrays[index].item())
        return tuple(made)
