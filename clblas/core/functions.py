"""The table of element-wise functions. `clblas.elementwise` and GEMM's activations both use it.

A definition is OpenCL C in x, y, z and w, with helpers from `kernels/common/`: `arithmetic.cl`,
`complex_functions.cl` and `functions.cl`. One for reals must serve vectors too, and writes its
literals as `K(c)`.
"""

from __future__ import annotations

from functools import partial
from math import inf, nan
from typing import NamedTuple

from clblas.core.elements import BOOLEAN, FLOAT16, FLOAT32, FLOAT64, INT8, Element
from clblas.core.promotion import promoted, rank


class Function(NamedTuple):
    """It has a definition for each kind of element that it computes in."""

    meaning: str
    real: str | None = None
    complex: str | None = None
    integer: str | None = None
    boolean: str | None = None
    # Operands with no definition are promoted with this. BOOLEAN takes their truth values.
    fallback: Element | None = None
    inputs: int = 1
    # If set, it gives booleans, though its definition for reals gives 1.0 or 0.0.
    is_predicate: bool = False
    is_real_valued: bool = False

    def definition(self, element: Element) -> str | None:
        return (self.boolean, self.integer, self.real, self.complex)[rank(element)]

    def computed_in(self, element: Element) -> Element:
        """What operands of this common element are converted to."""
        if self.definition(element) or not self.fallback:
            return element
        return BOOLEAN if self.fallback is BOOLEAN else promoted([element, self.fallback])


_binary = partial(Function, inputs=2)
# numpy's functions take integers to the smallest float that holds them. The others, like SciPy's,
# start at float32.
_numpys = partial(Function, fallback=FLOAT16)
_of_two_reals = partial(_numpys, inputs=2)
_special = partial(Function, fallback=FLOAT32)
_logical = partial(Function, fallback=BOOLEAN)


def _predicate(
    meaning: str, real: str, whole: str, complex: str | None = None, inputs: int = 1
) -> Function:
    real = f"({real}) ? K(1.0) : K(0.0)"
    return Function(f"Whether {meaning}.", real, complex, whole, whole, None, inputs, True)


def _extreme(x: str, y: str, symbol: str, tested: str | None = None) -> tuple[str, str]:
    """The definition for reals and integers, and that for complex numbers.

    It gives x if `tested`, which is by default x itself, is NaN.
    """
    tested = tested or x
    return (
        f"((({x} {symbol} {y}) | ({tested} != {tested})) ? {x} : {y})",
        f"(has_nan({tested}) || COMPARE({x}, {symbol}=, {y}) ? {x} : {y})",
    )


def _ordered(meaning: str, real: str, complex: str, inputs: int = 2) -> Function:
    return Function(meaning, real, complex, real, real, inputs=inputs)


def _comparison(symbol: str) -> Function:
    plain = f"x {symbol} y"
    complex = "any(x != y)" if symbol == "!=" else f"COMPARE(x, {symbol}, y)"
    return _predicate(f"x1 {symbol} x2", plain, plain, complex, inputs=2)


def _bitwise(symbol: str) -> Function:
    return _binary(f"x1 {symbol} x2.", integer=f"x {symbol} y", boolean=f"x {symbol} y")


def _shift(symbol: str, shifted: str, beyond: str) -> Function:
    definition = f"(ulong)y < OPERAND_BITS ? {shifted} {symbol} y : {beyond}"
    return _binary(f"x1 {symbol} x2.", integer=definition, fallback=INT8)


def _dividing(meaning: str, definition: str) -> Function:
    return _binary(meaning, definition, None, definition, fallback=INT8)


def _analytic(name: str, meaning: str, real: str | None = None) -> dict[str, Function]:
    return {name: _numpys(meaning, f"{real or name}(x)", f"complex_{name}(x)")}


COMPARISONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_REPLACING = "x != x ? y{0} : x == INFINITY ? z{0} : x == -INFINITY ? w{0} : x"

