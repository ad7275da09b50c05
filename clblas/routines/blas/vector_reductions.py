"""Level 1: routines that reduce vectors to a number.

The number is a Python one for operands on the host, and a 0-d array for those on a device.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from clblas.calls.arguments import Events, Operand, Queue, describe, integer
from clblas.calls.call import Call
from clblas.calls.forms import Definition, Outcome, P, form, forms
from clblas.calls.results import Result
from clblas.calls.vector_argument import VectorArgument
from clblas.core.elements import (
    BY_PREFIX,
    COMPLEX64,
    COMPLEX128,
    ELEMENTS,
    FLOAT64,
    INDEX,
    REALS,
    Element,
)
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.views import View
from clblas.families.level1.reduce import INDEX_KINDS, VECTOR_REDUCE, Reduction


def _dotc(
    call: Call,
    x: Operand,
    y: Operand,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The sum of x y, with a complex x conjugated."""
    call.begin(queue, wait_for, x=x, y=y)
    xs, ys = VectorArgument(call, "x", offx, incx), VectorArgument(call, "y", offy, incy)
    n = xs.count(n)
    return _result(call, "dotc" if call.element.is_complex else "dot", xs.read(n), ys.read(n))


def _dot_unprefixed(
    call: Call,
    x: Operand,
    y: Operand,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The sum of x y, for real operands.

    It refuses a call that `numpy.dot` reads another way: unless `n`, an offset or an increment
    picks their entries, x and y are vectors of one length.
    """
    call.begin(queue, wait_for, x=x, y=y)
    _keep_integers_exact(call)
    if [array.dtype.kind for array in call.host_arrays.values()] == ["b", "b"]:
        raise ArgumentTypeError("the operands are boolean; to count, convert them to numbers")
    if call.element.is_complex:
        raise ArgumentTypeError(
            f"the operands are {call.element}, but must be real; use dotc to conjugate x, as BLAS "
            "does, or dotu to conjugate nothing, as numpy does"
        )
    xs, ys = VectorArgument(call, "x", offx, incx), VectorArgument(call, "y", offy, incy)
    takes_all = n is None and all((each.offset, each.increment) == (0, 1) for each in (xs, ys))
    if takes_all and (call.shape("x") != call.shape("y") or len(call.shape("x")) > 1):
        raise ArgumentValueError(
            f"x has shape {call.shape('x')} and y has shape {call.shape('y')}, but they must be "
            "vectors of one length; use matmul for a matrix product, or pass n to sum that many "
            "products of entries, counted by columns"
        )
    n = xs.count(n)
    return _result(call, "dot", xs.read(n), ys.read(n))


def _dotu(
    call: Call,
    x: Operand,
    y: Operand,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The sum of x y, with nothing conjugated."""
    call.begin(queue, wait_for, x=x, y=y)
    xs, ys = VectorArgument(call, "x", offx, incx), VectorArgument(call, "y", offy, incy)
    n = xs.count(n)
    return _result(call, "dot", xs.read(n), ys.read(n))


def _nrm2(
    call: Call,
    x: Operand,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The Euclidean norm of x, without overflow or underflow on the way."""
    call.begin(queue, wait_for, x=x)
    if integer("incx", incx, 1) < 0:
        raise ArgumentValueError(f"incx is {incx}, but must be positive")
    return _reduce(call, "nrm2", n, offx, incx)


def _asum(
    call: Call,
    x: Operand,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The sum of abs(re) + abs(im) over x."""
    call.begin(queue, wait_for, x=x)
    return _reduce(call, "asum", n, offx, incx)


def _sum(
    call: Call,
    x: Operand,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The sum of x."""
    call.begin(queue, wait_for, x=x)
    return _reduce(call, "sum", n, offx, incx)


def _sum_unprefixed(
    call: Call,
    x: Operand,
    axis: None = None,
    *,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The sum of x.

    `numpy.sum` has an axis where BLAS has `n`, so `n` goes by name. For an axis there is
    `clblas.reductions.sum`.
    """
    if axis is not None:
        raise ArgumentValueError(
            f"axis is {describe(axis)}, but must be None; use clblas.reductions.sum to sum along "
            "an axis, or n= to sum that many entries"
        )
    call.begin(queue, wait_for, x=x)
    _keep_integers_exact(call)
    return _reduce(call, "sum", n, offx, incx)


def _keep_integers_exact(call: Call) -> None:
    """SciPy takes float32 for small integers, whose sums numpy keeps exact."""
    if call.is_on_host and all(array.dtype.kind in "biu" for array in call.host_arrays.values()):
        call.element = call.supported(FLOAT64)


def _iamax(
    call: Call,
    x: Operand,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The index, from 0, of the first NaN or else the first greatest abs(re) + abs(im)."""
    call.begin(queue, wait_for, x=x)
    return _reduce(call, "amax", n, offx, incx)


def _iamin(
    call: Call,
    x: Operand,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The index, from 0, of the first NaN or else the first least abs(re) + abs(im)."""
    call.begin(queue, wait_for, x=x)
    return _reduce(call, "amin", n, offx, incx)


def _imax(
    call: Call,
    x: Operand,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The index, from 0, of the first NaN or else the first greatest entry."""
    call.begin(queue, wait_for, x=x)
    return _reduce(call, "max", n, offx, incx)


def _imin(
    call: Call,
    x: Operand,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The index, from 0, of the first NaN or else the first least entry."""
    call.begin(queue, wait_for, x=x)
    return _reduce(call, "min", n, offx, incx)


def _reduce(call: Call, kind: str, n: Any, offx: Any, incx: Any) -> Result:
    xs = VectorArgument(call, "x", offx, incx)
    x = xs.read(xs.count(n))
    # As in the reference BLAS, a negative increment makes a lone vector an empty one.
    return _result(call, kind, x if xs.increment > 0 else x.sliced(0, 0, 0))


def _result(call: Call, kind: str, *operands: View) -> Result:
    is_magnitude = kind in ("nrm2", "asum")
    element = INDEX if kind in INDEX_KINDS else call.element.real if is_magnitude else call.element
    result = call.new((), element=element)
    VECTOR_REDUCE(call.plan, Reduction(kind, operands, result))
    return Result(result)


def _index_forms(
    definition: Definition[P], stem: str, elements: tuple[Element, ...]
) -> tuple[Callable[P, Any], ...]:
    """As `forms`, with the "i" that goes before the prefix."""
    prefixed = [form(definition, f"i{e.prefix}{stem}", e) for e in elements if e.prefix != "b"]
    return *prefixed, form(definition, f"i{stem}", *elements)


sdot, ddot, hdot = (form(_dotc, f"{prefix}dot", BY_PREFIX[prefix]) for prefix in "sdh")
dot = form(_dot_unprefixed, "dot", *ELEMENTS)
cdotc, zdotc, dotc = forms(_dotc, "dotc", "cz")
cdotu, zdotu, dotu = forms(_dotu, "dotu", "cz")
snrm2, dnrm2, hnrm2, nrm2 = forms(_nrm2, "nrm2", "sdh")
scnrm2 = form(_nrm2, "scnrm2", COMPLEX64)
dznrm2 = form(_nrm2, "dznrm2", COMPLEX128)
sasum, dasum, hasum, asum = forms(_asum, "asum", "sdh")
scasum = form(_asum, "scasum", COMPLEX64)
dzasum = form(_asum, "dzasum", COMPLEX128)
ssum, dsum, csum, zsum, hsum = (form(_sum, f"{p}sum", BY_PREFIX[p]) for p in "sdczh")
sum = form(_sum_unprefixed, "sum", *ELEMENTS)
isamax, idamax, icamax, izamax, ihamax, iamax = _index_forms(_iamax, "amax", ELEMENTS)
isamin, idamin, icamin, izamin, ihamin, iamin = _index_forms(_iamin, "amin", ELEMENTS)
ismax, idmax, ihmax, imax = _index_forms(_imax, "max", REALS)
ismin, idmin, ihmin, imin = _index_forms(_imin, "min", REALS)

# fmt: off
__all__ = [
    "sdot", "ddot", "hdot", "dot",
    "cdotc", "zdotc", "dotc",
    "cdotu", "zdotu", "dotu",
    "snrm2", "dnrm2", "hnrm2", "nrm2",
    "scnrm2",
    "dznrm2",
    "sasum", "dasum", "hasum", "asum",
    "scasum",
    "dzasum",
    "ssum", "dsum", "csum", "zsum", "hsum", "sum",
    "isamax", "idamax", "icamax", "izamax", "ihamax", "iamax",
    "isamin", "idamin", "icamin", "izamin", "ihamin", "iamin",
    "ismax", "idmax", "ihmax", "imax",
    "ismin", "idmin", "ihmin", "imin",
]
