"""What is not BLAS, written with numpy as a user would write it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from clblas.cli.peers.peer import Contestant, arrays_of
from clblas.cli.peers.signals import draws
from clblas.workloads.case import Case, Work
from clblas.workloads.recipes.convolution import columns_of
from clblas.workloads.recipes.layers import layer_norm, rms_norm, rotary
from clblas.workloads.recipes.reductions import log_softmax, logsumexp, softmax
from clblas.workloads.trial import SPIN_SECONDS


def _conv2d(x: Any, w: Any, padding: int, **_: int) -> Any:
    columns = columns_of(x, w.shape[-1]) if padding else x.reshape(*x.shape[:2], -1)
    return w.reshape(len(w), -1) @ columns


def _attention(q: Any, k: Any, v: Any, causal: int) -> Any:
    scores = (q * q.shape[-1] ** -0.5) @ k.swapaxes(-1, -2)
    if causal:
        queries, keys = scores.shape[-2:]
        scores += np.where(np.tri(queries, keys, keys - queries, bool), 0, -np.inf).astype(q.dtype)
    return softmax(scores) @ v


_CALLS: dict[str, Callable[..., Any]] = {
    "relu": lambda x, out: np.maximum(x, 0, out=out),
    "exp": lambda x, out: np.exp(x, out=out),
    "ispositive": lambda x, out: np.greater(x, 0, out=out),
    "add": lambda x1, x2, out: np.add(x1, x2, out),
    "multiply_row": lambda x1, x2, out: np.multiply(x1, x2, out),
    "subtract_column": lambda x1, x2, out: np.subtract(x1, x2, out),
    "sum_along": lambda x, axis, out: np.sum(x, axis, out=out),
    "max_along": lambda x, axis, out: np.max(x, axis, out=out),
    "softmax": lambda x, axis, out: softmax(x, axis),
    "log_softmax": lambda x, axis, out: log_softmax(x, axis),
    "logsumexp": lambda x, axis, out: logsumexp(x, axis),
    "argmax": lambda x, axis, out: np.argmax(x, axis, out=out),
    "var": lambda x, axis, out: np.var(x, axis, out=out),
    "cumulative_sum": lambda x, axis, out: np.cumsum(x, axis, out=out),
    "layer_norm": layer_norm,
    "rms_norm": rms_norm,
    "rotary": rotary,
    "take": lambda x, indices, axis: x.take(indices, axis),
    "squared_distances": lambda x, y, axis: ((x - y) ** 2).sum(axis),
    "add_at": lambda x, indices, values: np.add.at(x, indices, values),
    "searchsorted": np.searchsorted,
    "flatnonzero": lambda mask, count: np.flatnonzero(mask),
    "sort": lambda x, axis: np.sort(x, axis, stable=True),
    "argsort": lambda x, axis: np.argsort(x, axis, stable=True),
    "top_k": lambda x, k, axis: np.argpartition(x, -k, axis),
    "potrf_stack": lambda a, lower: np.linalg.cholesky(a, upper=not lower),
    # This is numpy's shortest way to an LU factorisation, though it keeps no factors.
    "getrf_stack": np.linalg.slogdet,
    "geqrf_stack": lambda a: np.linalg.qr(a, "raw"),
    "solve": np.linalg.solve,
    "solve_stack": np.linalg.solve,
    "det": lambda a, in_logarithms: np.linalg.det(a),
    **dict.fromkeys(("eigh", "eigh_stack"), lambda a, **_: np.linalg.eigh(a)),
    **dict.fromkeys(("svd", "svd_stack"), lambda a, **_: np.linalg.svd(a, full_matrices=False)),
    "eigvalsh": lambda a, **_: np.linalg.eigvalsh(a),
    "svdvals": lambda a, **_: np.linalg.svdvals(a),
    "conv2d": _conv2d,
    "attention": _attention,
}


class Numpy:
    name = "numpy"

    def contestant(self, case: Case, work: Work) -> Contestant | None:
        if draw := draws(np, case):
            return Contestant(draw, lambda: None)
        if case.routine not in _CALLS or case.element.is_narrow:
            return None
        given = work.arguments | {name: a.copy("K") for name, a in arrays_of(work).items()}
        return Contestant(
            functools.partial(_CALLS[case.routine], **given), lambda: None, rest=SPIN_SECONDS
        )
