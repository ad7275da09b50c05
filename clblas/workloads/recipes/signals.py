"""Recipes for Fourier transforms and random numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from clblas.core.elements import FLOAT32, FLOAT64, FULL_ELEMENTS, REALS
from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import Maker, some_of
from clblas.workloads.philox import words_at
from clblas.workloads.recipe import VECTOR, Axes, Recipe

_LINES = Axes(("lines", "n"), lambda lines, n: lines * n, are_alike=False)


def _transform(kind: str, reference: Callable[..., Any]) -> Callable[[Maker], Work]:
    """Of each row, or with the variant "t" of each column."""

    def make(maker: Maker) -> Work:
        (lines, n), axis, some = maker.size, 1 - maker.transposes()[0], some_of(maker.size[0])
        length = n // 2 + 1 if kind == "to reals" else n
        x = maker.array(*((lines, length) if axis else (length, lines)), order="C")
        if kind == "to reals":
            x = x + 1j * x[::-1, ::-1]

        def expected() -> list[Expected]:
            own = x.take(some, 1 - axis)
            own = (
                maker.exact(own.real) + 1j * maker.exact(own.imag)
                if kind == "to reals"
                else maker.exact(own)
            )
            where = some if axis else (..., some)
            return [Expected(reference(own, n, axis), n.bit_length(), where, 0)]

        arguments = {"x": x, "lengths": (n,), "axes": (axis,), "kind": kind}
        arguments["is_inverse"] = kind == "to reals"
        flops = 5 * lines * n * math.log2(n)
        return Work(arguments, expected, flops, 2 * x.size, function="numpy.fft.fft")

    return make


def _of_all_axes(maker: Maker) -> Work:
    x = maker.array(*maker.size, order="C")
    return Work(
        {"x": x, "lengths": x.shape, "axes": tuple(range(x.ndim))},
        lambda: [Expected(np.fft.fftn(maker.exact(x)), x.size.bit_length())],
        5 * x.size * math.log2(x.size),
        2 * x.size,
        function="numpy.fft.fft",
    )


def _drawing(kind: str) -> Callable[[Maker], Work]:
    def make(maker: Maker) -> Work:
        (n,), element = maker.size, maker.element
        state, some = np.array([2**63 + 12345, 2**32 - 1], np.uint64), some_of(n)
        bits = 64 if element.is_double else 32

        def expected() -> list[Expected]:
            if kind == "uniform":
                digits = int(ml_dtypes.finfo(element.dtype).nmant) + 1
                values = (words_at(some, state, bits) >> bits - digits) / 2.0**digits
            else:
                first, second = (words_at(some // 2 * 2 + k, state, bits) for k in (0, 1))
                values = _normal(first, second, some, bits)
            # In float32, a small radius magnifies the rounding of the fraction that it is from.
            terms = 1 if kind == "uniform" else 2**10
            return [
                Expected(values, terms, some),
                Expected(state + np.arange(2, dtype=np.uint64), 0),
            ]

        arguments = {"out": maker.array(n), "state": state.copy(), "kind": kind, "a": 0, "b": 1}
        return Work(arguments, expected, 0, n, ("out", "state"), function="numpy.random.draw")

    return make


def _normal(for_radius: Any, for_angle: Any, entries: Any, bits: int) -> Any:
    radius = np.sqrt(-2 * np.log((for_radius + 0.5) / 2.0**bits))
    quadrant, rest = np.divmod(for_angle, np.uint64(2 ** (bits - 2)))
    angle = (rest / 2.0 ** (bits - 2) - 0.5) * math.pi / 2
    parts = np.where(quadrant % 2 == entries % 2, np.sin(angle), np.cos(angle))
    return np.where(quadrant < 2, radius, -radius) * parts


_REAL = FLOAT32, FLOAT64
_FFT = Recipe(
    _transform("complex", np.fft.fft),
    "fft",
    _LINES,
    (40, 1008),
    (4096, 4096),
    ("n", "t"),
    FULL_ELEMENTS,
)
_UNIFORM = Recipe(_drawing("uniform"), "philox", VECTOR, (70_008,), (2**26,), elements=REALS)

RECIPES = {
    "fft": _FFT,
    "rfft": _FFT._replace(
        make=_transform("from reals", np.fft.rfft),
        elements=_REAL,
        simulated=(((19, 96), "n"), ((5, 77), "t"), ((3, 131), "n"), ((1, 4400), "n")),
    ),
    "irfft": _FFT._replace(make=_transform("to reals", np.fft.irfft), elements=_REAL),
    "fft2": Recipe(
        _of_all_axes,
        "fft",
        Axes(("m", "n"), lambda m, n: m * n),
        (72, 136),
        (4096, 4096),
        ("",),
        FULL_ELEMENTS,
    ),
    "fft3": Recipe(
        _of_all_axes,
        "fft",
        Axes(("l", "m", "n"), lambda *sides: math.prod(sides)),
        (16, 24, 40),
        (256, 256, 256),
        elements=FULL_ELEMENTS,
    ),
    "uniform": _UNIFORM._replace(simulated=(((1001,), ""),)),
    "normal": _UNIFORM._replace(
        make=_drawing("normal"), elements=_REAL, simulated=(((1001,), ""),)
    ),
}
