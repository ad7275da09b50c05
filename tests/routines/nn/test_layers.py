import numpy as np
import pytest

import clblas
from clblas import nn
from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from clblas.workloads.recipes.layers import layer_norm, rms_norm
from tests.support import Placed, assert_close, check_call, exact, on_device, random_array, to_host


@pytest.mark.parametrize("shape", [(20,), (7, 20), (2, 3, 20), (0, 20), (3, 0)])
def test_linear(shape, rng):
    x, weight = random_array(rng, shape, FLOAT32), random_array(rng, (9, shape[-1]), FLOAT32)
    bias, plain = random_array(rng, 9, FLOAT32), exact(x) @ weight.T
    check_call(nn.linear, {"x": x, "weight": weight}, plain, rng, 20)
    arguments = {"x": x, "weight": weight, "bias": bias, "activation": "relu"}
    check_call(nn.linear, arguments, np.maximum(plain + bias, 0), rng, 20)


@pytest.mark.parametrize("element", [FLOAT32, FLOAT64, BFLOAT16], ids=str)
def test_norms_in_any_layout(element, rng):
    for shape in (1,), (5, 3), (300, 77), (2, 3, 2, 64), (2, 0), (0, 4):
        x, weight, bias = (random_array(rng, n, element) for n in (shape, shape[-1], shape[-1]))
        if x.size == 0:
            assert nn.layer_norm(x, weight, bias).shape == shape
            continue
        expected = layer_norm(exact(x), exact(weight), exact(bias), 0.25)
        arguments = {"x": x, "weight": weight, "bias": bias, "eps": 0.25}
        check_call(nn.layer_norm, arguments, expected, rng)
        check_call(nn.rms_norm, {"x": x}, rms_norm(exact(x)), rng)


def test_float16_in_the_thousands_takes_one_launch(any_device, rng):
    x = rng.normal(0, 3000, (3, 768)).astype(np.float16)
    for routine, formula in (nn.layer_norm, layer_norm), (nn.rms_norm, rms_norm):
        with clblas.trace() as launches:
            assert_close(routine(on_device(x)), formula(exact(x)), FLOAT16)
        assert len(launches) == 1


@pytest.mark.parametrize("n", [1000, 300_001])
def test_a_large_mean_with_a_small_variance(n, any_device, rng):
    x = rng.normal(1e6, 1, (2, n)).astype(np.float32)
    assert_close(nn.layer_norm(x), layer_norm(exact(x)), FLOAT32)
    assert not nn.layer_norm(np.full((2, n), 1234.567, np.float32)).any()


@pytest.mark.parametrize(
    "element", [FLOAT32, *(pytest.param(e, marks=pytest.mark.slow) for e in (BFLOAT16, FLOAT64))]
)
def test_rows_whose_squares_overflow(element, any_device, rng):
    x = random_array(rng, (4, 700), element)
    x[3] = 1
    exponents = np.array(
        [[0], [600], [1020], [1023]] if element is FLOAT64 else [[0], [70], [125], [127]]
    )
    large = (exact(x) * 2.0**exponents).astype(element.dtype)
    for function, formula in (nn.layer_norm, layer_norm), (nn.rms_norm, rms_norm):
        # Beside such entries eps is nothing, so a smaller factor gives the same result.
        expected = formula(exact(x) * 2.0 ** np.minimum(exponents, 40))
        assert_close(function(on_device(large)), expected, element, 700)


def test_a_nan_stays_in_its_row(any_device):
    x = np.tile(np.float32([1, -1]), (3, 500))
    x[1, 7] = np.nan
    assert np.isnan(nn.layer_norm(x)).sum(1).tolist() == [0, 1000, 0]


def turned(x, positions, base=10000, interleaved=False):
    x, pairs = exact(x), x.shape[-1] // 2
    one, two = (np.s_[::2], np.s_[1::2]) if interleaved else (np.s_[:pairs], np.s_[pairs:])
    angles = np.asarray(positions)[..., None] / base ** (np.arange(pairs) / pairs)
    numbers = (x[..., one] + 1j * x[..., two]) * np.exp(1j * angles)
    x[..., one], x[..., two] = numbers.real, numbers.imag
    return x


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("element", [FLOAT32, FLOAT16], ids=str)
def test_rotary(element, interleaved, rng):
    for shape, where in [
        ((5, 2), (5,)),
        ((3, 1, 2), (1,)),
        ((3, 1, 5, 2), (3, 1, 1)),
        ((2, 11, 7, 32), (7,)),
        ((2, 11, 7, 32), (2, 1, 7)),
        ((2, 7, 11, 32), (1, 7, 1)),
        ((2, 3, 5, 6), (2, 3, 5)),
        ((3, 0, 4), (0,)),
    ]:
        x, positions = random_array(rng, shape, element), rng.integers(-9, 10**6, where)
        arguments = {"x": x, "positions": positions, "base": 5e5, "interleaved": interleaved}
        check_call(nn.rotary, arguments, turned(x, positions, 5e5, interleaved), rng)


