"""Runs one text with numpy on the host and with `clblas.numpy` on a device, and compares."""

import warnings

import ml_dtypes
import numpy as np

import clblas

# Each of these takes a few roundings, and no sum here is long.
ROUNDINGS = 32


def assert_same(got, expected, roundings=ROUNDINGS):
    if isinstance(expected, tuple | list):
        assert len(got) == len(expected)
        for own, theirs in zip(got, expected, strict=True):
            assert_same(own, theirs, roundings)
        return
    if not isinstance(expected, np.ndarray | np.generic):
        assert got == expected
        return
    assert isinstance(got, clblas.Array)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(got.get(), expected)
        return
    values, right = (np.asarray(each).astype(complex) for each in (got, expected))
    allowed = roundings * float(ml_dtypes.finfo(expected.dtype).eps)
    scale = np.abs(right[np.isfinite(right)]).max(initial=0)
    np.testing.assert_allclose(values, right, rtol=0, atol=allowed * scale)


def outcome(text, names):
    """The value of the last of some statements."""
    *statements, last = text.split("; ")
    exec("\n".join(statements), names)
    return eval(last, names)


def on_both(text, arrays, place=clblas.asarray, run=outcome):
    """The text has `np` for numpy itself, whose functions dispatch, and `xp` for either module."""
    used = {name: each for name, each in arrays.items() if name in text}
    with warnings.catch_warnings(action="ignore"):
        expected = outcome(text, {"np": np, "xp": np} | {n: a.copy() for n, a in used.items()})
    names = {"np": np, "xp": clblas.numpy} | {name: place(each) for name, each in used.items()}
    return run(text, names), expected
