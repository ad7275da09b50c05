"""Level 1: routines that change vectors entry by entry."""

from __future__ import annotations

from clblas.calls.arguments import Events, Number, Operand, Queue, describe, integer
from clblas.calls.call import Call
from clblas.calls.device_array import DeviceArray
from clblas.calls.forms import Outcome, form, forms
from clblas.calls.vector_argument import VectorArgument
from clblas.core.elements import COMPLEX64, COMPLEX128, REALS
from clblas.core.errors import ArgumentValueError
from clblas.families.level1.map import Map, map_vectors


def _axpy(
    call: Call,
    x: Operand,
    y: Operand,
    n: int | None = None,
    a: Number = 1.0,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """y += a x, in place."""
    call.begin(queue, wait_for, x=x, y=y, a=_if_alone_on_device(a, x, y))
    xs, ys = VectorArgument(call, "x", offx, incx), VectorArgument(call, "y", offy, incy)
    n = xs.count(n)
    target, result = ys.write(n, overwrite=True)
    factor = call.scalar("a", a, 1)
    map_vectors(call.plan, Map("axpy", (xs.read(n), target), factor))
    return result


def _scal(
    call: Call,
    a: Number,
    x: Operand,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x *= a, in place.

    As in the reference BLAS, a negative `incx` changes nothing.
    """
    call.begin(queue, wait_for, x=x, a=_if_alone_on_device(a, x))
    xs = VectorArgument(call, "x", offx, incx)
    target, result = xs.write(xs.count(n), overwrite=True)
    factor = call.scalar("a", a)
    if xs.increment > 0 and not factor.is_one:
        map_vectors(call.plan, Map("scale", (target,), factor))
    return result


def _scal_by_real(
    call: Call,
    a: Number,
    x: Operand,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    overwrite_x: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x = a x, for a real `a`. As in the reference BLAS, a negative `incx` changes nothing."""
    call.begin(queue, wait_for, x=x)
    xs, factor = VectorArgument(call, "x", offx, incx), call.real_scalar("a", a)
    target, result = xs.write(xs.count(n), overwrite_x)
    if xs.increment > 0:
        map_vectors(call.plan, Map("scale_by_real", (target,), factor))
    return result


def _copy(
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
    """y = x, in place."""
    call.begin(queue, wait_for, x=x, y=y)
    xs, ys = VectorArgument(call, "x", offx, incx), VectorArgument(call, "y", offy, incy)
    n = xs.count(n)
    target, result = ys.write(n, overwrite=True, keep=False)
    map_vectors(call.plan, Map("copy", (xs.read(n), target)))
    return result


def _swap(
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
    """x, y = y, x, in place."""
    call.begin(queue, wait_for, x=x, y=y)
    xs, ys = VectorArgument(call, "x", offx, incx), VectorArgument(call, "y", offy, incy)
    n = xs.count(n)
    first, new_x = xs.write(n, overwrite=True)
    # Pivoting often swaps a row with itself.
    second, new_y = ys.write(n, overwrite=True, may_repeat=True)
    map_vectors(call.plan, Map("swap", (first, second)))
    return new_x, new_y


def _rot(
    call: Call,
    x: Operand,
    y: Operand,
    c: Number,
    s: Number,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    overwrite_x: int = 0,
    overwrite_y: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x, y = c x + s y, c y - s x: a plane rotation, with real `c` and `s`."""
    call.begin(queue, wait_for, x=x, y=y)
    xs, ys = VectorArgument(call, "x", offx, incx), VectorArgument(call, "y", offy, incy)
    n = max(0, integer("n", n, xs.available))
    cosine, sine = call.real_scalar("c", c), call.real_scalar("s", s)
    (first, new_x), (second, new_y) = xs.write(n, overwrite_x), ys.write(n, overwrite_y)
    map_vectors(call.plan, Map("rotate", (first, second), cosine, sine))
    return new_x, new_y


def _rotm(
    call: Call,
    x: Operand,
    y: Operand,
    param: Operand,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    overwrite_x: int = 0,
    overwrite_y: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """Apply to x and y the modified rotation that `rotmg` gives as `param`."""
    call.begin(queue, wait_for, x=x, y=y, param=param)
    xs, ys = VectorArgument(call, "x", offx, incx), VectorArgument(call, "y", offy, incy)
    n, rotation = xs.count(n), VectorArgument(call, "param")
    if rotation.length != 5:
        raise ArgumentValueError(f"param has {rotation.length} entries, but must have 5")
    (first, new_x), (second, new_y) = xs.write(n, overwrite_x), ys.write(n, overwrite_y)
    map_vectors(call.plan, Map("rotate_modified", (first, second), param=rotation.read(5)))
    return new_x, new_y


def _had(
    call: Call,
    alpha: Number,
    x: Operand,
    y: Operand,
    beta: Number = 0.0,
    z: Operand | None = None,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    offz: int = 0,
    incz: int = 1,
    overwrite_z: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """z = alpha x y + beta z, entry by entry: the Hadamard product."""
    call.begin(queue, wait_for, x=x, y=y, z=z)
    xs, ys = VectorArgument(call, "x", offx, incx), VectorArgument(call, "y", offy, incy)
    n = xs.count(n)
    scale, weight = call.scalar("alpha", alpha), call.weight(beta, "z")
    zs = VectorArgument(call, "z", offz, incz)
    target, result = zs.write(n, overwrite_z, keep=not weight.is_zero)
    map_vectors(call.plan, Map("hadamard", (xs.read(n), ys.read(n), target), scale, weight))
    return result


def _if_alone_on_device(a: Number, *vectors: Operand) -> DeviceArray | None:
    """Beside vectors on the host, a factor on the device counts as an operand."""
    if isinstance(a, DeviceArray) and a.size != 1:
        raise ArgumentValueError(f"a is {describe(a)}, but must be one number")
    is_alone = not any(isinstance(vector, DeviceArray) for vector in vectors)
    return a if isinstance(a, DeviceArray) and is_alone else None


saxpy, daxpy, caxpy, zaxpy, haxpy, axpy = forms(_axpy, "axpy")
sscal, dscal, cscal, zscal, hscal, scal = forms(_scal, "scal")
csscal = form(_scal_by_real, "csscal", COMPLEX64)
zdscal = form(_scal_by_real, "zdscal", COMPLEX128)
scopy, dcopy, ccopy, zcopy, hcopy, copy = forms(_copy, "copy")
sswap, dswap, cswap, zswap, hswap, swap = forms(_swap, "swap")
srot, drot, hrot, rot = forms(_rot, "rot", "sdh")
csrot = form(_rot, "csrot", COMPLEX64)
zdrot = form(_rot, "zdrot", COMPLEX128)
srotm, drotm, hrotm, rotm = forms(_rotm, "rotm", "sdh", REALS)
shad, dhad, chad, zhad, hhad, had = forms(_had, "had")

# fmt: off
__all__ = [
    "saxpy", "daxpy", "caxpy", "zaxpy", "haxpy", "axpy",
    "sscal", "dscal", "cscal", "zscal", "hscal", "scal",
    "csscal",
    "zdscal",
    "scopy", "dcopy", "ccopy", "zcopy", "hcopy", "copy",
    "sswap", "dswap", "cswap", "zswap", "hswap", "swap",
    "srot", "drot", "hrot", "rot",
    "csrot",
    "zdrot",
    "srotm", "drotm", "hrotm", "rotm",
    "shad", "dhad", "chad", "zhad", "hhad", "had",
]