def test_rotary_counts_on_from_a_scalar_and_keeps_each_base_apart(rng):
    x = random_array(rng, (2, 5, 32), FLOAT64)
    assert_close(nn.rotary(x), turned(x, np.arange(5)), FLOAT64)
    for base in 100.0, 1000.0, 2.5, 3.5:
        assert_close(nn.rotary(x, 3, base=base), turned(x, 3 + np.arange(5), base), FLOAT64, 9)


@pytest.mark.parametrize("dtype", [np.float32, pytest.param(np.float64, marks=pytest.mark.slow)])
def test_rotary_with_frequencies_of_ones_own(dtype, rng):
    x, positions = random_array(rng, (2, 5, 32), FLOAT32), rng.integers(10**6, size=5)
    frequencies = np.array([0, -0.3, 7.5, np.nan, 1e-30, *10 ** rng.uniform(-7, 0, 11)], dtype)
    pairs = (x[..., :16] + 1j * x[..., 16:]) * np.exp(1j * np.outer(positions, frequencies))
    expected = np.concatenate([pairs.real, pairs.imag], -1)
    for given in on_device(frequencies[::-1].copy())[::-1], frequencies.tolist():
        y = to_host(nn.rotary(x, positions, frequencies=given))
        assert np.array_equal(np.isnan(y), np.isnan(expected))
        assert_close(np.nan_to_num(y), np.nan_to_num(expected), FLOAT32)
    with pytest.raises(ValueError, match=r"frequencies has shape \(15,\), but must be \(16,\)"):
        nn.rotary(x, frequencies=frequencies[1:])
    with pytest.raises(ValueError, match="both given"):
        nn.rotary(x, base=5e5, frequencies=frequencies)


def test_rotary_in_place_on_part_of_each_row(rng):
    x = random_array(rng, (3, 5, 48), FLOAT32)
    placed = Placed(x)
    nn.rotary(placed.array[:, :, :32], 7, out=placed.array[:, :, :32])
    expected = np.concatenate([turned(x[..., :32], 7 + np.arange(5)), x[..., 32:]], -1)
    assert_close(placed.values(), expected, FLOAT32)


def test_one_recording_serves_every_position(rng):
    x = random_array(rng, (1, 4, 2, 32), FLOAT32)
    device_x, position = on_device(x), on_device(0, np.int32)
    with clblas.record() as step:
        y = nn.rotary(device_x, position)
    for first in 0, 1, 100_000:
        position.set(np.array(first, np.int32))
        step.run()
        assert_close(to_host(y), turned(x, [first, first + 1]), FLOAT32)


ONES = np.ones((2, 2, 3, 4), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.linear(ONES, np.ones((4, 5))), r"linear: .* \(outputs, inputs\)"),
        (lambda: nn.linear(ONES, np.ones((5, 4)), [1]), r"bias has shape \(1,\), but must be \(5,"),
        (lambda: nn.layer_norm(ONES, (4,)), r"weight has shape \(1,\), but must be \(4,\)"),
        (lambda: nn.rms_norm(1.0), "x is a scalar"),
        (lambda: nn.rotary(ONES[..., :3]), "an even width"),
        (lambda: nn.rotary(ONES, np.zeros((2, 3), int)), r"3 axes and broadcast to \(2, 2, 3\)"),
        (lambda: nn.rotary(ONES[0, 0], np.array([5])), "all 3 rows of a sequence one position"),
        (lambda: nn.rotary(ONES[:1, :1], on_device([5])), "all 3 rows"),
        (lambda: nn.rotary(ONES, [[[5]], [[7]]]), "all 3 rows"),
        (lambda: nn.rotary(ONES, [0.5, 1, 2]), "positions is of float64"),
        (lambda: nn.rotary(ONES, base=0), "base is 0"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(clblas.Error, match=message):
        call()
