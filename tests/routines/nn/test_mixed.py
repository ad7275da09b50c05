"""Operands of float32 beside ones of 16 bits: each is read as it lies, and nothing is rounded."""

import numpy as np
import pytest

import clblas
from clblas import nn
from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32
from clblas.families.registry import FAMILIES
from clblas.tuning.contest import space_of
from tests.families.forcing import forced
from tests.families.real_devices import CARDS, first_plan
from tests.support import DEVICE_LAYOUTS, assert_close, check_call, exact, on_device, random_array

slow = pytest.mark.slow
every_half = pytest.mark.parametrize("half", [FLOAT16, pytest.param(BFLOAT16, marks=slow)], ids=str)


def families_of(launches):
    return {launch.family.partition("_")[0] for launch in launches}


@every_half
@pytest.mark.parametrize(("rows", "family"), [(1, "matvec"), pytest.param(70, "gemm", marks=slow)])
def test_a_layer_copies_no_weights(rows, family, half, rng):
    x, w = random_array(rng, (rows, 300), FLOAT32), random_array(rng, (280, 300), half)
    bias = random_array(rng, 280, half)
    inputs, weights, added = map(on_device, (x, w, bias))
    with clblas.trace() as launches:
        results = inputs @ weights.T, x @ weights.T, nn.linear(inputs, weights, added)
    assert families_of(launches) == {family}
    for result, offset in zip(results, (0, 0, exact(bias)), strict=True):
        assert result.dtype == np.float32
        assert_close(result, exact(x) @ exact(w).T + offset, FLOAT32, 300)
    assert np.array_equal(clblas.matmul(x, w.T), results[0].get())


@slow
@pytest.mark.parametrize("half", [FLOAT16, BFLOAT16], ids=str)
@pytest.mark.parametrize("trans", [0, 1])
def test_gemm_and_gemv_in_any_layout(trans, half, rng):
    def check(routine, arguments, expected):
        check_call(routine, arguments, expected, rng, 260, DEVICE_LAYOUTS)

    for first, second in (FLOAT32, half), (half, FLOAT32):
        a, b = random_array(rng, (260, 260), first), random_array(rng, (260, 37), second)
        c, left = random_array(rng, (260, 37), FLOAT32), exact(a.T if trans else a)
        scalars, expected = {"alpha": 0.3, "beta": -2}, 0.3 * left @ exact(b) - 2 * c
        check(clblas.gemm, {"c": c, "a": a, "b": b, "trans_a": trans} | scalars, expected)
        vectors = {"y": c[:, 0], "a": a, "x": b[:, 0], "trans": trans}
        check(clblas.gemv, vectors | scalars, expected[:, 0])


@slow
@pytest.mark.parametrize("half", [FLOAT16, BFLOAT16], ids=str)
@pytest.mark.parametrize("name", ["gemm_direct", "gemm_tiled", "gemm_mma"])
def test_each_design_at_random_points(name, half, device, rng):
    family = FAMILIES[name][1]
    if missing := family.missing(device, FLOAT32):
        pytest.skip(f"{name} needs {missing}")
    space = space_of(family, device, FLOAT32)
    for turn, layouts in enumerate([("C", "F"), ("F", "C"), ("padded C",) * 2, ("padded F",) * 2]):
        elements = (FLOAT32, half)[:: 1 if turn % 2 == (half is FLOAT16) else -1]
        a, b = map(random_array, (rng, rng), ((200, 424), (424, 136)), elements)
        with forced(name, space.parameters(space.random(rng, ()))):
            result = clblas.matmul(on_device(a, None, layouts[0]), on_device(b, None, layouts[1]))
        assert_close(result, exact(a) @ exact(b), FLOAT32, 424)


def test_float32s_tensor_cores_take_16_bit_weights(pretend):
    x, w = on_device(np.zeros((512, 512)), "f"), on_device(np.zeros((512, 512)), "e")
    pretend(**CARDS["H100"].properties())
    assert [each.record.family for each in first_plan(lambda: x @ w.T)] == ["gemm_mma"]


