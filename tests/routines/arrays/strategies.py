"""What the property tests of `clblas.arrays` and `clblas.image` draw from."""

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from tests.support import LAYOUTS, to_host

# The fixtures only change the device, and that holds for all examples.
examples = settings(
    max_examples=60,
    deadline=None,
    database=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
)
layouts = st.sampled_from(LAYOUTS)
generators = st.integers(0, 2**32).map(np.random.default_rng)


def shapes(least_axes=1, shortest=0, longest=9):
    return st.lists(st.integers(shortest, longest), min_size=least_axes, max_size=4).map(tuple)


def axes_of(shape):
    return st.integers(-len(shape), len(shape) - 1)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def any_bits(rng, shape, dtype):
    """Entries from the whole range of a dtype, with NaNs of every kind."""
    dtype = np.dtype(dtype)
    raw = rng.integers(0, 2 if dtype.kind == "b" else 256, (*shape, dtype.itemsize), np.uint8)
    return raw.view(dtype).reshape(shape)


def assert_same_bits(result, expected):
    got, expected = to_host(result), np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    assert got.tobytes() == expected.tobytes(), f"{got} is not {expected}"
