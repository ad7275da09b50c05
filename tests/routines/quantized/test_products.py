import ml_dtypes
import numpy as np
import pytest

import clblas
from clblas import nn
from clblas import quantization as qz
from clblas.core.elements import FLOAT16, FLOAT32
from clblas.core.formats import FORMATS
from clblas.families.quantized import decoding, multiply
from clblas.runtime.workspaces import forget_plans, workspace_of
from clblas.workloads.case import Case
from clblas.workloads.trial import Trial
from tests.families.forcing import forced
from tests.families.test_any_parameters import as_gpu
from tests.support import Placed, assert_close, exact, random_array

slow = pytest.mark.slow


def values_of(operand):
    is_quantized = isinstance(operand, qz.Quantized)
    return exact(qz.dequantize(operand, np.float32) if is_quantized else operand)


def made(rng, shape, kind, element=FLOAT32):
    """`kind` is None, or a format and perhaps an axis."""
    x = random_array(rng, shape, element)
    return qz.quantize(x, *kind) if kind else x


PAIRS = [
    (None, ("int8", 0)),
    (("int8", 0), ("int8", 0)),
    (("float8_e5m2", 0), ("float8_e4m3",)),
    *(
        pytest.param(*pair, marks=slow)
        for pair in [
            (None, ("uint8", 0)),
            (None, ("int8", 1)),
            (("uint8",), None),
            (("uint8",), ("int8", 0)),
            (("q8_0",), ("q4_0",)),
            (("int8", 1), ("int8",)),
        ]
    ),
]


@pytest.mark.parametrize("rows", [3, pytest.param(230, marks=slow)])
@pytest.mark.parametrize(("x_kind", "weight_kind"), PAIRS, ids=str)
def test_either_factor_may_be_quantised(x_kind, weight_kind, rows, rng):
    x, weight = made(rng, (rows, 96), x_kind), made(rng, (41, 96), weight_kind)
    bias = random_array(rng, 41, FLOAT32)
    expected = values_of(x) @ values_of(weight).T + bias
    with clblas.trace() as launches:
        y = nn.linear(x, weight=weight, bias=bias)
    # Hopper's tensor cores keep 14 bits of a sum of float8 products.
    assert_close(
        y, expected, FLOAT16 if launches[-1].family == "gemm_hopper_float8" else FLOAT32, 96
    )


@pytest.mark.parametrize(
    ("a_shape", "a_kind", "b_shape", "b_kind"),
    [
        ((70,), None, (70, 33), ("int8", 1)),
        ((2, 1, 3, 70), None, (4, 70, 5), ("int8", 0)),
        *(
            pytest.param(*case, marks=slow)
            for case in [
                ((2, 3, 64), ("q4_0",), (64,), None),
                ((5, 70), None, (70, 64), ("q4_0",)),
                ((2, 3, 70), ("int8", 1), (70, 9), ("int8",)),
                ((70,), ("uint8",), (70,), ("float8_e4m3",)),
            ]
        ),
    ],
    ids=str,
)
def test_matmul_follows_numpy(a_shape, a_kind, b_shape, b_kind, rng):
    a, b = made(rng, a_shape, a_kind), made(rng, b_shape, b_kind)
    expected = values_of(a) @ values_of(b)
    assert_close(a @ b, expected, FLOAT32, 70)
    bias, out = random_array(rng, expected.shape[-1:], FLOAT32), Placed(np.float32(expected), "F")
    assert clblas.matmul(a, b, out.array, bias=bias) is out.array
    assert_close(out.values(), expected + bias, FLOAT32, 70)


@slow
def test_blocks_that_run_across_the_sum(rng):
    a, b = made(rng, (40, 64), ("q4_0",)).T, made(rng, (40, 32), ("uint8", 1))
    assert_close(a @ b, values_of(a) @ values_of(b), FLOAT32, 40)


@pytest.mark.parametrize("rows", [3, pytest.param(70, marks=slow)])
def test_views_of_both_factors(rows, rng):
    x, weight = random_array(rng, (rows, 96), FLOAT16), made(rng, (50, 96), ("q4_0",))[40:3:-2]
    y = nn.linear(Placed(x, "padded F").array, weight)
    assert_close(y, exact(x) @ values_of(weight).T, FLOAT16, 96)


def test_the_result_may_replace_a_factor(rng):
    x, weight = random_array(rng, (1, 64), FLOAT32), made(rng, (64, 64), ("q4_0",))
    y = clblas.asarray(x)
    clblas.matmul(y, weight.T, y)
    assert_close(y, x @ values_of(weight).T, FLOAT32, 64)


