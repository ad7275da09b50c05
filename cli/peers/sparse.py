"""SciPy's sparse matrices, and cuSPARSE through CuPy, which has the same interface."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from clblas.cli.peers.peer import Contestant
from clblas.cli.peers.signals import scipy_contestant
from clblas.workloads.case import Case, Work
from clblas.workloads.trial import SPIN_SECONDS


class SciPy:
    name = "SciPy"

    def contestant(self, case: Case, work: Work) -> Contestant | None:
        import scipy.sparse.linalg

        call = _call(case, work, scipy.sparse, np.asarray)
        if call is None:
            return scipy_contestant(case, work)
        return Contestant(call, lambda: None, call, SPIN_SECONDS if case.routine == "cg" else 0)


class CuSparse:
    name = "cuSPARSE"

    def __init__(self, device_name: str) -> None:
        import cupy
        import cupyx.scipy.sparse.linalg

        runtime = cupy.cuda.runtime
        devices = map(runtime.getDeviceProperties, range(runtime.getDeviceCount()))
        cupy.cuda.Device([each["name"].decode() for each in devices].index(device_name)).use()
        self._cupy, self._sparse = cupy, cupyx.scipy.sparse

    def contestant(self, case: Case, work: Work) -> Contestant | None:
        cupy = self._cupy
        # CuPy would copy a dense matrix of any other order at each call.
        call = _call(case, work, self._sparse, lambda array: cupy.asarray(array, order="F"))
        if call is None:
            return None
        return Contestant(call, cupy.cuda.runtime.deviceSynchronize, lambda: call().get())


def _call(
    case: Case, work: Work, sparse: Any, upload: Callable[[Any], Any]
) -> Callable[[], Any] | None:
    if case.routine not in ("csrmv", "csrmm", "cg"):
        return None
    given = work.arguments
    operand = upload(given["b" if case.routine == "cg" else "x"])
    arrays = tuple(upload(given[name]) for name in ("values", "columns", "row_starts"))
    matrix = sparse.csr_matrix(arrays, shape=(len(given["row_starts"]) - 1, len(operand)))
    if case.routine == "cg":
        return lambda: sparse.linalg.cg(matrix, operand, rtol=0, maxiter=given["iterations"])[0]
    return lambda: matrix @ operand
