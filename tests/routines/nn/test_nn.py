import itertools

import numpy as np
import pytest
from pyopencl.array import zeros

import clblas
from clblas import nn
from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from clblas.runtime.workspaces import workspace_of
from tests.support import (
    assert_close,
    check_call,
    every_element,
    exact,
    on_device,
    random_array,
    to_host,
)


def windows_of(x, kernel, stride=(1, 1), padding=(0, 0), dilation=(1, 1)):
    """As (images, channels, down, across, tap down, tap across)."""
    padded = np.pad(x, [(0, 0), (0, 0), *((each, each) for each in padding)])
    spans = [(taps - 1) * gap + 1 for taps, gap in zip(kernel, dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, (2, 3))
    return windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def convolved(x, w, groups=1, **options):
    parts = zip(np.split(exact(x), groups, 1), np.split(exact(w), groups), strict=True)
    return np.concatenate(
        [
            np.einsum("ncyxij,fcij->nfyx", windows_of(a, w.shape[2:], **options), b, optimize=True)
            for a, b in parts
        ],
        1,
    )


def channels_last(x):
    return on_device(np.ascontiguousarray(x.transpose(0, 2, 3, 1))).transpose((0, 3, 1, 2))


LAYERS = [
    ((2, 16, 12, 14), (40, 16, 3, 3), {"padding": (1, 1)}),
    ((3, 3, 23, 20), (7, 3, 5, 2), {"stride": (2, 3), "padding": (2, 0), "dilation": (1, 4)}),
    ((2, 32, 7, 7), (48, 16, 3, 3), {"groups": 2, "padding": (1, 1)}),
    ((2, 6, 9, 9), (12, 1, 3, 3), {"groups": 6}),
    ((3, 24, 8, 8), (80, 24, 1, 1), {}),
    ((3, 24, 7, 7), (1, 24, 1, 1), {}),
    ((2, 16, 9, 8), (20, 16, 1, 1), {"stride": (2, 3)}),
    ((1, 512, 3, 3), (8, 512, 3, 3), {}),
]


@pytest.mark.parametrize("element", [FLOAT32, FLOAT64, FLOAT16], ids=str)
@pytest.mark.parametrize(("images", "filters", "options"), LAYERS)
def test_conv2d(images, filters, options, element, rng):
    x, w, bias = (random_array(rng, shape, element) for shape in (images, filters, filters[0]))
    expected = convolved(x, w, **options) + exact(bias)[:, None, None]
    for layouts in ["C"], ["host C", "F", "strided", "reversed", "padded C"]:
        check_call(
            nn.conv2d, {"x": x, "w": w, "bias": bias, **options}, expected, rng, w[0].size, layouts
        )
    result = nn.conv2d(channels_last(x), w, bias, **options)
    assert_close(result, expected, element, w[0].size)
    assert result.strides[1] == element.size


@pytest.mark.parametrize(("images", "filters", "options"), LAYERS[:3])
def test_conv2d_in_the_gpu_design(images, filters, options, rng):
    x, w = random_array(rng, images, BFLOAT16), random_array(rng, filters, BFLOAT16)
    with clblas.override_parameters("conv_tiled"):
        result = nn.conv2d(x, w, activation="relu", **options)
    assert_close(result, np.maximum(convolved(x, w, **options), 0), BFLOAT16, w[0].size)


def test_flip_same_padding_and_one_image(rng):
    x, w = random_array(rng, (1, 2, 6, 7), FLOAT32), random_array(rng, (3, 2, 3, 4), FLOAT32)
    expected = convolved(x, w[..., ::-1, ::-1], padding=(1, 2))[0, ..., 1:]
    assert_close(nn.conv2d(x[0], w, padding="same", flip=True), expected, FLOAT32, 24)
    assert nn.conv2d(x[:0], w).shape == (0, 3, 4, 4)


def test_there_is_no_column_buffer(queue):
    own = type(queue)(queue.context)
    x, w = zeros(own, (8, 32, 200, 200), "f"), zeros(own, (8, 32, 5, 5), "f")
    nn.conv2d(x, w, padding=2).finish()
    assert sum(buffer.size for buffer in workspace_of(own).scratch.buffers.values()) < 2 * x.nbytes


@every_element
def test_im2col_and_its_adjoint(element, rng):
    options = {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 2)}
    x = random_array(rng, (2, 3, 9, 8), element)
    expected = (
        windows_of(exact(x), (3, 2), **options).transpose(0, 1, 4, 5, 2, 3).reshape(2, 18, -1)
    )
    check_call(nn.im2col, {"x": x, "kernel_size": (3, 2), **options}, expected, rng)

    columns, sums = random_array(rng, expected.shape, element), np.zeros(x.size + 1, expected.dtype)
    places = windows_of(1 + np.arange(x.size).reshape(x.shape), (3, 2), **options)
    np.add.at(sums, places.transpose(0, 1, 4, 5, 2, 3).ravel(), exact(columns).ravel())
    arguments = {"columns": columns, "output_size": (9, 8), "kernel_size": (3, 2), **options}
    check_call(nn.col2im, arguments, sums[1:].reshape(x.shape), rng, 6)


