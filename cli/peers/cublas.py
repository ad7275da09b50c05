"""cuBLAS, through its C interface. PyTorch or CuPy supplies the library, a handle and memory."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import NDArray

from clblas.cli.peers.peer import Contestant, arrays_of, shaped_like
from clblas.cli.peers.pytorch import torch_on
from clblas.cli.peers.standard import REDUCTIONS, Flag, Operand, standard_arguments
from clblas.routines.blas.names import standard_name
from clblas.routines.blas.standard import Kind
from clblas.runtime.transfers import raw_bytes
from clblas.workloads.case import Case, Work

# The values of cudaDataType, by prefix.
_DATA_TYPES = {"s": 0, "d": 1, "h": 2, "c": 4, "z": 5, "b": 14}
_COMPUTE_32F, _COMPUTE_64F, _COMPUTE_TF32 = 68, 70, 77
_DEFAULT_ALGORITHM = -1
_GEMMS = {"gemm": "GemmEx", "gemm_strided_batched": "GemmStridedBatchedEx"}
_LIBRARY = "cublas64_{}.dll" if sys.platform == "win32" else "libcublas.so.{}"


class _Cuda(NamedTuple):
    major_version: int
    handle: int
    upload: Callable[[Any], Any]
    download: Callable[[Any], Any]
    address: Callable[[Any], int]
    finish: Callable[[], object]


def _from_torch(device_name: str) -> _Cuda:
    torch = torch_on(device_name)
    return _Cuda(
        int(torch.version.cuda.split(".")[0]),
        torch.cuda.current_blas_handle(),
        lambda raw: torch.from_numpy(raw).cuda(),
        lambda tensor: tensor.cpu().numpy(),
        lambda tensor: tensor.data_ptr(),
        torch.cuda.synchronize,
    )


def cupy_on(device_name: str) -> Any:
    import cupy

    runtime = cupy.cuda.runtime
    names = [
        runtime.getDeviceProperties(i)["name"].decode() for i in range(runtime.getDeviceCount())
    ]
    runtime.setDevice(names.index(device_name))
    return cupy


def _from_cupy(device_name: str) -> _Cuda:
    cupy = cupy_on(device_name)
    runtime = cupy.cuda.runtime
    return _Cuda(
        runtime.runtimeGetVersion() // 1000,
        cupy.cuda.device.get_cublas_handle(),
        cupy.asarray,
        cupy.asnumpy,
        lambda array: array.data.ptr,
        runtime.deviceSynchronize,
    )


class CuBlas:
    name = "cuBLAS"

    def __init__(self, device_name: str) -> None:
        try:
            self._cuda = _from_torch(device_name)
        except (ImportError, ValueError):
            self._cuda = _from_cupy(device_name)
        self._library = ctypes.CDLL(_LIBRARY.format(self._cuda.major_version))
        self._handle = ctypes.c_void_p(self._cuda.handle)

    def contestant(self, case: Case, work: Work) -> Contestant | None:
        standard = standard_arguments(case, work)
        is_gemm = case.routine in _GEMMS
        plain = f"{standard_name(case.routine, case.element).capitalize()}_v2"
        name = _GEMMS.get(case.routine, plain)
        function = getattr(self._library, f"cublas{name}", None)
        if standard is None or (function is None and case.routine != "omatcopy"):
            return None
        cuda, arrays = self._cuda, arrays_of(work)
        memory = {name: cuda.upload(raw_bytes(array)) for name, array in arrays.items()}
        if function is None:
            # The peer of any omatcopy is a plain copy.
            return Contestant(lambda: memory["b"].__setitem__(..., memory["a"]), cuda.finish)
        if case.routine == "trmm":
            standard.append(standard[-1])
        elif case.routine in REDUCTIONS:
            memory["result"] = cuda.upload(raw_bytes(arrays["x"])[:1].repeat(16))
            standard.append(Operand("result", None))

        arguments: list[Any] = [self._handle]
        for item in standard:
            if isinstance(item, Operand):
                arguments.append(ctypes.c_void_p(cuda.address(memory[item.name])))
                arguments += [_DATA_TYPES[case.element.prefix]] * is_gemm
                arguments += [] if item.step is None else [item.step]
                arguments += [] if item.stride is None else [ctypes.c_longlong(item.stride)]
            elif isinstance(item, Flag):
                arguments.append(1 - item.value if item.kind is Kind.TRIANGLE else item.value)
            else:
                arguments.append(item if isinstance(item, int) else ctypes.byref(item))
        if is_gemm:
            single = _COMPUTE_TF32 if work.arguments.get("precision") == "tf32" else _COMPUTE_32F
            arguments += _COMPUTE_64F if case.element.is_double else single, _DEFAULT_ALGORITHM
        # Like ours, a reduction leaves its result on the device and does not wait.
        self._library.cublasSetPointerMode_v2(self._handle, int(case.routine in REDUCTIONS))

        def run() -> object:
            if status := function(*arguments):
                raise RuntimeError(f"it answered with status {status}")
            return memory

        def output() -> NDArray[Any]:
            return shaped_like(arrays[work.outputs[0]], cuda.download(memory[work.outputs[0]]))

        return Contestant(run, cuda.finish, output if work.outputs else None)
