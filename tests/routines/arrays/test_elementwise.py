import ml_dtypes
import numpy as np
import pytest
from scipy import special

import clblas
from clblas import elementwise
from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, REALS
from clblas.core.functions import ACTIVATIONS
from tests.support import (
    LAYOUTS,
    Placed,
    assert_close,
    check_call,
    exact,
    on_device,
    random_array,
    skip_unless_supported,
    to_host,
)

LONG = np.longdouble
PI = 4 * np.arctan(LONG(1))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def tamed(x):
    return np.maximum(x, -5000)


def gelu(x):
    # erfc(t) = erfcx(t) exp(-t^2), and erfcx hardly feels the rounding of its argument.
    t = np.minimum(abs(x), 5000) / np.sqrt(LONG(2))
    tail = special.erfcx(t.astype(float)) * np.exp(-t * t) / 2
    return tamed(x) * np.where(x < 0, tail, 1 - tail)


def erfc(x):
    t = np.minimum(abs(x), 5000)
    tail = special.erfcx(t.astype(float)) * np.exp(-t * t)
    return np.where(x < 0, 2 - tail, tail)


def tanhshrink(x):
    coefficients = (
        1 / LONG(3),
        -2 / LONG(15),
        17 / LONG(315),
        -62 / LONG(2835),
        1382 / LONG(155925),
        -21844 / LONG(6081075),
    )
    return np.where(
        abs(x) < 0.05, x**3 * np.polynomial.polynomial.polyval(x * x, coefficients), x - np.tanh(x)
    )


def tiny(element):
    return ml_dtypes.finfo(element.dtype).tiny.astype(LONG)


# The right value in extended precision, and the error allowed in units in the last place. These
# are OpenCL's own bounds for its functions, and what follows from them for the others.
EXACT = {
    **{name: (getattr(np, name), 0) for name in ("abs", "sign", "ceil", "floor", "trunc")},
    **{name: (getattr(np, name), 0) for name in ("conjugate", "positive", "fabs", "rint")},
    "erf": (lambda x: special.erf(x.astype(float)).astype(LONG), 16),
    "erfc": (erfc, 16),
    **{
        name: (getattr(np, name), 3)
        for name in ("sqrt", "cbrt", "reciprocal", "exp", "exp2", "expm1")
    },
    **{name: (getattr(np, name), 3) for name in ("log", "log2", "log10", "log1p")},
    **{name: (getattr(np, name), 5) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{
        name: (getattr(np, name), 5) for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")
    },
    "neg": (np.negative, 0),
    "square": (np.square, 1),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 2),
    "frac": (lambda x: np.modf(x)[0], 0),
    "deg2rad": (lambda x: x * PI / 180, 2),
    "rad2deg": (lambda x: x * 180 / PI, 2),
    "relu": (lambda x: np.where(x < 0, 0, x), 0),
    "relu6": (lambda x: np.where(x < 0, 0, np.minimum(x, 6)), 0),
    "hardsigmoid": (lambda x: np.clip(x + 3, 0, 6) / 6, 4),
    "hardswish": (lambda x: tamed(x) * np.clip(x + 3, 0, 6) / 6, 4),
    "softsign": (lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + abs(x))), 4),
    "sigmoid": (sigmoid, 12),
    "logsigmoid": (lambda x: -np.logaddexp(0, -x), 12),
    "softplus": (lambda x: np.logaddexp(0, x), 12),
    "silu": (lambda x: tamed(x) * sigmoid(x), 12),
    "selu": (
        lambda x: (
            LONG("1.0507009873554804934")
            * np.where(x > 0, x, LONG("1.6732632423543772848") * np.expm1(x))
        ),
        12,
    ),
    "mish": (lambda x: tamed(x) * np.tanh(np.logaddexp(0, x)), 12),
    "tanhshrink": (tanhshrink, 12),
    "gelu_tanh": (
        lambda x: tamed(x) * sigmoid(np.sqrt(8 / PI) * (x + LONG("0.044715") * x**3)),
        12,
    ),
    "gelu": (gelu, 32),
}
PREDICATES = {
    **{
        name: lambda x, _, name=name: getattr(np, name)(x)
        for name in ("isnan", "isinf", "isposinf", "isneginf", "isfinite", "signbit")
    },
    "isnormal": lambda x, element: np.isfinite(x) & (abs(x) >= tiny(element)),
    "issubnormal": lambda x, element: (x != 0) & (abs(x) < tiny(element)),
    "iszero": lambda x, _: x == 0,
    "isnonzero": lambda x, _: x != 0,
    "ispositive": lambda x, _: x > 0,
    "isnegative": lambda x, _: x < 0,
}
# Building a kernel takes longer than running it, so the narrow types share the functions out.
CASES = [
    (name, element)
    for turn, name in enumerate(ACTIVATIONS)
    for element in (FLOAT32, FLOAT64, FLOAT16, BFLOAT16)
    if not element.is_narrow
    or "gelu" in name
    or "normal" in name
    or turn % 4 == REALS.index(element)
]