def test_col2im_with_any_stride_and_dilation(rng):
    for _ in range(60):
        kernel, stride, dilation, padding = (
            tuple(rng.integers(1, 7, 2).tolist()) for _ in range(4)
        )
        image = tuple(
            (k - 1) * d + int(rng.integers(1, 30)) for k, d in zip(kernel, dilation, strict=True)
        )
        options = {"stride": stride, "padding": padding, "dilation": dilation}
        pixels = 1 + np.arange(np.prod(image)).reshape(1, 1, *image)
        places = windows_of(pixels, kernel, **options).transpose(0, 1, 4, 5, 2, 3)
        columns = rng.integers(1, 100, places.shape).astype("f").reshape(1, np.prod(kernel), -1)
        sums = np.bincount(places.ravel(), columns.ravel(), 1 + pixels.size)[1:]
        result = nn.col2im(columns, image, kernel, **options)
        np.testing.assert_array_equal(result.ravel(), sums, f"{image} {kernel} {options}")


@pytest.mark.parametrize(("windows", "stride"), [(1, 1), (2, 2**20)])
def test_col2im_with_a_kernel_of_a_million_taps(windows, stride, rng):
    columns = random_array(rng, (1, 2**20, windows), FLOAT32)
    result = nn.col2im(columns, (1, windows * 2**20), (1, 2**20), stride=(1, stride))
    np.testing.assert_array_equal(result.ravel(), columns[0].T.ravel())


