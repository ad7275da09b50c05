import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import clblas
from clblas import image
from clblas.core.elements import BY_DTYPE, FLOAT64
from clblas.families.arrays.filter_axis import MODES
from clblas.runtime.workspaces import workspace_of
from tests.families.test_any_parameters import as_gpu
from tests.routines.arrays.strategies import (
    assert_same_bits,
    axes_of,
    examples,
    generators,
    layouts,
    shapes,
    slow,
)
from tests.support import Placed, assert_close, exact, on_device, skip_unless_supported, to_host

cases = pytest.mark.parametrize(
    ("dtype", "is_gpu"),
    [("B", False), ("B", True), ("f", False), slow("f", True), slow("d", False), slow("e", True)],
)
modes = st.sampled_from([*MODES, "grid-wrap", "grid-mirror", "grid-constant"])
sigmas = st.sampled_from([0, 0.1, 1, 2]) | st.floats(0.3, 12)


def draw_image(data, dtype):
    rng, shape = data.draw(generators), list(data.draw(shapes(shortest=1, longest=5)))
    for axis in data.draw(st.lists(axes_of(shape), max_size=2)):
        shape[axis] = data.draw(st.integers(1, 90))
    if dtype != "B":
        return rng.uniform(-1, 1, shape).astype(dtype)
    skip_unless_supported(FLOAT64)
    # In a flat region, the last bit of a sum decides the pixel.
    return rng.choice(rng.integers(0, 256, data.draw(st.sampled_from([1, 2, 256])), "B"), shape)


def for_axes(x, values):
    return values | st.tuples(*[values] * x.ndim)


def check(name, x, data, **settings):
    settings |= {
        "mode": data.draw(for_axes(x, modes)),
        "cval": data.draw(st.sampled_from([0, 1, 0.3])),
    }
    placed = Placed(x, data.draw(layouts))
    result = getattr(image, name)(placed.array, **settings)
    if x.dtype == np.uint8:
        assert_same_bits(result, getattr(ndimage, name)(x, **settings))
    else:
        assert result.dtype == x.dtype
        expected = getattr(ndimage, name)(exact(x), **settings)
        # A result is rounded after each axis, and Sobel's weights add up to 4 along each.
        assert_close(
            result, expected, BY_DTYPE[x.dtype], 16**x.ndim if name == "sobel" else 4 * x.ndim**2
        )
    placed.assert_unchanged()


@cases
@examples
@given(data=st.data())
def test_gaussian_filter(dtype, is_gpu, device, pretend, data):
    pretend(**as_gpu(device) if is_gpu else {})
    x = draw_image(data, dtype)
    truncate = data.draw(st.sampled_from([4.0, 2.5]))
    check("gaussian_filter", x, data, sigma=data.draw(for_axes(x, sigmas)), truncate=truncate)


@cases
@examples
@given(data=st.data())
def test_sobel(dtype, is_gpu, device, pretend, data):
    pretend(**as_gpu(device) if is_gpu else {})
    x = draw_image(data, dtype)
    check("sobel", x, data, axis=data.draw(axes_of(x.shape)))


@pytest.mark.parametrize("is_gpu", [False, True], ids=["CPU", "GPU"])
def test_many_tiles_and_halos_that_fit_none(is_gpu, device, pretend, rng):
    skip_unless_supported(FLOAT64)
    pretend(**as_gpu(device) if is_gpu else {})
    for shape, sigma in ((150, 2500), 2), ((90, 900, 3), (3, 20, 0)), ((1500, 3), (700, 0)):
        x = rng.integers(0, 256, shape, "B")
        assert_same_bits(image.gaussian_filter(x, sigma), ndimage.gaussian_filter(x, sigma))


def test_uint8_without_float64(pretend, rng):
    pretend(has_float64=False)
    flat = np.repeat(np.arange(256, dtype="B")[:, None], 40, 1)
    for sigma in 0.7, 2, 30:
        assert_same_bits(image.gaussian_filter(flat, (0, sigma)), flat)
    x = rng.integers(0, 256, (60, 70), "B")
    assert np.abs(exact(image.gaussian_filter(x, 1.5)) - ndimage.gaussian_filter(x, 1.5)).max() <= 2


def test_each_sigma_keeps_a_plan_of_its_own(queue, monkeypatch, rng):
    x = rng.random(50, "f")
    array = on_device(x)
    for sigma in 1.5, 2.5:
        image.gaussian_filter(array, sigma)
    monkeypatch.setattr(workspace_of(queue).programs, "kernel", None)
    for sigma in 1.5, 2.5:
        expected = ndimage.gaussian_filter(x, sigma)
        np.testing.assert_allclose(
            to_host(image.gaussian_filter(array, sigma)), expected, rtol=1e-6
        )


@pytest.mark.parametrize("dtype", ["B", "f", slow("e")])
def test_adjust_brightness(dtype):
    x = np.arange(256).astype(dtype).reshape(8, 32)
    for factor in 0, 0.37, 1, 1.7, -1:
        expected = x * np.float32(factor)
        expected = expected.clip(0, 255) if dtype == "B" else expected
        assert_same_bits(image.adjust_brightness(on_device(x), factor), expected.astype(dtype))


def test_brightness_and_a_product_with_a_number_can_follow_each_other():
    host = np.arange(256, dtype="f").reshape(8, 32)
    x = clblas.asarray(host)
    for factor in 0.5, 3.0:
        assert_same_bits(x * factor, host * factor)
        assert_same_bits(image.adjust_brightness(x, factor), host * factor)


def test_an_empty_image():
    assert image.sobel(np.ones((0, 3), "f")).shape == (0, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda x: image.gaussian_filter(x, -1),
            "gaussian_filter: sigma is -1, but must be finite",
        ),
        (lambda x: image.gaussian_filter(x, np.nan), "sigma is nan"),
        (lambda x: image.gaussian_filter(x, "2"), "sigma is '2', but must be a real number"),
        (lambda x: image.gaussian_filter(x, 1j), "gaussian_filter: sigma is 1j"),
        (lambda x: image.gaussian_filter(x, (1, 1, 0)), "sigma has 3 values, but x has shape"),
        (lambda x: image.gaussian_filter(x, 1e9), "the limit is 65,536"),
        (lambda x: image.sobel(x, mode="edge"), "sobel: mode is 'edge', but must be one of"),
        (lambda x: image.sobel(x, 2), "axis is 2"),
        (lambda x: image.sobel(x.astype("i")), "x is of int32, but must be of one of uint8"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(clblas.Error, match=message):
        call(np.ones((2, 3), "f"))
