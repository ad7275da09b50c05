"""numpy's universal functions, with their methods."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from clblas.array import indices
from clblas.array.functions import folding
from clblas.array.functions.conversion import (
    device_array,
    device_arrays,
    element_on,
    queue_among,
    returned,
    with_numbers,
)
from clblas.array.fusion import fuse
from clblas.calls.arguments import describe
from clblas.calls.deferral import active_fusion
from clblas.calls.device_array import DeviceArray
from clblas.calls.keys import NUMBER_TYPES
from clblas.calls.plain_arrays import is_on_device
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.functions import FUNCTIONS, IDENTITIES
from clblas.core.promotion import rank
from clblas.routines.arrays import elementwise


class Ufunc:
    """An element-wise function that works as numpy's do, with its results on a device."""

    def __init__(self, name: str, function: str | None = None) -> None:
        """`function` is its name in `clblas.elementwise`, if that is another."""
        self.__name__, self._function = name, function or name
        self._routine = getattr(elementwise, self._function).__call__
        self.__doc__, self.nin, self.nout = (
            (known := FUNCTIONS[self._function]).meaning,
            known.inputs,
            1,
        )
        _, *options = inspect.signature(Ufunc.__call__).parameters.values()
        inputs = [("x",), ("x1", "x2")][self.nin - 1]
        named = [inspect.Parameter(each, inspect.Parameter.POSITIONAL_ONLY) for each in inputs]
        self.__signature__ = inspect.Signature(named + options[1:])

    def __repr__(self) -> str:
        return f"<clblas.numpy ufunc {self.__name__!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Ufunc, (self.__name__, self._function)

    def __call__(
        self,
        *operands: Any,
        out: Any = None,
        where: Any = True,
        dtype: DTypeLike | None = None,
        casting: str = "same_kind",
    ) -> Any:
        if len(operands) != self.nin:
            if len(operands) != self.nin + 1 or out is not None:
                raise ArgumentTypeError(
                    f"{self.__name__}: it takes {self.nin} operands and `out`, but was given "
                    f"{len(operands)}"
                )
            operands, out = operands[:-1], operands[-1]
        if type(out) is tuple:
            (out,) = out
        if dtype is not None or where is not True or casting != "same_kind":
            return self._with_options(operands, out, where, dtype, casting)
        return applied(self._function, self._routine, operands, out)

    @fuse
    def _with_options(
        self, operands: Any, out: Any, where: Any, dtype: DTypeLike | None, casting: str
    ) -> Any:
        if casting not in ("same_kind", "unsafe"):
            raise ArgumentValueError(
                f"{self.__name__}: casting is {casting!r}, but must be 'same_kind' or 'unsafe'"
            )
        fusion = active_fusion.get()
        if dtype is not None and not FUNCTIONS[self._function].is_predicate:
            element = element_on(queue_among(operands), dtype)
            arrays = device_arrays(*operands)
            for each in arrays if casting == "same_kind" else ():
                if rank(each.layout.element) > rank(element):
                    raise ArgumentTypeError(
                        f"{self.__name__}: an operand is of {each.dtype}, which becomes {element} "
                        "only with casting='unsafe'"
                    )
            operands = [fusion.converted(each, element) for each in arrays]
        if out is None or (where is True and casting == "same_kind"):
            return self(*operands, out=out)
        result = self(*operands)
        result = result.astype(out.dtype) if casting == "unsafe" else result
        return applied("where", elementwise.where, (where, result, out), out)

    def reduce(
        self,
        array: Any,
        axis: Any = 0,
        dtype: DTypeLike | None = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        """The function of all the entries along `axis`. It must be associative."""
        return folding.reduce(self._function, array, axis, dtype, out, keepdims, initial, where)

    def accumulate(
        self, array: Any, axis: int = 0, dtype: DTypeLike | None = None, out: Any = None
    ) -> Any:
        """The reductions of the entries so far along `axis`."""
        dtype = folding.dtype_for_out(self._function, a := device_array(array), dtype, out)
        return returned(folding.accumulate(self._function, a, axis, dtype), out)

    def outer(self, a: Any, b: Any, /, **options: Any) -> Any:
        """The function of each entry of a with each of b."""
        a, b = device_arrays(a, b)
        return self(a[(..., *[None] * b.ndim)], b, **options)

    def at(self, a: Any, index: Any, b: Any = None, /) -> None:
        """a[index] = f(a[index], b), once for each time that an index occurs."""
        if not is_on_device(a) or (b is None) != (self.nin == 1):
            raise ArgumentTypeError(
                f"{self.__name__}.at: it was given {describe(a)}, but takes an array on a device, "
                f"an index{' and values' * (self.nin - 1)}"
            )
        indices.update(device_array(a), index, 0 if b is None else b, self._function)

    @property
    def identity(self) -> Any:
        is_extreme = self._function in ("maximum", "minimum", "fmax", "fmin")
        return None if is_extreme else IDENTITIES.get(self._function)


def applied(function: str, routine: Any, operands: Sequence[Any], out: Any = None) -> Any:
    """An element-wise function, at once by its routine or later in a fusion."""
    for each in operands:
        if not (isinstance(each, DeviceArray) or type(each) in NUMBER_TYPES):
            operands = with_numbers(*operands)
            break
    else:
        if not isinstance(operands[0], DeviceArray):
            operands = with_numbers(*operands)
    if (fusion := active_fusion.get()) is not None and (
        out is None or isinstance(out, DeviceArray)
    ):
        return fusion.apply(function, operands, out)
    if out is None:
        return returned(routine(*operands))
    routine(*operands, out=out)
    return out


absolute = Ufunc("absolute", "abs")
add = Ufunc("add")
acos = Ufunc("acos")
acosh = Ufunc("acosh")
asin = Ufunc("asin")
asinh = Ufunc("asinh")
atan = Ufunc("atan")
atan2 = Ufunc("atan2")
atanh = Ufunc("atanh")
bitwise_and = Ufunc("bitwise_and")
bitwise_or = Ufunc("bitwise_or")
bitwise_xor = Ufunc("bitwise_xor")
cbrt = Ufunc("cbrt")
ceil = Ufunc("ceil")
conjugate = Ufunc("conjugate")
copysign = Ufunc("copysign")
cos = Ufunc("cos")
cosh = Ufunc("cosh")
deg2rad = Ufunc("deg2rad")
divide = Ufunc("divide")
equal = Ufunc("equal")
exp = Ufunc("exp")
exp2 = Ufunc("exp2")
expm1 = Ufunc("expm1")
floor = Ufunc("floor")
floor_divide = Ufunc("floor_divide")
fmax = Ufunc("fmax")
fmin = Ufunc("fmin")
fmod = Ufunc("fmod")
gcd = Ufunc("gcd")
greater = Ufunc("greater")
greater_equal = Ufunc("greater_equal")
heaviside = Ufunc("heaviside")
hypot = Ufunc("hypot")
invert = Ufunc("invert")
isfinite = Ufunc("isfinite")
isinf = Ufunc("isinf")
isnan = Ufunc("isnan")
isneginf = Ufunc("isneginf")
isposinf = Ufunc("isposinf")
lcm = Ufunc("lcm")
left_shift = Ufunc("left_shift")
less = Ufunc("less")
less_equal = Ufunc("less_equal")
log = Ufunc("log")
log10 = Ufunc("log10")
log1p = Ufunc("log1p")
log2 = Ufunc("log2")
logaddexp = Ufunc("logaddexp")
logaddexp2 = Ufunc("logaddexp2")
logical_and = Ufunc("logical_and")
logical_not = Ufunc("logical_not")
logical_or = Ufunc("logical_or")
logical_xor = Ufunc("logical_xor")
maximum = Ufunc("maximum")
minimum = Ufunc("minimum")
multiply = Ufunc("multiply")
negative = Ufunc("negative", "neg")
nextafter = Ufunc("nextafter")
not_equal = Ufunc("not_equal")
positive = Ufunc("positive")
power = Ufunc("power", "pow")
rad2deg = Ufunc("rad2deg")
reciprocal = Ufunc("reciprocal")
remainder = Ufunc("remainder")
right_shift = Ufunc("right_shift")
rint = Ufunc("rint")
sign = Ufunc("sign")
signbit = Ufunc("signbit")
sin = Ufunc("sin")
sinh = Ufunc("sinh")
sqrt = Ufunc("sqrt")
square = Ufunc("square")
subtract = Ufunc("subtract")
tan = Ufunc("tan")
tanh = Ufunc("tanh")
trunc = Ufunc("trunc")
fabs = Ufunc("fabs")

abs = absolute
arccos = acos
arccosh = acosh
arcsin = asin
arcsinh = asinh
arctan = atan
arctan2 = atan2
arctanh = atanh
bitwise_invert = invert
bitwise_left_shift = left_shift
bitwise_not = invert
bitwise_right_shift = right_shift
conj = conjugate
degrees = rad2deg
fix = trunc
mod = remainder
pow = power
radians = deg2rad
true_divide = divide

# fmt: off
__all__ = [
    "absolute", "add", "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and",
    "bitwise_or", "bitwise_xor", "cbrt", "ceil", "conjugate", "copysign", "cos", "cosh", "deg2rad",
    "divide", "equal", "exp", "exp2", "expm1", "floor", "floor_divide", "fmax", "fmin", "fmod",
    "gcd", "greater", "greater_equal", "heaviside", "hypot", "invert", "isfinite", "isinf", "isnan",
    "isneginf", "isposinf", "lcm", "left_shift", "less", "less_equal", "log", "log10", "log1p",
    "log2", "logaddexp", "logaddexp2", "logical_and", "logical_not", "logical_or", "logical_xor",
    "maximum", "minimum", "multiply", "negative", "nextafter", "not_equal", "positive", "power",
    "rad2deg", "reciprocal", "remainder", "right_shift", "rint", "sign", "signbit", "sin", "sinh",
    "sqrt", "square", "subtract", "tan", "tanh", "trunc", "fabs", "abs", "arccos", "arccosh",
    "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "bitwise_invert", "bitwise_left_shift",
    "bitwise_not", "bitwise_right_shift", "conj", "degrees", "fix", "mod", "pow", "radians",
    "true_divide",
]