def whole_range(element, rng):
    """Every narrow number; of the others, all exponents, the busy middle, and the special ones."""
    skip_unless_supported(element)
    if element.is_narrow:
        return np.arange(2**16, dtype=np.uint16).view(element.dtype)
    limits = np.finfo(element.dtype)
    special_values = [
        0,
        np.inf,
        np.nan,
        1,
        2,
        3,
        6,
        limits.max,
        limits.tiny,
        limits.smallest_subnormal,
    ]
    anything = np.frombuffer(rng.bytes(8000 * element.size), element.dtype)
    middle = [rng.uniform(0, top, 2000) for top in (1, 4, 40, 110, 760)]
    positive = np.concatenate([anything[np.isfinite(anything)], *middle, special_values]).astype(
        element.dtype
    )
    return np.concatenate([positive, -positive])


def function_named(name):
    return getattr(elementwise, name, None) or (lambda x: elementwise.gelu(x, approximate="tanh"))


@pytest.mark.skipif(np.finfo(LONG).eps > 1e-18, reason="the reference needs extended precision")
@pytest.mark.parametrize(("name", "element"), CASES, ids=str)
def test_accuracy_over_the_whole_range(name, element, rng):
    x = whole_range(element, rng)
    got = function_named(name)(x)
    with np.errstate(all="ignore"):
        wide = exact(x).astype(LONG)
        if name in PREDICATES:
            np.testing.assert_array_equal(got, PREDICATES[name](wide, element), strict=True)
            return
        assert got.dtype == x.dtype
        formula, allowed = EXACT[name]
        right, got, limits = formula(wide), exact(got), ml_dtypes.finfo(element.dtype)
        exponents = np.floor(np.log2(np.maximum(abs(right), tiny(element))))
        errors = abs(got - right) / (2**exponents * float(limits.eps))
        rounded = exact(right.astype(float).astype(element.dtype))
        errors[(got == rounded) | (np.isnan(got) & np.isnan(right))] = 0
    worst = np.argmax(np.where(np.isnan(errors), np.inf, errors))
    assert errors[worst] <= (min(allowed, 1) if element.is_narrow else allowed), (
        x[worst],
        got[worst],
        right[worst],
    )
    zeros = (wide == 0) & (right == 0)
    np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(right[zeros]))


@pytest.mark.parametrize("shape", [(), (0, 3), (1001,), (37, 3), (3, 1, 5, 2, 70)])
def test_any_shape_and_layout(shape, rng):
    x = random_array(rng, shape, FLOAT32)
    for layout in LAYOUTS:
        check_call(elementwise.neg, {"x": x}, -x, rng, layouts=[layout])
        check_call(
            elementwise.neg,
            {"x": x, "out": np.zeros_like(x)},
            -x,
            rng,
            layouts=[layout, "C"][: 1 + ("host" not in layout)],
            written=["out"],
        )
        out = Placed(np.zeros(shape, bool), layout)
        elementwise.ispositive(x, out.array)
        np.testing.assert_array_equal(out.values(), x > 0)


def test_in_place_and_overlapping():
    x = on_device(np.arange(5000), "f")
    with clblas.trace() as launches:
        elementwise.neg(x, x)
    assert len(launches) == 1
    elementwise.neg(x[:-1], x[1:])
    np.testing.assert_array_equal(to_host(x)[1:], np.arange(4999))