def attended(q, k, v, mask=None, causal=False, scale=None):
    k, v = (np.repeat(exact(each), q.shape[1] // k.shape[1], 1) for each in (k, v))
    scores = exact(q) @ k.swapaxes(2, 3) * (q.shape[3] ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + exact(mask)
    if causal:
        scores = np.where(
            np.tri(q.shape[2], k.shape[2], k.shape[2] - q.shape[2], bool), scores, -np.inf
        )
    weights = np.exp(scores - scores.max(3, keepdims=True, initial=-1e300))
    return weights @ v / np.maximum(weights.sum(3, keepdims=True), 1e-300)


@pytest.mark.parametrize("element", [FLOAT32, FLOAT16, BFLOAT16], ids=str)
@pytest.mark.parametrize(
    ("heads", "key_heads", "queries", "keys", "width", "value_width"),
    [
        (2, 2, 150, 333, 64, 64),
        (4, 2, 270, 131, 19, 5),
        (2, 1, 40, 77, 256, 136),
        (8, 2, 1, 3001, 128, 128),
    ],
)
def test_attention(element, heads, key_heads, queries, keys, width, value_width, rng):
    shapes = (
        (2, heads, queries, width),
        (2, key_heads, keys, width),
        (2, key_heads, keys, value_width),
    )
    q, k, v = (random_array(rng, shape, element) for shape in shapes)
    allowed = rng.random((heads, queries, keys)) < 0.7
    allowed[0, 0] = False
    additive = np.where(rng.random((2, 1, 1, keys)) < 0.3, -np.inf, rng.random(keys)).astype(
        q.dtype
    )
    masks = {FLOAT32: [None, allowed, additive], FLOAT16: [None, allowed], BFLOAT16: [additive]}[
        element
    ]
    for mask, causal in itertools.product(masks, (False, True)):
        arguments = {
            "q": q,
            "k": k,
            "v": v,
            "mask": mask,
            "causal": causal,
            "scale": -0.7 if causal else None,
        }
        layouts = ["C"] if element.is_narrow or causal else ["host C", "F", "padded C", "reversed"]
        check_call(nn.attention, arguments, attended(**arguments), rng, width, layouts)


def test_attention_with_huge_scores_and_no_keys(rng):
    q, k, v = (random_array(rng, (1, 1, 50, 8), FLOAT32) for _ in range(3))
    assert_close(nn.attention(q, k, v, scale=1e9), attended(q, k, v, scale=1e9), FLOAT32)
    lowest = np.full(50, np.finfo("f").min, "f")
    assert_close(nn.attention(q, k, v, lowest), v.mean(2, keepdims=True).repeat(50, 2), FLOAT32, 50)
    assert not nn.attention(q, k[:, :, :0], v[:, :, :0]).any()


def test_one_query_against_a_strided_cache_uses_many_groups(rng):
    cache = random_array(rng, (2, 1, 9000, 2, 64), FLOAT16)
    q = random_array(rng, (1, 2, 1, 64), FLOAT16)
    k, v = (on_device(each)[:, :8001, :1].transpose((0, 2, 1, 3)) for each in cache)
    with clblas.trace() as launches:
        result = nn.attention(q, k, v, causal=True)
    assert len(launches) == 2
    assert_close(result, attended(q, to_host(k), to_host(v)), FLOAT16)


@pytest.mark.parametrize(
    ("routine", "shapes", "options", "message"),
    [
        (
            nn.conv2d,
            [(1, 3, 5, 5), (2, 4, 3, 3)],
            {},
            r"\(1, 3, 5, 5\).*\(2, 4, 3, 3\).*4 channels",
        ),
        (nn.conv2d, [(1, 3, 2, 5), (2, 3, 3, 3)], {}, r"window of \(3, 3\) must fit.*\(2, 5\)"),
        (nn.conv2d, [(1, 3, 5, 5), (2, 3, 3, 3), (3,)], {}, r"bias has shape \(3,\)"),
        (nn.conv2d, [(1, 3, 5, 5), (2, 3, 3, 3)], {"stride": 0}, "stride is 0"),
        (nn.conv2d, [(1, 3, 5, 5), (2, 3, 3, 3)], {"padding": "full"}, "'same'"),
        (nn.col2im, [(1, 9, 5)], {"output_size": 5, "kernel_size": 3}, r"\(1, 9, 5\).*9\)"),
        (nn.attention, [(1, 3, 5, 8), (1, 2, 5, 8), (1, 2, 5, 8)], {}, r"\(1, 3, 5, 8\).*multiple"),
        (nn.attention, [(1, 1, 5, 300)] * 3, {}, "at most 256"),
        (nn.attention, [(1, 1, 5, 8)] * 3 + [(4, 5)], {}, r"mask has shape \(4, 5\)"),
    ],
)
def test_shapes_that_do_not_fit_are_shown(routine, shapes, options, message):
    with pytest.raises(clblas.Error, match=message):
        routine(*(np.ones(shape, "f") for shape in shapes), **options)


def test_trace_shows_the_tile_that_few_queries_get(rng):
    q, k = (random_array(rng, (1, 1, length, 64), FLOAT32) for length in (1, 20))
    given = {"vector_width": 4, "vectors_q": 2}
    with clblas.override_parameters("attention_tiled", given), clblas.trace() as launches:
        nn.attention(q, k, k)
    assert [launches[0].parameters[name] for name in given] == [1, 1]