FUNCTIONS: dict[str, Function] = {
    "neg": Function("-x.", "-x", "-x", "-(wrapping)x"),
    "positive": Function("x itself, in a new array.", "x", "x", "x"),
    "fabs": _numpys("The absolute value of x, as a floating-point number.", "fabs(x)"),
    "abs": Function(
        "The absolute value of x.", "fabs(x)", "modulus(x)", "abs(x)", "x", is_real_valued=True
    ),
    "sign": Function(
        "x / abs(x), and 0 for 0.",
        "x > 0 ? K(1.0) : x < 0 ? K(-1.0) : fabs(x)",
        "complex_sign(x)",
        "(x > 0) - (x < 0)",
    ),
    "conjugate": Function("The complex conjugate of x.", "x", "conjugate(x)", "x", fallback=INT8),
    "invert": Function("~x.", integer="~x", boolean="!x"),
    "square": Function(
        "x squared.", "x * x", "complex_square(x)", "(wrapping)x * x", fallback=INT8
    ),
    "reciprocal": Function(
        "1 / x. That of an integer is rounded towards zero.",
        "1 / x",
        "complex_reciprocal(x)",
        "abs(x) == 1 ? x : 0",
        fallback=INT8,
    ),
    "ceil": Function("The ceiling of x.", "ceil(x)", None, "x", "x"),
    "floor": Function("The floor of x.", "floor(x)", None, "x", "x"),
    "trunc": Function("x, rounded towards zero.", "trunc(x)", None, "x", "x"),
    "rint": _numpys("The nearest whole number, or at a tie the even one.", "rint(x)", "rint(x)"),
    "frac": _numpys(
        "The fractional part of x, with its sign, as from `numpy.modf`.",
        "copysign(fabs(x) == INFINITY ? K(0.0) : x - trunc(x), x)",
    ),
    "deg2rad": _numpys("Degrees as radians.", "x * K(0.017453292519943295)"),
    "rad2deg": _numpys("Radians as degrees.", "x * K(57.29577951308232)"),
    "cbrt": _numpys("The cube root of x.", "cbrt(x)"),
    "rsqrt": _special("1 / sqrt(x).", "rsqrt(x)"),
    **_analytic("sqrt", "The square root of x."),
    **_analytic("exp", "e to the power x."),
    **_analytic("exp2", "2 to the power x."),
    **_analytic("expm1", "exp(x) - 1."),
    **_analytic("log", "The natural logarithm of x."),
    **_analytic("log2", "The base-2 logarithm of x."),
    **_analytic("log10", "The base-10 logarithm of x."),
    **_analytic("log1p", "log(1 + x)."),
    **_analytic("sin", "The sine of x.", "sine"),
    **_analytic("cos", "The cosine of x.", "cosine"),
    **_analytic("tan", "The tangent of x.", "tangent"),
    **_analytic("asin", "The inverse sine of x."),
    **_analytic("acos", "The inverse cosine of x."),
    **_analytic("atan", "The inverse tangent of x."),
    **_analytic("sinh", "The hyperbolic sine of x."),
    **_analytic("cosh", "The hyperbolic cosine of x."),
    **_analytic("tanh", "The hyperbolic tangent of x."),
    **_analytic("asinh", "The inverse hyperbolic sine of x."),
    **_analytic("acosh", "The inverse hyperbolic cosine of x."),
    **_analytic("atanh", "The inverse hyperbolic tangent of x."),
    "erf": _special("The error function.", "erf(x)"),
    "erfc": _special("1 - erf(x).", "erfc(x)"),
    "relu": _special("max(x, 0).", "x < 0 ? K(0.0) : x"),
    "relu6": _special("x, clipped to lie from 0 to 6.", "between(x, K(0.0), K(6.0))"),
    "sigmoid": _special("1 / (1 + exp(-x)).", "times_sigmoid(K(1.0), x)"),
    "logsigmoid": _special("log(sigmoid(x)).", "-softplus(-x)"),
    "hardsigmoid": _special("relu6(x + 3) / 6.", "between(x + 3, K(0.0), K(6.0)) / 6"),
    "silu": _special("x sigmoid(x).", "times_sigmoid(tamed(x), x)"),
    "hardswish": _special("x hardsigmoid(x).", "tamed(x) * (between(x + 3, K(0.0), K(6.0)) / 6)"),
    "gelu": _special("x times the normal distribution function of x.", "gelu(tamed(x))"),
    "gelu_tanh": _special("The tanh form of gelu.", "gelu_tanh(tamed(x))"),
    "selu": _special(
        "The scaled exponential linear unit.",
        "x > 0 ? K(1.0507009873554805) * x : K(1.7580993408473768) * expm1(x)",
    ),
    "softplus": _special("log(1 + exp(x)).", "softplus(x)"),
    "softsign": _special(
        "x / (1 + abs(x)).", "fabs(x) > K(1e30) ? copysign(K(1.0), x) : x / (1 + fabs(x))"
    ),
    "mish": _special("x tanh(softplus(x)).", "mish(tamed(x))"),
    "tanhshrink": _special("x - tanh(x).", "tanhshrink(x)"),
    "isnan": _predicate("x is NaN", "x != x", "0", "has_nan(x)"),
    "isinf": _predicate("x is infinite", "fabs(x) == INFINITY", "0", "any(isinf(x))"),
    "isposinf": _predicate("x is positive infinity", "x == INFINITY", "0"),
    "isneginf": _predicate("x is negative infinity", "x == -INFINITY", "0"),
    "isfinite": _predicate("x is finite", "fabs(x) < INFINITY", "1", "all(isfinite(x))"),
    # These look at bits, because a device may treat subnormal numbers as zero.
    "isnormal": _predicate(
        "x is a normal number of its dtype", "(fabs(x) >= TINY) & (fabs(x) < INFINITY)", "x != 0"
    ),
    "issubnormal": _predicate(
        "x is subnormal in its dtype", "(MAGNITUDE(x) != 0) & (fabs(x) < TINY)", "0"
    ),
    "iszero": _predicate("x is zero", "MAGNITUDE(x) == 0", "x == 0", "!has_magnitude(x)"),
    "isnonzero": _predicate("x is not zero", "MAGNITUDE(x) != 0", "x != 0", "has_magnitude(x)"),
    "ispositive": _predicate("x > 0", "(BITS(x) > 0) & (x == x)", "x > 0"),
    "isnegative": _predicate("x < 0", "(BITS(-x) > 0) & (x == x)", "x < 0"),
    "signbit": _predicate("the sign bit of x is set", "BITS(x) < 0", "x < 0"),
    "logical_not": _logical("Whether x is zero.", boolean="!x"),
    "logical_and": _logical("Whether neither x1 nor x2 is zero.", boolean="x & y", inputs=2),
    "logical_or": _logical("Whether x1 or x2 is other than zero.", boolean="x | y", inputs=2),
    "logical_xor": _logical("Whether just one of x1 and x2 is zero.", boolean="x ^ y", inputs=2),
    "add": _binary("x1 + x2.", "x + y", "x + y", "(wrapping)x + y", "x | y"),
    "subtract": _binary("x1 - x2.", "x - y", "x - y", "(wrapping)x - y"),
    "multiply": _binary("x1 * x2.", "x * y", "times(x, y)", "(wrapping)x * y", "x & y"),
    "divide": _binary(
        "x1 / x2. Integers are divided as float64.",
        "x / y",
        "complex_quotient(x, y)",
        fallback=FLOAT64,
    ),
    "floor_divide": _dividing("x1 // x2.", "floor_quotient(x, y)"),
    "remainder": _dividing("x1 % x2.", "floor_remainder(x, y)"),
    "pow": _binary(
        "x1 to the power x2. A negative power of an integer is rounded towards zero.",
        "power(x, y)",
        "power(x, y)",
        "power(x, y)",
        fallback=INT8,
    ),
    "maximum": _ordered("The greater of x1 and x2, or NaN if either is.", *_extreme("x", "y", ">")),
    "minimum": _ordered("The lesser of x1 and x2, or NaN if either is.", *_extreme("x", "y", "<")),
    "fmax": _ordered("The greater of x1 and x2, unless it is NaN.", *_extreme("x", "y", ">", "y")),
    "fmin": _ordered("The lesser of x1 and x2, unless it is NaN.", *_extreme("x", "y", "<", "y")),
    "fmod": _binary(
        "The remainder of x1 / x2 with the sign of x1.",
        "fmod(x, y)",
        integer="x % (y == 0 || (IS_SIGNED && y == -1) ? 1 : y)",
        fallback=INT8,
    ),
    "gcd": _binary("The greatest common divisor.", integer="common_divisor(abs(x), abs(y))"),
    "lcm": _binary(
        "The least common multiple.",
        integer="x ? abs(x) / common_divisor(abs(x), abs(y)) * abs(y) : 0",
    ),
    "atan2": _of_two_reals("The angle of the point (x2, x1).", "atan2(x, y)"),
    "hypot": _of_two_reals("sqrt(x1 ** 2 + x2 ** 2), with no overflow on the way.", "hypot(x, y)"),
    "copysign": _of_two_reals("x1 with the sign of x2.", "copysign(x, y)"),
    "nextafter": _of_two_reals("The next number after x1 towards x2.", "neighbour(x, y)"),
    "heaviside": _of_two_reals(
        "0 where x1 < 0, x2 where x1 == 0, and else 1.",
        "x < 0 ? K(0.0) : x > 0 ? K(1.0) : x == 0 ? y : x",
    ),
    "logaddexp": _of_two_reals(
        "log(exp(x1) + exp(x2)).",
        "(x > y ? x : y) + log1p(exp(x == y ? K(0.0) : -fabs(x - y)))",
    ),
    "logaddexp2": _of_two_reals(
        "log2(exp2(x1) + exp2(x2)).",
        "(x > y ? x : y) + (x == y ? K(1.0) : log1p(exp2(-fabs(x - y))) * K(1.4426950408889634))",
    ),
    "bitwise_and": _bitwise("&"),
    "bitwise_or": _bitwise("|"),
    "bitwise_xor": _bitwise("^"),
    "left_shift": _shift("<<", "(wrapping)x", "0"),
    "right_shift": _shift(">>", "x", "-(x < 0)"),
    **{name: _comparison(symbol) for name, symbol in COMPARISONS.items()},
    "clip": _ordered(
        "x, clipped to lie from y to z.",
        _extreme(_extreme("x", "y", ">")[0], "z", "<")[0],
        _extreme(_extreme("x", "y", ">")[1], "z", "<")[1],
        inputs=3,
    ),
    "nan_to_num": Function(
        "x, with y for NaN, and z and w for the infinities.",
        _REPLACING.format(""),
        _REPLACING.format(".xx"),
        inputs=4,
    ),
}

# The functions that are associative and commutative, so that a reduction may group their operands.
# fmt: off
IDENTITIES = {
    "add": 0, "multiply": 1, "maximum": -inf, "minimum": inf, "fmax": nan, "fmin": nan,
    "logical_and": 1, "logical_or": 0, "logical_xor": 0, "bitwise_and": -1, "bitwise_or": 0,
    "bitwise_xor": 0, "logaddexp": -inf, "logaddexp2": -inf, "hypot": 0, "gcd": 0,
}
# fmt: on
ACTIVATIONS = {name: each for name, each in FUNCTIONS.items() if each.inputs == 1 and each.real}
CONVERT = Function("x itself.", "x", "x", "x", "x")
