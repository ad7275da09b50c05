"""Direct convolution and pooling."""

import contextlib

import numpy as np
import pytest

import clblas
from clblas import nn
from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from tests.families.forcing import forced
from tests.families.real_devices import first_plan
from tests.families.test_any_parameters import as_gpu
from tests.routines.nn.test_nn import channels_last, convolved, windows_of
from tests.support import assert_close, check_call, exact, on_device, random_array, to_host

both_families = pytest.mark.parametrize("family", ["sliding_bands", "sliding_strips"])


def pooled(x, formula, kernel, stride, padding):
    margins = [(0, 0), (0, 0), *((each, each) for each in padding)]
    padded = np.pad(exact(x), margins, constant_values=-np.inf if formula is np.max else 0)
    return formula(windows_of(padded, kernel, stride), (4, 5))


def check_random_layer(family, element, rng):
    groups = int(rng.choice([1, 2, 5, 16, 32]))
    channels = int(rng.choice([1, 1, 2, 3, 4, 8, 20]))
    each = int(rng.choice([channels, channels, 1, 2, 40]))
    kernel, stride, dilation, padding = (
        tuple(rng.integers(low, high, 2).tolist()) for low, high in ((1, 6), (1, 4), (1, 3), (0, 4))
    )
    image = [(k - 1) * d + int(rng.integers(1, 24)) for k, d in zip(kernel, dilation, strict=True)]
    x = random_array(rng, (int(rng.integers(1, 4)), groups * channels, *image), element)
    w = random_array(rng, (groups * each, channels, *kernel), element)
    bias, flip = random_array(rng, len(w), element), int(rng.integers(2))
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    expected = convolved(x, w[..., ::-1, ::-1] if flip else w, **options)
    expected = np.maximum(expected + exact(bias)[:, None, None], 0)
    layouts = on_device, channels_last, lambda a: on_device(a[..., ::-1, :].copy())[..., ::-1, :]
    images, filters = (layouts[rng.integers(3)](operand) for operand in (x, w))
    with forced(family):
        result = nn.conv2d(images, filters, bias, activation="relu", flip=flip, **options)
    assert_close(result, expected, element, w[0].size)


@both_families
def test_a_random_layer(family, rng):
    check_random_layer(family, FLOAT32, rng)


@pytest.mark.slow
@both_families
@pytest.mark.parametrize("element", [FLOAT32, FLOAT64, FLOAT16, BFLOAT16], ids=str)
def test_many_random_layers(family, element, rng, device, pretend):
    if family == "sliding_strips":
        pretend(**as_gpu(device))
    for _ in range(12):
        check_random_layer(family, element, rng)


@pytest.mark.parametrize("groups", [32, 8])
def test_infinity_stays_in_its_group(groups, rng):
    x, w = random_array(rng, (1, 32, 9, 9), FLOAT32), np.ones((32, 32 // groups, 3, 3), "f")
    x[0, 5, 4, 4] = np.inf
    result = to_host(nn.conv2d(channels_last(x), w, padding=1, groups=groups))
    np.testing.assert_array_equal(
        np.isinf(result), np.isinf(convolved(x, w, groups, padding=(1, 1)))
    )


def test_the_innermost_override_chooses_the_method():
    x, w = np.ones((1, 4, 9, 9), "f"), np.ones((8, 4, 3, 3), "f")
    for outer, inner in ("conv_tiled", "sliding_strips"), ("sliding_strips", "conv_tiled"):
        with clblas.override_parameters(outer), clblas.override_parameters(inner):
            assert first_plan(lambda: nn.conv2d(x, w))[0].record.family == inner


def test_filters_in_pytorchs_layout_are_not_copied(rng):
    x, w = random_array(rng, (2, 32, 4, 4), FLOAT32), random_array(rng, (64, 32, 3, 3), FLOAT32)
    for override in contextlib.nullcontext(), clblas.override_parameters("conv_packed"):
        with override, clblas.trace() as launches:
            result = nn.conv2d(on_device(x), on_device(w), padding=1)
        assert_close(result, convolved(x, w, padding=(1, 1)), FLOAT32, 288)
        assert "copy_matrix" not in [launch.family for launch in launches]


@pytest.mark.parametrize(
    ("function", "formula"), [(nn.max_pool2d, np.max), (nn.avg_pool2d, np.mean)]
)
@pytest.mark.parametrize(
    ("kernel", "stride", "padding"), [((3, 3), (2, 2), (1, 1)), ((17, 19), None, (0, 4))]
)
def test_pooling(function, formula, kernel, stride, padding, rng):
    x = random_array(rng, (2, 16, 17, 30), FLOAT32) - 2
    expected = pooled(x, formula, kernel, stride or kernel, padding)
    arguments = {"x": x, "kernel_size": kernel, "stride": stride, "padding": padding}
    check_call(function, arguments, expected, rng, np.prod(kernel))
    result = function(channels_last(x)[1], kernel, stride, padding)
    assert_close(result, expected[1], FLOAT32, np.prod(kernel))
    assert result.strides[0] == x.itemsize


@both_families
def test_a_nan_wins_its_windows(family):
    x = np.full((1, 1, 4, 4), -np.inf, np.float32)
    x[0, 0, 0, 0], x[0, 0, 1, 1], x[0, 0, 3, 3] = np.nan, 1, -3
    with forced(family):
        result = nn.max_pool2d(x, 2)
    np.testing.assert_array_equal(result[0, 0], [[np.nan, -np.inf], [-np.inf, -3]])


@pytest.mark.parametrize(
    ("shape", "arguments", "message"),
    [
        ((1, 1, 4, 4), (3, 1, 2), "at most half"),
        ((1, 1, 4, 4), (5,), "must fit"),
        ((1, 1, 4, 4), (2, 0), "stride is 0"),
        ((1, 1, 0, 4), (2, 1, 1), "must have pixels"),
        ((4, 4), (2,), "must be"),
    ],
)
def test_bad_pooling_is_refused(shape, arguments, message):
    with pytest.raises(ValueError, match=message):
        nn.max_pool2d(np.zeros(shape, np.float32), *arguments)


def test_pooling_no_images():
    assert nn.avg_pool2d(np.zeros((0, 3, 4, 4), np.float32), 2).shape == (0, 3, 2, 2)
