"""The functions of `numpy.fft`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import DTypeLike

from clblas.array.functions import joining, making
from clblas.array.functions.conversion import device_array, element_on, returned
from clblas.calls.arguments import Queue, describe, integer
from clblas.core import indexing
from clblas.core.errors import ArgumentTypeError, ArgumentValueError, Error
from clblas.routines.arrays.axes import one_axis
from clblas.routines.fft.transforms import transform
from clblas.runtime.driver_errors import errors_of

# fmt: off
__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift",
    "ihfft", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]
# fmt: on

_MEANINGS = {
    "complex": "The {}discrete Fourier transform",
    "from reals": "The first half of the {}transform of real numbers",
    "to reals": "The real {}transform of Hermitian lines, from their first half,",
}


def _transformed(
    name: str, a: Any, s: Any, axes: Any, kind: str, is_inverse: bool, norm: Any
) -> Any:
    a = device_array(a)
    try:
        if kind == "from reals" and a.dtype.kind == "c":
            raise ArgumentTypeError(f"a is {describe(a)}, but must be real")
        element = element_on(a.queue, float) if a.dtype.kind in "biu" else a.layout.element.wide
        dtype = element.dtype if kind != "to reals" else "FD"[element.is_double]
        if axes is None:
            axes = range(-(a.ndim if s is None else len(s)), 0)
        along = tuple([one_axis(axis, a.shape, "a") for axis in axes])
        lengths = [a.shape[axis] for axis in along]
        if kind == "to reals" and along and (s is None or s[-1] is None):
            lengths[-1] = 2 * (lengths[-1] - 1)
        if s is not None:
            if len(s) != len(along):
                raise ArgumentValueError(f"s is {s}, but must have a length for each of {along}")
            given = (integer("a length", n, own) for n, own in zip(s, lengths, strict=True))
            is_whole = name[-1] in "n2"
            lengths = [
                own if n == -1 and is_whole else n for n, own in zip(given, lengths, strict=True)
            ]
        if not along:
            if kind != "complex":
                raise ArgumentValueError("a transform of real numbers needs an axis")
            return a.astype("FD"[element.is_double])
        a = a if a.dtype == dtype else a.astype(dtype)
        return transform(a, (*lengths,), along, kind, is_inverse, norm or "backward")
    except Error as error:
        raise type(error)(f"{name}: {str(error).removeprefix('fft: ')}") from None


def _along_one(name: str, kind: str, is_inverse: bool) -> Callable[..., Any]:
    def function(
        a: Any, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None
    ) -> Any:
        return returned(_transformed(name, a, (n,), (axis,), kind, is_inverse, norm), out)

    return _named(function, name, kind, is_inverse, "along an axis, cut or padded to the length n")


def _along_several(
    name: str, kind: str, is_inverse: bool, default: Any = None
) -> Callable[..., Any]:
    def function(
        a: Any,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = default,
        norm: str | None = None,
        out: Any = None,
    ) -> Any:
        return returned(_transformed(name, a, s, axes, kind, is_inverse, norm), out)

    return _named(function, name, kind, is_inverse, "along axes, cut or padded to the lengths s")


def _named(
    function: Callable[..., Any], name: str, kind: str, is_inverse: bool, where: str
) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{_MEANINGS[kind].format('inverse ' * is_inverse)} {where}."
    return function


fft, ifft = _along_one("fft", "complex", False), _along_one("ifft", "complex", True)
rfft, irfft = _along_one("rfft", "from reals", False), _along_one("irfft", "to reals", True)
hfft, ihfft = _along_one("hfft", "to reals", False), _along_one("ihfft", "from reals", True)
fftn, ifftn = _along_several("fftn", "complex", False), _along_several("ifftn", "complex", True)
rfftn = _along_several("rfftn", "from reals", False)
irfftn = _along_several("irfftn", "to reals", True)
fft2 = _along_several("fft2", "complex", False, (-2, -1))
ifft2 = _along_several("ifft2", "complex", True, (-2, -1))
rfft2 = _along_several("rfft2", "from reals", False, (-2, -1))
irfft2 = _along_several("irfft2", "to reals", True, (-2, -1))


def fftfreq(n: int, d: Any = 1.0, device: Queue = None, *, dtype: DTypeLike | None = None) -> Any:
    """The frequency of each result of `fft`, for samples that are d apart."""
    n = _length("fftfreq", n)
    cycles = ifftshift(making.arange(-(n // 2), (n + 1) // 2, device=device))
    return making.asarray(cycles * (1 / (n * d)), dtype)


def rfftfreq(n: int, d: Any = 1.0, device: Queue = None, *, dtype: DTypeLike | None = None) -> Any:
    """The frequency of each result of `rfft`."""
    n = _length("rfftfreq", n)
    cycles = making.arange(n // 2 + 1, device=device)
    return making.asarray(cycles * (1 / (n * d)), dtype)


def _length(function: str, n: Any) -> int:
    is_whole = indexing.is_integer(n) or (indexing.is_single(n) and n.dtype.kind in "iu")
    if not is_whole or (length := int(n)) < 1:
        raise ArgumentValueError(f"{function}: n is {describe(n)}, but must be a positive integer")
    return length


def fftshift(x: Any, axes: Any = None) -> Any:
    """The entries rolled, so that the frequency 0 is in the middle."""
    return _shifted("fftshift", device_array(x), axes, 1)


def ifftshift(x: Any, axes: Any = None) -> Any:
    """The inverse of `fftshift`."""
    return _shifted("ifftshift", device_array(x), axes, -1)


def _shifted(function: str, x: Any, axes: Any, sign: int) -> Any:
    with errors_of(function):
        given = range(x.ndim) if axes is None else indexing.integers("axes", axes)
        along = [one_axis(axis, x.shape) for axis in given]
    return joining.roll(x, [sign * (x.shape[axis] // 2) for axis in along], along)
