"""The host's BLAS and LAPACK, through SciPy and numpy. Their wheels bring OpenBLAS."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from clblas.cli.peers.peer import Contestant, arrays_of
from clblas.routines.blas.names import standard_name
from clblas.workloads.case import Case, Work
from clblas.workloads.maker import Maker, operated
from clblas.workloads.trial import SPIN_SECONDS

_LAPACK = "potrf", "getrf", "geqrf", "laswp"


class OpenBlas:
    name = "OpenBLAS"

    def contestant(self, case: Case, work: Work) -> Contestant | None:
        if case.element.is_narrow:
            return None
        given = work.arguments | {name: a.copy("K") for name, a in arrays_of(work).items()}
        run = _through_scipy(case, given) or _through_numpy(case, given)
        if run is None:
            return None
        # A plain copy stands in for omatcopy, so its output is not that of the case.
        is_checked = work.outputs and case.routine != "omatcopy"
        output = (lambda: given[work.outputs[0]]) if is_checked else None
        return Contestant(run, lambda: None, output, SPIN_SECONDS)


def _through_scipy(case: Case, given: dict[str, Any]) -> Callable[[], object] | None:
    with contextlib.suppress(ImportError, AttributeError):
        from scipy.linalg import blas, lapack

        arguments = {name: value for name, value in given.items() if name != "precision"}
        if case.routine == "geqrf":
            # With the default work space, LAPACK would work in blocks of three columns.
            arguments["lwork"] = 256 * case.size[1]
        return functools.partial(
            getattr(
                lapack if case.routine in _LAPACK else blas,
                standard_name(case.routine, case.element),
            ),
            **arguments,
        )
    return None


def _through_numpy(case: Case, given: dict[str, Any]) -> Callable[[], object] | None:
    if case.routine in ("gemm", "gemm_strided_batched", "matmul"):
        a, b = (operated(given[name], given.get(f"trans_{name}", 0)) for name in "ab")
        return functools.partial(np.matmul, a, b, out=given.get("c", given.get("out")))
    if case.routine == "quantized_linear":
        # Dense weights stand in for the quantised ones. For one row, numpy calls sgemv.
        dense = Maker(case).array(case.size[1], given["x"].shape[1], order="C")
        return functools.partial(np.matmul, given["x"], dense.T)
    if case.routine == "omatcopy":
        return functools.partial(np.copyto, given["b"].ravel("K"), given["a"].ravel("K"))
    return None
