"""The table of element-wise functions. `clblas.elementwise` and GEMM's activations both use it.

A definition is OpenCL C in `x`, of the type `T`, which is a real or a vector of reals. `K(c)` is a
literal of that type; the helpers are in `kernels/common/functions.cl`.
"""

from __future__ import annotations

from typing import NamedTuple


class Function(NamedTuple):
    definition: str
    meaning: str
    is_predicate: bool = False


def _predicate(condition: str, meaning: str) -> Function:
    return Function(
        f"({condition}) ? K(1.0) : K(0.0)", f"Whether x is {meaning}.", is_predicate=True
    )


_BUILT_IN = {
    "sqrt": "The square root",
    "rsqrt": "The reciprocal of the square root",
    "cbrt": "The cube root",
    "ceil": "The ceiling",
    "floor": "The floor",
    "trunc": "The whole part",
    "exp": "e to the power",
    "exp2": "2 to the power",
    "expm1": "One less than e to the power",
    "log": "The natural logarithm",
    "log2": "The base-2 logarithm",
    "log10": "The base-10 logarithm",
    "log1p": "The natural logarithm of the successor",
    "asin": "The inverse sine",
    "acos": "The inverse cosine",
    "atan": "The inverse tangent",
    "sinh": "The hyperbolic sine",
    "cosh": "The hyperbolic cosine",
    "tanh": "The hyperbolic tangent",
    "asinh": "The inverse hyperbolic sine",
    "acosh": "The inverse hyperbolic cosine",
    "atanh": "The inverse hyperbolic tangent",
}

FUNCTIONS: dict[str, Function] = {
    "neg": Function("-x", "-x."),
    "abs": Function("fabs(x)", "The absolute value of x."),
    "sign": Function("x > 0 ? K(1.0) : x < 0 ? K(-1.0) : fabs(x)", "-1, 0 or 1, and NaN for NaN."),
    "square": Function("x * x", "x squared."),
    "reciprocal": Function("1 / x", "1 / x."),
    "frac": Function(
        "copysign(fabs(x) == INFINITY ? K(0.0) : x - trunc(x), x)",
        "The fractional part of x, with its sign, as from `numpy.modf`.",
    ),
    "deg2rad": Function("x * K(0.017453292519943295)", "Degrees as radians."),
    "rad2deg": Function("x * K(57.29577951308232)", "Radians as degrees."),
    **{name: Function(f"{name}(x)", f"{meaning} of x.") for name, meaning in _BUILT_IN.items()},
    "sin": Function("sine(x)", "The sine of x."),
    "cos": Function("cosine(x)", "The cosine of x."),
    "tan": Function("tangent(x)", "The tangent of x."),
    "relu": Function("x < 0 ? K(0.0) : x", "max(x, 0)."),
    "relu6": Function("between(x, K(0.0), K(6.0))", "x, clipped to lie from 0 to 6."),
    "sigmoid": Function("times_sigmoid(K(1.0), x)", "1 / (1 + exp(-x))."),
    "logsigmoid": Function("-softplus(-x)", "log(sigmoid(x))."),
    "hardsigmoid": Function("between(x + 3, K(0.0), K(6.0)) / 6", "relu6(x + 3) / 6."),
    "silu": Function("times_sigmoid(tamed(x), x)", "x sigmoid(x)."),
    "hardswish": Function("tamed(x) * (between(x + 3, K(0.0), K(6.0)) / 6)", "x hardsigmoid(x)."),
    "gelu": Function("gelu(tamed(x))", "x times the normal distribution function of x."),
    "gelu_tanh": Function("gelu_tanh(tamed(x))", "The tanh form of gelu."),
    "selu": Function(
        "x > 0 ? K(1.0507009873554805) * x : K(1.7580993408473768) * expm1(x)",
        "The scaled exponential linear unit.",
    ),
    "softplus": Function("softplus(x)", "log(1 + exp(x))."),
    "softsign": Function(
        "fabs(x) > K(1e30) ? copysign(K(1.0), x) : x / (1 + fabs(x))", "x / (1 + abs(x))."
    ),
    "mish": Function("mish(tamed(x))", "x tanh(softplus(x))."),
    "tanhshrink": Function("tanhshrink(x)", "x - tanh(x)."),
    "isnan": _predicate("x != x", "NaN"),
    "isinf": _predicate("fabs(x) == INFINITY", "infinite"),
    "isposinf": _predicate("x == INFINITY", "positive infinity"),
    "isneginf": _predicate("x == -INFINITY", "negative infinity"),
    "isfinite": _predicate("fabs(x) < INFINITY", "neither infinite nor NaN"),
    # These look at bits, because a device may treat subnormal numbers as zero.
    "isnormal": _predicate(
        "(fabs(x) >= TINY) & (fabs(x) < INFINITY)", "a normal number of its dtype"
    ),
    "issubnormal": _predicate("(MAGNITUDE(x) != 0) & (fabs(x) < TINY)", "subnormal in its dtype"),
    "iszero": _predicate("MAGNITUDE(x) == 0", "zero"),
    "isnonzero": _predicate("MAGNITUDE(x) != 0", "not zero"),
    "ispositive": _predicate("(BITS(x) > 0) & (x == x)", "greater than zero"),
    "isnegative": _predicate("(BITS(-x) > 0) & (x == x)", "less than zero"),
}

# These are no activations.
NAN_TO_NUM = Function("x != x ? y : x == INFINITY ? z : x == -INFINITY ? w : x", "")
CONVERT = Function("x", "")
