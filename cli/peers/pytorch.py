"""PyTorch on the same GPU or on the CPU, for what is not BLAS."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.cli.peers.peer import Contestant, arrays_of
from clblas.runtime.transfers import raw_bytes
from clblas.workloads.case import Case, Work
from clblas.workloads.trial import SPIN_SECONDS, seconds_per_call


def torch_on(device_name: str) -> Any:
    """The `torch` module, with this GPU as its current one."""
    import torch

    names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    torch.cuda.set_device(names.index(device_name))
    return torch


class PyTorch:
    name = "PyTorch"

    def __init__(self, device_name: str | None) -> None:
        """Without a GPU's name it runs on the CPU."""
        torch = torch_on(device_name) if device_name else importlib.import_module("torch")
        self._place = "cuda" if device_name else "cpu"
        self._finish = torch.cuda.synchronize if device_name else lambda: None
        # Strict float32, like ours, and the fastest of cuDNN's algorithms.
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
        self._torch, self._svd_driver = torch, "gesvdj" if device_name else None

    def contestant(self, case: Case, work: Work) -> Contestant | None:
        functional, linalg = self._torch.nn.functional, self._torch.linalg
        calls: dict[str, Callable[..., Any]] = {
            "linear": lambda a, b, bias, **_: functional.gelu(functional.linear(a, b.T, bias)),
            **dict.fromkeys(
                ("conv2d", "depthwise_conv2d", "grouped_conv2d"),
                lambda x, w, **given: functional.conv2d(x, w, **given),
            ),
            "max_pool2d": lambda x, **given: functional.max_pool2d(x, **given),
            "avg_pool2d": lambda x, **given: functional.avg_pool2d(x, **given),
            "gelu": lambda x, out: functional.gelu(x, out=out),
            "sum_along": lambda x, axis, out: self._torch.sum(x, axis, out=out),
            "max_along": lambda x, axis, out: self._torch.amax(x, axis, out=out),
            "log_softmax": lambda x, axis, **_: functional.log_softmax(x, axis),
            "logsumexp": lambda x, axis, out: self._torch.logsumexp(x, axis, out=out),
            "add": lambda x1, x2, out: self._torch.add(x1, x2, out=out),
            "multiply_row": lambda x1, x2, out: self._torch.mul(x1, x2, out=out),
            "subtract_column": lambda x1, x2, out: self._torch.sub(x1, x2, out=out),
            "softmax": lambda x, axis, **_: functional.softmax(x, axis),
            "argmax": lambda x, axis, out: self._torch.argmax(x, axis),
            "var": lambda x, axis, out: self._torch.var(x, axis, correction=0),
            "cumulative_sum": lambda x, axis, out: self._torch.cumsum(x, axis, out=out),
            "layer_norm": lambda x, **given: functional.layer_norm(x, x.shape[-1:], **given),
            "rms_norm": lambda x, weight: functional.rms_norm(x, x.shape[-1:], weight, 1e-6),
            "take": lambda x, indices, axis: x[indices] if axis == 0 else x[:, indices],
            "sort": lambda x, axis: x.sort(dim=axis, stable=True),
            "argsort": lambda x, axis: x.argsort(dim=axis, stable=True),
            "top_k": lambda x, k, axis: x.topk(k, axis),
            # These are cuSOLVER's, or for stacks cuBLAS's. Like ours, none waits.
            "potrf": lambda a, lower: linalg.cholesky_ex(a, upper=not lower),
            "getrf": lambda a: linalg.lu_factor_ex(a),
            "geqrf": lambda a: self._torch.geqrf(a),
            "solve": lambda a, b: linalg.solve_ex(a, b),
            "det": lambda a, in_logarithms: linalg.det(a),
            "eigh": lambda a, **_: linalg.eigh(a),
            "eigvalsh": lambda a, **_: linalg.eigvalsh(a),
            "svd": lambda a, **_: linalg.svd(a, full_matrices=False, driver=self._svd_driver),
            "svdvals": lambda a, **_: linalg.svdvals(a, driver=self._svd_driver),
            "attention": lambda q, k, v, causal: functional.scaled_dot_product_attention(
                q, k, v, is_causal=bool(causal)
            ),
        }
        if case.routine in ("quantized_linear", "float8_linear", "int8_linear"):
            is_on_gpu = self._place == "cuda"
            return Contestant(self._quantized(case, work), self._finish) if is_on_gpu else None
        if (name := case.routine.removesuffix("_stack")) not in calls:
            return None
        given = work.arguments | {key: self._tensor(a) for key, a in arrays_of(work).items()}
        call = calls[name]
        if name.startswith("svd") and self._place == "cuda":
            # cuSOLVER has a driver by QR and one by Jacobi's method. Only the second takes a stack.
            drivers = ("gesvdj",) if case.routine.endswith("_stack") else ("gesvd", "gesvdj")
            self._svd_driver = min(drivers, key=lambda each: self._seconds(each, call, given))
        rest = SPIN_SECONDS if self._place == "cpu" else 0
        return Contestant(lambda: call(**given), self._finish, rest=rest)

    def _seconds(self, driver: str, call: Callable[..., Any], given: dict[str, Any]) -> float:
        self._svd_driver = driver
        call(a=given["a"][..., :40, :40])
        return seconds_per_call(lambda: call(**given), self._torch.cuda.synchronize, 1)

    def _quantized(self, case: Case, work: Work) -> Callable[[], object]:
        """cuBLAS's product of 8-bit operands; or of dense weights, in place of quantised ones."""
        torch, x = self._torch, self._tensor(work.arguments["x"])
        if case.routine == "quantized_linear":
            dense = torch.rand(case.size[1], x.shape[1], dtype=x.dtype, device="cuda") * 2 - 1
            return lambda: x @ dense.T
        weight = self._tensor(work.arguments["weight"]).T
        if case.routine == "int8_linear":
            return lambda: torch._int_mm(x, weight)
        scales = [self._tensor(work.arguments[f"{name}_scale"]) for name in ("x", "weight")]
        dtype = getattr(torch, case.element.name)
        return lambda: torch._scaled_mm(x, weight, *scales, out_dtype=dtype)

    def _tensor(self, array: NDArray[Any]) -> Any:
        flat = self._torch.from_numpy(raw_bytes(array)).to(self._place, copy=True)
        strides = (np.array(array.strides) // array.itemsize).tolist()
        return flat.view(getattr(self._torch, array.dtype.name)).as_strided(array.shape, strides)
