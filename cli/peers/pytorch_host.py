"""PyTorch on the same GPU, from numpy arrays to a numpy array."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.cli.peers.peer import Contestant
from clblas.cli.peers.pytorch import torch_on
from clblas.core.elements import BFLOAT16
from clblas.workloads.case import Case, Work
from clblas.workloads.maker import operated


class PyTorchFromHost:
    name = "PyTorch"

    def __init__(self, device_name: str) -> None:
        self._torch = torch_on(device_name)

    def contestant(self, case: Case, work: Work) -> Contestant | None:
        if case.routine != "gemm" or case.element is BFLOAT16:
            return None
        given, tensor = work.arguments, self._torch.from_numpy
        a, b = (tensor(operated(given[name], given[f"trans_{name}"])) for name in "ab")
        # A result in Fortran order is the transpose of one that PyTorch can copy in one piece.
        out = tensor(np.empty_like(given["c"]).T) if "c" in given else None

        def run() -> NDArray[Any]:
            product = b.cuda().T @ a.cuda().T
            result: NDArray[Any] = (product.cpu() if out is None else out.copy_(product)).numpy().T
            return result

        return Contestant(run, lambda: None, run)