@pytest.mark.parametrize("element", REALS, ids=str)
def test_nan_to_num(element):
    skip_unless_supported(element)
    x, largest = (
        np.array([np.nan, np.inf, -np.inf, 2], element.dtype),
        float(ml_dtypes.finfo(element.dtype).max),
    )
    assert exact(elementwise.nan_to_num(x)).tolist() == [0, largest, -largest, 2]
    assert exact(elementwise.nan_to_num(x, nan=1, posinf=3, neginf=-4)).tolist() == [1, 3, -4, 2]


@pytest.mark.parametrize("target", REALS, ids=str)
@pytest.mark.parametrize("element", REALS, ids=str)
def test_astype(element, target, rng):
    skip_unless_supported(target)
    x = whole_range(element, rng)
    with np.errstate(all="ignore"):
        # ml_dtypes rounds a float64 twice, so round to the target's last place beforehand.
        step = np.ldexp(target.epsilon, np.frexp(np.maximum(abs(exact(x)), target.tiny))[1] - 1)
        expected = (np.rint(exact(x) / step) * step).astype(target.dtype)
        np.testing.assert_array_equal(exact(elementwise.astype(x, target.dtype)), exact(expected))


@pytest.mark.parametrize("target", [FLOAT16, BFLOAT16], ids=str)
def test_astype_rounds_only_once(target):
    skip_unless_supported(FLOAT64)
    just_over_a_tie = np.array([1 + target.epsilon / 2 + 1e-12])
    assert exact(elementwise.astype(just_over_a_tie, target.dtype)) == 1 + target.epsilon


@pytest.mark.parametrize(
    "family", ["gemm_direct", "gemm_packed", "gemm_tiled", "gemm_mma", "gemm_hopper"]
)
@pytest.mark.parametrize("element", [FLOAT32, FLOAT16], ids=str)
def test_bias_and_activation_in_every_gemm_family(family, element, device, rng):
    if missing := clblas.families.registry.FAMILIES[family][1].missing(device, element):
        pytest.skip(f"{family} needs {missing}")
    for (m, n, k), layout in ((136, 264, 72), "C"), ((136, 264, 72), "F"), ((9, 24, 9000), "C"):
        a, b, bias = (random_array(rng, shape, element) for shape in ((m, k), (k, n), n))
        arguments = {
            "a": a,
            "b": b,
            "out": np.zeros((m, n), a.dtype),
            "bias": bias,
            "activation": "gelu",
        }
        expected = gelu(exact(a) @ exact(b) + exact(bias))
        with clblas.override_parameters(family), clblas.trace() as launches:
            check_call(clblas.matmul, arguments, expected, rng, k, [layout], ["out"])
        assert launches[-1].family == family


@pytest.mark.parametrize(
    ("first", "second"),
    [((7, 3, 5), (5, 4)), ((7, 3, 5), (5,)), ((5,), (2, 5, 4)), ((3, 0), (0, 4))],
)
def test_the_bias_follows_the_last_axis(first, second, rng):
    a, b = random_array(rng, first, FLOAT32), random_array(rng, second, FLOAT32)
    bias = random_array(rng, (a @ b).shape[-1], FLOAT32)
    assert_close(clblas.matmul(a, b, bias=bias), exact(a) @ b + bias, FLOAT32, 5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda x: clblas.matmul(x, x, activation="swish"),
            "'swish', but must be None or one of neg, .*gelu",
        ),
        (lambda x: clblas.matmul(x, x, bias=x), r"bias has shape \(2, 2\), but must be \(2,\)"),
        (
            lambda x: clblas.matmul(x, 1j * x, activation="relu"),
            "complex64, but an activation needs float32",
        ),
        (
            lambda x: elementwise.relu(1j * x),
            "complex64, for which it is not defined",
        ),
        (lambda x: elementwise.astype(x, str), "must be one of float32, float64"),
        (lambda x: elementwise.gelu(x, approximate=True), "'none' or 'tanh'"),
        (lambda x: elementwise.exp(x, x > 0), "cannot be written to an array of bool"),
        (lambda x: clblas.matmul(x, x, activation="add"), "'add', but must be None or one of"),
    ],
)
def test_errors_list_what_is_accepted(call, message):
    with pytest.raises(clblas.Error, match=message):
        call(np.eye(2, dtype="f"))
