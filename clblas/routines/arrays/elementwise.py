"""The routines of `clblas.elementwise`, which broadcast and promote as numpy's do."""

from __future__ import annotations

from typing import Any, Protocol

import ml_dtypes
from numpy.typing import DTypeLike

from clblas.calls.arguments import (
    Events,
    Number,
    Operand,
    Queue,
    checked_order,
    describe,
    element_for,
)
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import OwnType
from clblas.calls.results import Result
from clblas.core.elements import STORED, Element
from clblas.core.errors import ArgumentValueError
from clblas.core.functions import CONVERT, FUNCTIONS, Function
from clblas.core.scalars import Scalar
from clblas.families.arrays.apply_function import apply_function, contiguous_copy
from clblas.routines.arrays.broadcasting import Operands, broadcasting, order_of, stored_element

_MODULE = "clblas.elementwise"


class _Unary(Protocol):
    def __call__(
        self,
        x: Operand,
        out: Operand | None = None,
        *,
        queue: Queue = None,
        wait_for: Events = None,
    ) -> Any: ...


class _Binary(Protocol):
    def __call__(
        self,
        x1: Operand,
        x2: Operand,
        out: Operand | None = None,
        *,
        queue: Queue = None,
        wait_for: Events = None,
    ) -> Any: ...


def _unary(name: str) -> _Unary:
    def definition(
        call: Call,
        x: Operand,
        out: Operand | None = None,
        *,
        queue: Queue = None,
        wait_for: Events = None,
    ) -> Outcome:
        return Operands(call, queue, wait_for, out, x=x).apply(name)

    definition.__doc__ = FUNCTIONS[name].meaning
    return broadcasting(definition, name, _MODULE)


def _binary(name: str) -> _Binary:
    def definition(
        call: Call,
        x1: Operand,
        x2: Operand,
        out: Operand | None = None,
        *,
        queue: Queue = None,
        wait_for: Events = None,
    ) -> Outcome:
        return Operands(call, queue, wait_for, out, x1=x1, x2=x2).apply(name)

    definition.__doc__ = FUNCTIONS[name].meaning
    return broadcasting(definition, name, _MODULE)