def test_concat_joins_the_rows_of_layers(rng):
    a, b = (made(rng, (rows, 96), ("q4_0",)) for rows in (5, 96))
    assert np.array_equal(
        values_of(qz.concat([a, b[::-2]])), np.vstack([values_of(a), values_of(b)[::-2]])
    )
    for others in [a, made(rng, (5, 96), ("q8_0",))], [b.T], [made(rng, (5, 96), ("int8", 1))]:
        with pytest.raises(ValueError, match="one block format"):
            qz.concat(others)
    with pytest.raises(TypeError, match="list of quantised arrays"):
        qz.concat([a, np.ones((5, 96))])


def test_the_lowest_integer():
    a, b = (qz.quantize(np.full((1, 32), value), "int8", scale=1) for value in (-128, -1))
    assert nn.linear(a, b).item() == 4096


def test_integer_sums_are_exact_up_to_their_limit(rng):
    terms = multiply.MOST_INTEGER_TERMS
    # The running sums pass 2 ** 24 by far, and then cancel.
    a = rng.integers(100, 128, (3, terms), np.int8)
    b = np.where(np.arange(terms) < terms // 2, 127, -127).astype(np.int8)
    a[0], b = -128, np.stack([b, np.full(terms, -128, np.int8)])
    y = nn.linear(qz.from_codes(a), qz.from_codes(b))
    assert np.array_equal(y.get(), (a.astype(np.int64) @ b.T).astype(np.float32))
    longer = qz.from_codes(np.ones((1, terms + 1), np.int8))
    with pytest.raises(ValueError, match="131,071"):
        nn.linear(longer, longer)


def test_long_float8_sums_keep_their_digits(rng):
    a, b = (rng.uniform(0, 4, (64, 8192)).astype(ml_dtypes.float8_e4m3fn) for _ in range(2))
    y = nn.linear(qz.from_codes(a), qz.from_codes(b))
    np.testing.assert_allclose(y.get(), exact(a) @ exact(b).T, rtol=2**-10)


def test_only_a_panel_is_ever_decoded(rng, queue, monkeypatch):
    monkeypatch.setattr(decoding, "_PANEL_BYTES_PER_UNIT", 0)
    monkeypatch.setattr(decoding, "_LEAST_PANEL_BYTES", 2**17)
    x, weight = random_array(rng, (40, 128), FLOAT32), made(rng, (4000, 128), ("uint8", 0))
    bias, plans = random_array(rng, 4000, FLOAT32), workspace_of(queue).plans
    forget_plans()
    kept = []
    monkeypatch.setattr(type(plans), "keep", lambda _, key, bound, size: kept.append(bound))
    y = nn.linear(x, weight, bias)
    assert sum(kept[0].prepared.plan.scratch_needs) < 4 * 4000 * 128 / 4
    assert_close(y, x @ values_of(weight).T + bias, FLOAT32, 128)


def test_a_recording_quantises_and_multiplies(rng):
    x, weight = clblas.zeros((3, 96), np.float32), made(rng, (41, 96), ("int8", 0))
    with clblas.record() as step:
        y = nn.linear(qz.quantize(x, "int8", axis=0), weight)
    x[...] = random_array(rng, x.shape, FLOAT32)
    step.run()
    assert_close(y, values_of(qz.quantize(x, "int8", 0)) @ values_of(weight).T, FLOAT32, 96)


def test_mistakes_are_told_in_the_callers_terms():
    weight = qz.from_codes(np.ones((3, 4), np.int8))
    with pytest.raises(ValueError, match=r"linear: x has shape \(5,\) and weight has shape \(3, 4"):
        nn.linear(np.ones(5), weight)
    with pytest.raises(ValueError, match=r"bias has shape \(4,\)"):
        nn.linear(np.ones(4), weight, np.ones(4))
    with pytest.raises(TypeError, match=r"'biases'; it takes \(x, weight, bias"):
        nn.linear(np.ones(4), weight, biases=None)
    with pytest.raises(TypeError, match="missing a required argument: 'x'"):
        nn.linear(weight=weight)
    with pytest.raises(TypeError, match="a is of complex128"):
        clblas.matmul(np.ones(3, complex), weight)


@slow
@pytest.mark.parametrize("variant", FORMATS)
@pytest.mark.parametrize(("family", "rows"), [("quantized_direct", 5), ("gemm_tiled", 200)])
def test_the_gpu_designs_decode_every_format(family, rows, variant, device, queue, pretend):
    pretend(**as_gpu(device))
    with forced(family):
        assert (
            Trial(Case("quantized_linear", FLOAT32, (rows, 70, 560), variant, True), queue).fault()
            is None
        )
