"""CLBlast, through its C interface, on the same queue."""

from __future__ import annotations

import ctypes
import ctypes.util
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clblas.cli.peers.peer import Contestant, arrays_of, prefixed_name, raw_bytes, shaped_like
from clblas.cli.peers.standard import REDUCTIONS, Flag, Operand, standard_arguments
from clblas.runtime.streams import stream_of
from clblas.workloads.case import Case, Work

_BY_COLUMNS = 102
_FIRST_OF_FLAG = {"trans": 111, "lower": 121, "diag": 131, "side": 141}


class ClBlast:
    name = "CLBlast"

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._library = ctypes.CDLL(ctypes.util.find_library("clblast") or "libclblast.so.1")
        self._queue = queue

    def contestant(self, case: Case, work: Work) -> Contestant | None:
        standard, name = standard_arguments(case, work), prefixed_name(case)
        name = f"i{name[1:].capitalize()}" if name[0] == "i" else name.capitalize()
        function = getattr(
            self._library, "CLBlast" + name.replace("_strided_batched", "StridedBatched"), None
        )
        if standard is None or function is None or case.element.is_narrow:
            return None
        stream, arrays = stream_of(self._queue), arrays_of(work)
        buffers = {name: stream.upload(array) for name, array in arrays.items()}
        if case.routine in REDUCTIONS:
            buffers["result"] = stream.allocate(16)
            standard.insert(1, Operand("result", None))

        is_level_one = "a" not in arrays and "ap" not in arrays
        arguments: list[Any] = [] if is_level_one else [_BY_COLUMNS]
        for item in standard:
            if isinstance(item, Operand):
                steps = (ctypes.c_size_t(step) for step in (0, *item[1:]) if step is not None)
                arguments += ctypes.c_void_p(buffers[item.name].int_ptr), *steps
            elif isinstance(item, Flag):
                arguments.append(_FIRST_OF_FLAG[item.kind] + item.value)
            else:
                arguments.append(ctypes.c_size_t(item) if isinstance(item, int) else item)
        arguments += ctypes.byref(ctypes.c_void_p(self._queue.int_ptr)), None

        def run() -> object:
            if status := function(*arguments):
                raise RuntimeError(f"it answered with status {status}")
            return buffers

        def output() -> NDArray[Any]:
            raw = np.empty_like(raw_bytes(arrays[work.outputs[0]]))
            cl.enqueue_copy(self._queue, raw, buffers[work.outputs[0]])
            return shaped_like(arrays[work.outputs[0]], raw)

        return Contestant(run, self._queue.finish, output if work.outputs else None)