def _where(
    call: Call,
    condition: Operand,
    x1: Operand,
    x2: Operand,
    out: Operand | None = None,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x1 where the condition is other than zero, and x2 elsewhere."""
    return Operands(call, queue, wait_for, out, condition=condition, x1=x1, x2=x2).apply("where")


def _clip(
    call: Call,
    x: Operand,
    min: Operand | None = None,
    max: Operand | None = None,
    out: Operand | None = None,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """minimum(maximum(x, min), max). A bound of None is no bound."""
    bounds = {name: each for name, each in (("min", min), ("max", max)) if each is not None}
    return Operands(call, queue, wait_for, out, x=x, **bounds).apply(clipping(min, max))


def clipping(min: Any, max: Any) -> str:
    """The name of the function that clips to these bounds."""
    if min is None:
        return "copy" if max is None else "clip_above"
    return "clip_below" if max is None else "clip"


def _gelu(
    call: Call,
    x: Operand,
    out: Operand | None = None,
    *,
    approximate: str = "none",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x times the normal distribution function of x; or its tanh form, with "tanh"."""
    if approximate not in ("none", "tanh"):
        raise ArgumentValueError(
            f"approximate is {describe(approximate)}, but must be 'none' or 'tanh'"
        )
    function = "gelu_tanh" if approximate == "tanh" else "gelu"
    return Operands(call, queue, wait_for, out, x=x).apply(function)


def _nan_to_num(
    call: Call,
    x: Operand,
    out: Operand | None = None,
    *,
    nan: Number = 0.0,
    posinf: Number | None = None,
    neginf: Number | None = None,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x, with NaN and the infinities replaced; by default with 0 and the largest numbers."""
    call.begin(queue, wait_for, x=OwnType(x), out=OwnType(out))
    element = call.element = call.supported(stored_element(call, "x"))
    if not FUNCTIONS["nan_to_num"].definition(element):
        return _apply(call, CONVERT, element)
    largest = float(ml_dtypes.finfo(element.dtype).max)
    given = (
        call.real_scalar("nan", 0 if nan is None else nan),
        call.real_scalar("posinf", largest if posinf is None else posinf),
        call.real_scalar("neginf", -largest if neginf is None else neginf),
    )
    return _apply(call, FUNCTIONS["nan_to_num"], element, *given)


def _astype(
    call: Call,
    x: Operand,
    dtype: DTypeLike,
    out: Operand | None = None,
    *,
    order: str | None = None,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x as `dtype`: rounded to the nearest, or for integers towards zero.

    Integers wrap round, and other numbers saturate with NaN as 0. A real takes the real part.
    A new array is in `order`: by default Fortran's if x is, and else C's.
    """
    call.begin(queue, wait_for, x=OwnType(x), out=OwnType(out))
    call.element = call.supported(stored_element(call, "x"))
    return _apply(call, CONVERT, call.supported(element_for(dtype, STORED)), order=order)


def _apply(
    call: Call, function: Function, element: Element, *given: Scalar, order: str | None = None
) -> Result:
    x = call.array("x")
    order = order_of([x]) if order is None else checked_order(order)
    result = call.output_array("out", x.shape, element, order)
    if call.is_written(x, unless_in_place=True):
        x = contiguous_copy(call.plan, x)
    apply_function(call.plan, function, x, result.view, *given)
    return result


where = broadcasting(_where, "where", _MODULE)
clip = broadcasting(_clip, "clip", _MODULE)
gelu = broadcasting(_gelu, "gelu", _MODULE)
nan_to_num = form(_nan_to_num, "nan_to_num", *STORED, module=_MODULE)
astype = form(_astype, "astype", *STORED, module=_MODULE)
neg = _unary("neg")
positive = _unary("positive")
abs = _unary("abs")
fabs = _unary("fabs")
sign = _unary("sign")
square = _unary("square")
reciprocal = _unary("reciprocal")
frac = _unary("frac")
deg2rad = _unary("deg2rad")
rad2deg = _unary("rad2deg")
sqrt = _unary("sqrt")
rsqrt = _unary("rsqrt")
cbrt = _unary("cbrt")
ceil = _unary("ceil")
floor = _unary("floor")
trunc = _unary("trunc")
exp = _unary("exp")
exp2 = _unary("exp2")
expm1 = _unary("expm1")
log = _unary("log")
log2 = _unary("log2")
log10 = _unary("log10")
log1p = _unary("log1p")
sin = _unary("sin")
cos = _unary("cos")
tan = _unary("tan")
asin = _unary("asin")
acos = _unary("acos")
atan = _unary("atan")
sinh = _unary("sinh")
cosh = _unary("cosh")
tanh = _unary("tanh")
asinh = _unary("asinh")
acosh = _unary("acosh")
atanh = _unary("atanh")
relu = _unary("relu")
relu6 = _unary("relu6")
sigmoid = _unary("sigmoid")
logsigmoid = _unary("logsigmoid")
hardsigmoid = _unary("hardsigmoid")
silu = _unary("silu")
hardswish = _unary("hardswish")
selu = _unary("selu")
softplus = _unary("softplus")
softsign = _unary("softsign")
mish = _unary("mish")
tanhshrink = _unary("tanhshrink")
isnan = _unary("isnan")
isinf = _unary("isinf")
isposinf = _unary("isposinf")
isneginf = _unary("isneginf")
isfinite = _unary("isfinite")
isnormal = _unary("isnormal")
issubnormal = _unary("issubnormal")
iszero = _unary("iszero")
isnonzero = _unary("isnonzero")
ispositive = _unary("ispositive")
isnegative = _unary("isnegative")
conjugate = _unary("conjugate")
invert = _unary("invert")
logical_not = _unary("logical_not")
rint = _unary("rint")
erf = _unary("erf")
erfc = _unary("erfc")
signbit = _unary("signbit")
add = _binary("add")
subtract = _binary("subtract")
multiply = _binary("multiply")
divide = _binary("divide")
floor_divide = _binary("floor_divide")
remainder = _binary("remainder")
pow = _binary("pow")
maximum = _binary("maximum")
minimum = _binary("minimum")
bitwise_and = _binary("bitwise_and")
bitwise_or = _binary("bitwise_or")
bitwise_xor = _binary("bitwise_xor")
left_shift = _binary("left_shift")
right_shift = _binary("right_shift")
equal = _binary("equal")
not_equal = _binary("not_equal")
less = _binary("less")
less_equal = _binary("less_equal")
greater = _binary("greater")
greater_equal = _binary("greater_equal")
logical_and = _binary("logical_and")
logical_or = _binary("logical_or")
logical_xor = _binary("logical_xor")
fmax = _binary("fmax")
fmin = _binary("fmin")
fmod = _binary("fmod")
gcd = _binary("gcd")
lcm = _binary("lcm")
atan2 = _binary("atan2")
hypot = _binary("hypot")
copysign = _binary("copysign")
nextafter = _binary("nextafter")
heaviside = _binary("heaviside")
logaddexp = _binary("logaddexp")
logaddexp2 = _binary("logaddexp2")

# fmt: off
__all__ = [
    "where", "clip", "gelu", "nan_to_num", "astype", "neg", "abs", "sign", "square", "reciprocal",
    "frac", "deg2rad", "rad2deg", "sqrt", "rsqrt", "cbrt", "ceil", "floor", "trunc", "exp", "exp2",
    "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "asin", "acos", "atan", "sinh",
    "cosh", "tanh", "asinh", "acosh", "atanh", "relu", "relu6", "sigmoid", "logsigmoid",
    "hardsigmoid", "silu", "hardswish", "selu", "softplus", "softsign", "mish", "tanhshrink",
    "isnan", "isinf", "isposinf", "isneginf", "isfinite", "isnormal", "issubnormal", "iszero",
    "isnonzero", "ispositive", "isnegative", "conjugate", "invert", "logical_not", "add",
    "subtract", "multiply", "divide", "floor_divide", "remainder", "pow", "maximum", "minimum",
    "bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift", "equal", "not_equal",
    "less", "less_equal", "greater", "greater_equal", "logical_and", "logical_or",
    "rint", "erf", "erfc", "signbit", "logical_xor", "fmax", "fmin", "fmod", "gcd", "lcm", "atan2",
    "hypot", "copysign", "nextafter", "heaviside", "logaddexp", "logaddexp2",
    "positive", "fabs",
]
