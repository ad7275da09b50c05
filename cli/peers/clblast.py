"""CLBlast, through its C interface, on the same queue."""

from __future__ import annotations

import ctypes
import ctypes.util
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clblas.cli.peers.peer import Contestant, arrays_of, shaped_like
from clblas.cli.peers.standard import REDUCTIONS, Flag, Operand, standard_arguments
from clblas.routines.blas.names import INDEX_STEMS, standard_name
from clblas.routines.blas.standard import SIGNATURES, Kind
from clblas.runtime.transfers import raw_bytes
from clblas.runtime.workspaces import workspace_of
from clblas.workloads.case import Case, Work

_BY_COLUMNS, _CROSS_CORRELATION = 102, 151
# CLBlast's time for a banded product grows as the square of the length, to hours on a CPU.
_BANDED_PRODUCTS, _LONGEST_BAND = ("gbmv", "sbmv", "hbmv", "tbmv"), 50_000
_FIRST_OF_FLAG = {Kind.TRANSPOSE: 111, Kind.TRIANGLE: 121, Kind.DIAGONAL: 131, Kind.SIDE: 141}


class ClBlast:
    name = "CLBlast"

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._library = ctypes.CDLL(ctypes.util.find_library("clblast") or "libclblast.so.1")
        self._queue = queue

    def contestant(self, case: Case, work: Work) -> Contestant | None:
        if case.routine == "conv2d":
            return None if case.element.is_narrow else self._convolution(case, work)
        if case.routine in _BANDED_PRODUCTS and case.size[0] > _LONGEST_BAND:
            return None
        standard, name = standard_arguments(case, work), standard_name(case.routine, case.element)
        name = f"i{name[1:].capitalize()}" if case.routine in INDEX_STEMS else name.capitalize()
        function = getattr(
            self._library, "CLBlast" + name.replace("_strided_batched", "StridedBatched"), None
        )
        if standard is None or function is None or case.element.is_narrow:
            return None
        workspace, arrays = workspace_of(self._queue), arrays_of(work)
        buffers = {name: workspace.upload(array) for name, array in arrays.items()}
        if case.routine in REDUCTIONS:
            buffers["result"] = workspace.upload(np.zeros(16, np.uint8))
            standard.insert(1, Operand("result", None))

        is_level_one = case.routine in SIGNATURES and not SIGNATURES[case.routine].has_layout
        arguments: list[Any] = [] if is_level_one else [_BY_COLUMNS]
        for item in standard:
            if isinstance(item, Operand):
                steps = (ctypes.c_size_t(step) for step in (0, *item[1:]) if step is not None)
                arguments += ctypes.c_void_p(buffers[item.name].int_ptr), *steps
            elif isinstance(item, Flag):
                arguments.append(_FIRST_OF_FLAG[item.kind] + item.value)
            else:
                arguments.append(ctypes.c_size_t(item) if isinstance(item, int) else item)
        output = next(((buffers[name], arrays[name]) for name in work.outputs), None)
        return self._ready(function, arguments, list(buffers.values()), output)

    def _convolution(self, case: Case, work: Work) -> Contestant:
        images, channels, side, filters, kernel = case.size
        padding = work.arguments["padding"]
        out_side = side + 2 * padding + 1 - kernel
        result = np.zeros((images, filters, out_side, out_side), case.element.dtype)
        arrays = work.arguments["x"], work.arguments["w"], result
        buffers = [workspace_of(self._queue).upload(array) for array in arrays]
        stride = dilation = 1
        pairs = [n for n in (side, kernel, padding, stride, dilation) for _ in range(2)]
        arguments: list[Any] = [
            _CROSS_CORRELATION,
            *map(ctypes.c_size_t, (channels, *pairs, filters, images)),
        ]
        for buffer in buffers:
            arguments += ctypes.c_void_p(buffer.int_ptr), ctypes.c_size_t(0)
        function = getattr(self._library, f"CLBlast{case.element.prefix.upper()}convgemm")
        return self._ready(function, arguments, buffers, (buffers[-1], result))

    def _ready(
        self,
        function: Callable[..., int],
        arguments: list[Any],
        buffers: list[cl.Buffer],
        output: tuple[cl.Buffer, NDArray[Any]] | None,
    ) -> Contestant:
        """`output` is the buffer that is written, and an array that is laid out like it."""
        queue = ctypes.byref(ctypes.c_void_p(self._queue.int_ptr))

        def run() -> object:
            if status := function(*arguments, queue, None):
                raise RuntimeError(f"it answered with status {status}")
            return buffers

        def download(buffer: cl.Buffer, like: NDArray[Any]) -> NDArray[Any]:
            raw = np.empty_like(raw_bytes(like))
            cl.enqueue_copy(self._queue, raw, buffer)
            return shaped_like(like, raw)

        return Contestant(run, self._queue.finish, output and functools.partial(download, *output))
