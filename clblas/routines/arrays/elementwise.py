"""The functions of one array in `clblas.elementwise`."""

from __future__ import annotations

from typing import Any, Protocol

import ml_dtypes
from numpy.typing import DTypeLike

from clblas.calls.arguments import Events, Number, Operand, Queue, describe, element_for
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import OwnType
from clblas.calls.results import Result
from clblas.core.elements import BOOLEAN, REALS, STORED, Element
from clblas.core.errors import ArgumentValueError
from clblas.core.functions import CONVERT, FUNCTIONS, NAN_TO_NUM, Function
from clblas.core.scalars import Scalar
from clblas.families.arrays.apply_function import apply_function, contiguous_copy
from clblas.routines.arrays.broadcasting import order_of, stored_element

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


def _unary(name: str) -> _Unary:
    function = FUNCTIONS[name]

    def definition(
        call: Call,
        x: Operand,
        out: Operand | None = None,
        *,
        queue: Queue = None,
        wait_for: Events = None,
    ) -> Outcome:
        call.begin(queue, wait_for, x=x, out=OwnType(out))
        return _apply(call, function, BOOLEAN if function.is_predicate else call.element)

    definition.__doc__ = function.meaning
    return form(definition, name, *REALS, module=_MODULE)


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
    call.begin(queue, wait_for, x=x, out=OwnType(out))
    if approximate not in ("none", "tanh"):
        raise ArgumentValueError(
            f"approximate is {describe(approximate)}, but must be 'none' or 'tanh'"
        )
    return _apply(call, FUNCTIONS["gelu_tanh" if approximate == "tanh" else "gelu"], call.element)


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
    call.begin(queue, wait_for, x=x, out=OwnType(out))
    largest = float(ml_dtypes.finfo(call.element.dtype).max)
    given = (
        call.scalar("nan", nan, 0),
        call.scalar("posinf", posinf, largest),
        call.scalar("neginf", neginf, -largest),
    )
    return _apply(call, NAN_TO_NUM, call.element, *given)


def _astype(
    call: Call,
    x: Operand,
    dtype: DTypeLike,
    out: Operand | None = None,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x as `dtype`: rounded to the nearest, or for integers towards zero.

    Integers wrap round, and other numbers saturate with NaN as 0. A real takes the real part.
    """
    call.begin(queue, wait_for, x=OwnType(x), out=OwnType(out))
    call.element = call.supported(stored_element(call, "x"))
    return _apply(call, CONVERT, call.supported(element_for(dtype, STORED)))


def _apply(call: Call, function: Function, element: Element, *given: Scalar) -> Result:
    x = call.array("x")
    result = call.output_array("out", x.shape, element, order_of([x]))
    if call.is_written(x, unless_in_place=True):
        x = contiguous_copy(call.plan, x)
    apply_function(call.plan, function, x, result.view, *given)
    return result


gelu = form(_gelu, "gelu", *REALS, module=_MODULE)
nan_to_num = form(_nan_to_num, "nan_to_num", *REALS, module=_MODULE)
astype = form(_astype, "astype", *STORED, module=_MODULE)
neg = _unary("neg")
abs = _unary("abs")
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

# fmt: off
__all__ = [
    "gelu", "nan_to_num", "astype", "neg", "abs", "sign", "square", "reciprocal", "frac", "deg2rad",
    "rad2deg", "sqrt", "rsqrt", "cbrt", "ceil", "floor", "trunc", "exp", "exp2", "expm1", "log",
    "log2", "log10", "log1p", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh",
    "asinh", "acosh", "atanh", "relu", "relu6", "sigmoid", "logsigmoid", "hardsigmoid", "silu",
    "hardswish", "selu", "softplus", "softsign", "mish", "tanhshrink", "isnan", "isinf", "isposinf",
    "isneginf", "isfinite", "isnormal", "issubnormal", "iszero", "isnonzero", "ispositive",
    "isnegative",
]
