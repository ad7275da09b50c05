"""Every stored element goes in and out through the seams."""

import contextlib

import ml_dtypes
import numpy as np
import pytest

import clblas
from clblas.core.elements import (
    BOOLEAN,
    FLOAT8_E4M3,
    FLOAT8_E5M2,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INTEGERS,
    STORED,
    element_named,
)
from clblas.core.scalars import Scalar
from clblas.core.views import LOWER, MIRRORED
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.gemm.multiply import multiply
from clblas.families.gemm.product import Product
from tests.kernels.support import Bench
from tests.support import assert_close, exact, skip_unless_supported

PORTABLE_GEMMS = {"gemm_direct", "gemm_packed", "gemm_tiled"}

slow = pytest.mark.slow
every_float8 = pytest.mark.parametrize("element", [FLOAT8_E4M3, FLOAT8_E5M2], ids=str)


def converted(values, element):
    """`values` through `copy_matrix`, both as whole vectors and entry by entry."""
    bench = Bench()
    padded = np.resize(values, (-(-values.size // 512) * 16, 32))
    source, target = bench.view(padded), bench.view(np.zeros((2, *padded.shape), element.dtype))
    skip_unless_supported(source.element)
    plane = target._replace(shape=padded.shape)
    copy_matrix(bench.plan, source, plane._replace(strides=(64, 1)))
    for start in 0, 1:
        halves = plane._replace(strides=(64, 1), offset=32).sliced(1, start, 16, 2)
        copy_matrix(bench.plan, source.sliced(1, start, 16, 2), halves)
    by_vectors, by_entries = bench.result(target).reshape(-1, 2, 32).swapaxes(0, 1)
    assert_same(by_entries, by_vectors)
    return by_vectors.ravel()[: values.size]


def assert_same(result, expected):
    """Equal, with NaN in the same places and zeros of the same sign."""
    assert result.dtype == expected.dtype
    np.testing.assert_array_equal(exact(result), exact(expected))
    is_zero = exact(expected) == 0
    np.testing.assert_array_equal(*(np.signbit(exact(a))[is_zero] for a in (result, expected)))


def all_codes(element):
    return np.arange(256, dtype=np.uint8).view(element.dtype)


@every_float8
def test_every_float8_is_loaded_exactly(element):
    assert_same(converted(all_codes(element), FLOAT32), all_codes(element).astype(np.float32))


@every_float8
def test_every_float16_rounds_to_float8_as_in_ml_dtypes(element):
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(invalid="ignore", over="ignore"):
        assert_same(converted(values, element), values.astype(np.float32).astype(element.dtype))


@every_float8
@pytest.mark.parametrize("wide", [pytest.param(FLOAT32, marks=slow), FLOAT64], ids=str)
def test_float8_is_rounded_once_beside_every_tie(element, wide):
    steps = exact(all_codes(element)[:128])
    steps = steps[np.isfinite(steps)]
    # The step past the largest number is where a result overflows.
    ties = (steps + np.append(steps[1:], 2 * steps[-1] - steps[-2])).astype(wide.dtype) / 2
    limits = ml_dtypes.finfo(wide.dtype)
    values = [np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf), [limits.tiny, limits.max]]
    below = np.arange(len(steps))
    codes = np.concatenate([below, below + below % 2, below + 1, [0, len(steps)]])
    values = np.concatenate(values).astype(wide.dtype)
    expected = all_codes(element)[np.append(codes, codes + 128)]
    assert_same(converted(np.append(values, -values), element), expected)


@pytest.mark.parametrize(
    "element",
    [pytest.param(e, marks=() if e.name in ("int8", "uint64") else slow) for e in INTEGERS],
    ids=str,
)
def test_integers_are_loaded_whole_and_stored_with_saturation(element):
    limits = np.iinfo(element.dtype)
    integers = np.array([limits.min, 0, 1, 100, limits.max], element.dtype)
    reals = integers.astype(element.wide.dtype)
    assert_same(converted(integers, element.wide), reals)
    reals = np.append(reals, np.array([2.9, -0.9, np.nan, -np.inf, 1e30], reals.dtype))
    expected = [*integers.tolist(), 2, 0, 0, limits.min, limits.max]
    assert converted(reals, element).tolist() == expected


def test_booleans():
    values = np.array([0, -0.0, 0.25, -1, 256, np.nan, np.inf], np.float32)
    assert converted(values, BOOLEAN).tobytes() == values.astype(bool).tobytes()
    assert converted(np.array([0, 1, 255], np.uint8).view(bool), FLOAT32).tolist() == [0, 1, 1]


@slow
@pytest.mark.parametrize("shift", [0, 3])
def test_real_elements_convert_to_each_other(shift):
    reals = [element for element in STORED if not element.is_complex]
    for source, target in zip(reals, reals[shift:] + reals[:shift], strict=True):
        values = np.array([0, 1, 2, 7, 96]).astype(source.dtype)
        assert_same(converted(values, target), exact(values).astype(target.dtype))


@pytest.mark.parametrize(
    ("family", "names", "size"),
    [
        ("gemm_packed", ("float32", "int8", "float32"), (70, 50, 40)),
        ("gemm_direct", ("float16", "float8_e4m3fn", "float16"), (21, 19, 12)),
        ("gemm_tiled", ("float8_e5m2", "bfloat16", "float32"), (20, 24, 4100)),
        (None, ("uint8", "float32", "float32"), (300, 1, 300)),
        pytest.param(None, ("float16", "float16", "float8_e5m2"), (512, 512, 8), marks=slow),
        pytest.param(None, ("int8", "int8", "int32"), (300, 300, 100), marks=slow),
        pytest.param(None, ("float32", "int32", "float64"), (300, 200, 100), marks=slow),
    ],
    ids=str,
)
def test_each_operand_of_a_product_has_its_own_element(family, names, size, rng):
    (m, n, k), elements = size, [element_named(name) for name in names]
    # Sums of such small integers are exact, so the result is rounded only as it is stored.
    a, b = (
        rng.integers(0 if element.name == "uint8" else -3, 4, shape).astype(element.dtype)
        for element, shape in zip(elements, ((m, k), (k, n)), strict=False)
    )
    for is_transposed in False, True:
        bench = Bench()
        c = bench.view(np.zeros((n, m) if is_transposed else (m, n), elements[2].dtype))
        product = Product(None, bench.view(a), bench.view(b), None, c)
        skip_unless_supported(product.element)
        product = product._replace(
            alpha=Scalar(2, product.element),
            beta=Scalar(0, product.element),
            c=c.transposed() if is_transposed else c,
        )
        with clblas.override_parameters(family) if family else contextlib.nullcontext():
            multiply(bench.plan, product, "tf32")
        result, expected = bench.result(c), 2 * exact(a) @ exact(b)
        expected = (expected.T if is_transposed else expected).astype(result.dtype)
        np.testing.assert_array_equal(exact(result), exact(expected))
        assert set(bench.families) <= ({family} if family else PORTABLE_GEMMS)


@slow
@pytest.mark.parametrize("family", ["gemm_packed", "gemm_tiled"])
def test_a_symmetric_operand_of_its_own_element(family, rng):
    a = rng.integers(-100, 100, (45, 45), np.int8)
    b, bench = rng.uniform(-1, 1, (45, 300)).astype(np.float16), Bench()
    c = bench.view(np.zeros((45, 300), np.float16))
    symmetric = bench.view(a).structured(LOWER | MIRRORED)
    product = Product(Scalar(0.01, FLOAT32), symmetric, bench.view(b), Scalar(0, FLOAT32), c)
    with clblas.override_parameters(family):
        multiply(bench.plan, product)
    assert_close(bench.result(c), 0.01 * (np.tril(a) + np.tril(a, -1).T) @ exact(b), FLOAT16, 45)
