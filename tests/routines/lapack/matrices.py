"""Matrices of the kinds that LAPACK's testers use, and their measures of a residual."""

import numpy as np
import pytest

from clblas.core.elements import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, FULL_ELEMENTS
from tests.support import exact, random_array

# Every element builds kernels of its own, so two of them wait for the slow tests.
full_elements = pytest.mark.parametrize(
    "element",
    [FLOAT64, COMPLEX64, *(pytest.param(e, marks=pytest.mark.slow) for e in (FLOAT32, COMPLEX128))],
    ids=str,
)
# This is for tests whose complex forms another test has in the default run.
one_quick_element = pytest.mark.parametrize(
    "element",
    [pytest.param(e, marks=() if e is FLOAT64 else pytest.mark.slow) for e in FULL_ELEMENTS],
    ids=str,
)
KINDS = "graded", "rows", "columns", "nearly singular", "ones", "huge", "tiny"
# LAPACK's testers pass a ratio below 30.
THRESHOLD = 3


def adjoint(a):
    return np.conj(a).swapaxes(-1, -2)


def with_singular_values(rng, shape, values, element):
    u, v = (np.linalg.qr(exact(random_array(rng, (n, len(values)), element)))[0] for n in shape)
    return (u * values @ adjoint(v)).astype(element.dtype)


def hard_matrix(rng, shape, kind, element):
    limits, k = np.finfo(element.dtype), min(shape)
    a, span = random_array(rng, shape, element), np.log10(limits.max) * 0.7
    if kind == "graded":
        return with_singular_values(rng, shape, np.geomspace(1, limits.eps / 100, k), element)
    if kind == "nearly singular":
        return with_singular_values(rng, shape, np.r_[np.ones(k - 1), limits.eps], element)
    scales = {
        "rows": np.logspace(0, -span, shape[0])[:, None],
        "columns": np.logspace(-span, span, shape[1]),
        "huge": limits.max / 8 / max(shape),
        "tiny": limits.tiny / limits.eps,
    }
    return np.ones_like(a) if kind == "ones" else (a * scales[kind]).astype(element.dtype)


def definite(rng, shape, element):
    a = exact(random_array(rng, shape, element))
    product = a @ adjoint(a) + shape[-1] * np.eye(shape[-1])
    return ((product + adjoint(product)) / 2).astype(element.dtype)


def assert_residual(got, wanted, element, length, scale=None):
    """No column is further off than a sum of this length would be by rounding alone."""
    scale = np.abs(wanted).max(-2, keepdims=True, initial=0) if scale is None else scale
    allowed = THRESHOLD * max(length, 4) * element.epsilon * scale
    assert (np.abs(got - wanted) <= allowed).all()


def assert_orthonormal(q, element):
    q = exact(q)
    assert_residual(adjoint(q) @ q, np.eye(q.shape[-1]), element, q.shape[-2], 1)