@slow
@pytest.mark.parametrize("shape", [(1, 300), (300, 1), (40, 50)])
def test_a_layers_result_has_its_inputs_dtype(shape, rng):
    x, w = (random_array(rng, (n, 300), e) for n, e in zip(shape, (FLOAT16, FLOAT32), strict=True))
    bias = random_array(rng, len(w), FLOAT32)
    result = nn.linear(*map(on_device, (x, w, bias)))
    assert result.dtype == np.float16
    assert_close(result, exact(x) @ exact(w).T + bias, FLOAT16, 300)


@pytest.mark.parametrize(
    ("own", "other"), [(FLOAT32, FLOAT16), pytest.param(BFLOAT16, FLOAT32, marks=slow)], ids=str
)
def test_a_norms_weights(own, other, rng):
    x, (w, bias) = random_array(rng, (5, 203), own), random_array(rng, (2, 203), other)
    with clblas.trace() as launches:
        results = nn.layer_norm(*map(on_device, (x, w, bias))), nn.rms_norm(*map(on_device, (x, w)))
    assert [launch.family for launch in launches] == ["normalize"] * 2
    x, w, bias = map(exact, (x, w, bias))
    centred = (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-5) * w + bias
    scaled = x / np.sqrt((x * x).mean(1)[:, None] + 1e-6) * w
    for result, expected in zip(results, (centred, scaled), strict=True):
        assert result.dtype == own.dtype
        assert_close(result, expected, own, 4)


@pytest.mark.parametrize(
    ("elements", "queries", "is_gpu"),
    [
        ((FLOAT32, FLOAT16, FLOAT16), 1, False),
        pytest.param((FLOAT32, BFLOAT16, FLOAT32), 40, False, marks=slow),
        pytest.param((FLOAT32, FLOAT16, FLOAT16), 40, True, marks=slow),
        pytest.param((FLOAT16, FLOAT32, BFLOAT16), 1, True, marks=slow),
    ],
    ids=str,
)
def test_attentions_keys_and_values(elements, queries, is_gpu, device, pretend, rng):
    if is_gpu and device.is_cpu:
        pretend(is_cpu=False, vector_bytes=16, max_group_size=256, local_bytes=32768)
    shapes = (1, 2, queries, 32), (1, 1, 600, 32), (1, 1, 600, 32)
    q, k, v = map(random_array, [rng] * 3, shapes, elements)
    with clblas.trace() as launches:
        result = nn.attention(*map(on_device, (q, k, v)), causal=True)
    assert families_of(launches) == {"attention"}
    assert result.dtype == q.dtype
    weights = np.tril(np.exp(exact(q) @ exact(k).swapaxes(2, 3) / 32**0.5), 600 - queries)
    assert_close(result, weights / weights.sum(-1)[..., None] @ exact(v), elements[0], 32)


def test_other_mixtures_are_refused():
    single, half = on_device(np.ones((2, 2)), "f"), on_device(np.ones((2, 2)), "e")
    with pytest.raises(TypeError, match="b is a device array of bfloat16, but must be float16"):
        clblas.matmul(half, on_device(np.ones((2, 2)), BFLOAT16.dtype))
    with pytest.raises(TypeError, match="c is a device array of float16, but must be float32"):
        clblas.gemm(1, single, half, 1, half)
    with pytest.raises(TypeError, match="weight is a device array of int32, but must be float32"):
        nn.linear(single, on_device(np.ones((2, 2)), "i"))


@slow
def test_a_host_operand_still_takes_the_devices_dtype():
    x, w = np.ones((2, 2), "f"), np.ones((2, 2), "e")
    assert nn.linear(x, on_device(w)).dtype == nn.linear(on_device(w), x).dtype == np.float16
