import ml_dtypes
import numpy as np
import pytest

import clblas
from clblas import quantization as qz
from tests.support import Placed, on_device, to_host

CODES = {
    "int8": np.int8,
    "uint8": np.uint8,
    "float8_e4m3": ml_dtypes.float8_e4m3fn,
    "float8_e5m2": ml_dtypes.float8_e5m2,
}
slow = pytest.mark.slow
QUICK = ("q8_0", np.float16), ("uint8", np.float16), ("int8", np.float32)


def reference(x, format, axis):
    """Codes, scales and zero points, with every step in float32."""
    dtype, others = CODES[format], tuple(a for a in range(x.ndim) if a != axis)
    low, high = (pick(x, others, keepdims=True, initial=0) for pick in (np.min, np.max))
    if format.startswith("float8"):
        largest = np.float32(ml_dtypes.finfo(dtype).max)
        scale = np.maximum(-low, high) / largest
        return np.clip(x / scale, -largest, largest).astype(dtype), scale, 0
    scale = (high - low) / 255 if format == "uint8" else np.maximum(-low, high) / 127
    zero = np.rint(-low / scale) if format == "uint8" else 0
    limits = np.iinfo(dtype)
    return np.clip(np.rint(x / scale) + zero, limits.min, limits.max).astype(dtype), scale, zero


@pytest.mark.parametrize(
    ("format", "shape", "axis", "layout"),
    [
        ("int8", (37, 70), 0, "C"),
        ("uint8", (37, 70), 0, "host C"),
        ("float8_e4m3", (2590,), None, "C"),
        pytest.param("float8_e5m2", (37, 70), 1, "padded F", marks=slow),
        pytest.param("uint8", (5, 6, 70), 1, "reversed", marks=slow),
        pytest.param("int8", (5, 6, 70), None, "host strided", marks=slow),
    ],
)
def test_codes_and_scales(format, shape, axis, layout, rng):
    x = rng.normal(0.5, 1, shape).astype(np.float32)
    placed, (codes, scale, zero) = Placed(x, layout), reference(x, format, axis)
    q = qz.quantize(placed.array, format, axis)
    assert (q.format, q.shape, q.dtype, q.axis) == (format, shape, np.float32, axis)
    assert np.array_equal(q.scale.get().ravel(), scale.ravel())
    assert q.codes.get().tobytes() == codes.tobytes()
    values = (codes.astype(np.float32) - zero) * scale
    assert np.array_equal(qz.dequantize(q).get(), values)
    fake = qz.fake_quantize(placed.array, format, axis)
    assert isinstance(fake, np.ndarray) == placed.on_host
    assert np.array_equal(fake, values)
    placed.assert_unchanged()


def test_a_cast_past_the_range_saturates():
    x = [448, 465, 1000, np.inf, -np.inf, 17, np.nan]
    values, mask = qz.fake_quantize(x, "float8_e4m3", scale=1, return_mask=True)
    assert np.array_equal(values, [448, 448, 448, 448, -448, 16, np.nan], equal_nan=True)
    assert mask.tolist() == [True, False, False, False, False, True, False]


def test_integers_round_to_even_and_saturate():
    x = np.array([0.5, 1.5, 2.5, -0.5, -1.5, 127.4, 127.5, -128.5, -129, np.inf, np.nan]) * 49
    values, mask = qz.fake_quantize(x, "int8", scale=49, return_mask=True)
    assert (values / 49).tolist() == [0, 2, 2, 0, -2, 127, 127, -128, -128, 127, 0]
    assert mask.tolist() == [True] * 6 + [False, True, False, False, False]
    codes = qz.quantize(x, "uint8", scale=49, zero_point=1).codes.get()
    assert codes.tolist() == [1, 3, 3, 1, 0, 128, 129, 0, 0, 255, 1]


@pytest.mark.parametrize("format", ["q4_0", "q8_0", "int8", "uint8"])
def test_what_is_not_finite_spoils_nothing_else(format, rng):
    x = rng.uniform(-1, 1, (4, 64)).astype(np.float32)
    x[0, :3] = 0
    spoiled, axis = x.copy(), None if format[0] == "q" else 0
    spoiled[0, :3] = np.nan, np.inf, -np.inf
    clean, got = (qz.fake_quantize(each, format, axis) for each in (x, spoiled))
    assert np.array_equal(got.ravel()[3:], clean.ravel()[3:])
    assert got[0, 0] == 0
    assert 0.7 < got[0, 1] < 1.1
    assert 0.7 < -got[0, 2] < 1.1


@pytest.mark.parametrize("format", ["q4_0", "q8_0"])
def test_a_block_of_zeros_and_a_huge_one(format):
    x = np.repeat(np.float32([[0], [2e-38], [-1e-44], [3e38]]), 256, axis=1)
    values = qz.dequantize(qz.quantize(x, format)).get()
    assert not values[:3].any()
    assert (values[3] == 65504 * {"q4_0": 8, "q8_0": 127}[format]).all()


@pytest.mark.parametrize("format", ["int8", "uint8"])
def test_a_row_of_zeros_and_a_huge_one(format):
    x = np.float32([[0, 0], [2e-38, 0], [3e38, -3e38]])
    q = qz.quantize(x, format, axis=0)
    assert (q.scale.get() > 0).all()
    np.testing.assert_allclose(qz.dequantize(q).get(), x, rtol=0.01, atol=1e-38)


@pytest.mark.parametrize(
    ("format", "dtype"),
    [
        pytest.param(format, dtype, marks=() if (format, dtype) in QUICK else slow)
        for format in [*CODES, "q8_0", "q4_0"]
        for dtype in (np.float16, ml_dtypes.bfloat16, np.float32)
        # A block's scale is a float16, and so cannot reach the ends of the other ranges.
        if format in CODES or dtype is np.float16
    ],
)
def test_the_largest_numbers_come_back_finite(format, dtype):
    largest = float(ml_dtypes.finfo(dtype).max)
    x = np.zeros((64, 32), dtype)
    x[:, 0], x[:, 1] = largest, np.linspace(0, -largest, 64)
    x[::2] *= -1
    # These scales round the largest number up to a code that is beyond the dtype's range.
    given = [{"scale": largest / 63.6}, {"scale": largest / 1.55}] if format in CODES else []
    for options in {"axis": 0 if format in CODES else None}, *given:
        values = qz.fake_quantize(x, format, **options).astype(np.float64)
        assert np.isfinite(values).all()
        np.testing.assert_allclose(values[1::2, 0], largest, rtol=0.05)


def test_a_code_far_beyond_the_range_of_a_dtype_is_infinite():
    q = qz.from_codes(np.int8([65, 66, 67, -67]), 1000, dtype=np.float16)
    assert qz.dequantize(q).get().tolist() == [64992, 65504, np.inf, -np.inf]


@pytest.mark.parametrize("format", ["q4_0", "q8_0"])
def test_the_mask_of_blocks_is_false_where_a_code_was_clamped(format):
    x, right = np.zeros((2, 64), np.float32), np.ones((2, 64), bool)
    x[0, :4], x[0, 50:52] = [-8, 8, 7.5, 7.4], [8, -7.6]
    right[0, [1, 2, 51]] = format == "q8_0"
    # The scale of the first of these blocks stops short, and that of the second is zero.
    x[1, :3], x[1, 62:] = [1e7, -1e7, 1e5], [np.inf, np.nan]
    right[1, [0, 1, 62, 63]] = False
    for placed in x, on_device(x, layout="F"):
        assert np.array_equal(to_host(qz.fake_quantize(placed, format, return_mask=True)[1]), right)


@pytest.mark.parametrize(("format", "axis"), [("q4_0", None), ("int8", 0), ("uint8", 1)])
def test_rows_are_looked_up(format, axis, rng):
    q = qz.quantize(rng.standard_normal((10, 64)), format, axis)
    values = qz.dequantize(q).get()
    for rows in 3, slice(8, 2, -2), np.array([[1, 9, 1], [0, 2, 5]]):
        assert np.array_equal(qz.dequantize(q[rows]).get(), values[rows])


def test_codes_that_are_given():
    codes, scales = on_device([[1, 2], [3, 4]], np.uint8), np.array([2, 0.5])
    q = qz.from_codes(codes, scales, 2, axis=0, dtype=np.float16)
    assert q.codes.base_data == codes.base_data
    assert qz.dequantize(q).dtype == np.float16
    assert qz.dequantize(q.T, np.float32).get().tolist() == [[-2, 0.5], [0, 1]]


def test_a_number_and_a_scale_on_the_device():
    q = qz.quantize(3.2, "int8", scale=clblas.asarray(0.5, np.float32))
    assert (q.shape, q.codes.item(), qz.dequantize(q).item()) == ((), 6, 3)
    assert qz.quantize(-3.2, "int8").codes.item() == -127


@pytest.mark.parametrize("shape", [(0, 32), (3, 0)])
@pytest.mark.parametrize(("format", "axis"), [("q4_0", None), ("int8", 0)])
def test_empty_arrays(format, axis, shape):
    q = qz.quantize(np.zeros(shape), format, axis)
    assert q.shape == qz.dequantize(q).shape == shape
    y = clblas.nn.linear(np.ones((2, shape[1])), q, np.ones(shape[0]))
    assert np.array_equal(y.get(), np.ones((2, shape[0])))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("q4_k",), {}, "format is 'q4_k', but must be one of"),
        (("q4_0",), {}, r"\(2, 40\).*blocks of 32"),
        (("q8_0", 0), {}, "takes no axis"),
        (("int8", 2), {}, "axis is 2"),
        (("int8",), {"scale": 0}, "positive"),
        (("int8",), {"scale": np.nan}, "positive"),
        (("int8",), {"scale": [1, 2]}, "each place along axis"),
        (("int8",), {"scale": 1, "zero_point": 3}, "only for uint8"),
        (("uint8",), {"scale": 1, "zero_point": 2.5}, "whole numbers"),
        (("int8",), {"calibration": "minmax"}, "must be a Calibrator"),
        (("int8",), {"calibration": qz.Calibrator()}, "has seen no entries"),
    ],
)
@pytest.mark.parametrize("function", [qz.quantize, qz.fake_quantize])
def test_bad_arguments(function, arguments, options, message):
    with pytest.raises(clblas.Error, match=f"^{function.__name__}: .*{message}"):
        function(np.ones((2, 40)), *arguments, **options)


def test_arrays_of_the_wrong_kind():
    with pytest.raises(TypeError, match="must be real"):
        qz.quantize([1j], "int8")
    with pytest.raises(TypeError, match="must be a quantised array"):
        qz.dequantize(np.ones(3))
    q = qz.from_codes(np.ones((2, 2), np.int8))
    with pytest.raises(TypeError, match="dequantize it first"):
        clblas.sgemm(1, q, q)
    for index in np.s_[:, 0], [[True, False], [True, True]]:
        with pytest.raises(IndexError, match="one index"):
            q[index]


@slow
def test_a_tensor_of_pytorch():
    torch = pytest.importorskip("torch")
    q = qz.quantize(torch.tensor([127, -3], dtype=torch.bfloat16), "int8")
    assert (q.dtype, q.codes.tolist()) == (ml_dtypes.bfloat16, [127, -3])
