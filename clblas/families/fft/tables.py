"""The constants of a transform. They are computed on the host, and each is rounded only once."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import Element
from clblas.core.windows import divisor
from clblas.families.fft.lengths import IN_REGISTERS, radices_of

Table = NDArray[Any]
# Up to this order, a table has every root of unity.
_ONE_LEVEL = 2**13


def _unit_roots(powers: Table, order: int) -> Table:
    """exp(-2 pi i powers / order). Angles are reduced to an octant exactly, in integers."""
    quadrant = (8 * powers + order) // (2 * order)
    angle = (4 * powers - quadrant * order) * (math.pi / 2) / order
    turns = np.array([1, -1j, -1, 1j])[quadrant % 4]
    return (np.cos(angle) - 1j * np.sin(angle)) * turns  # type: ignore[no-any-return]


def _spans(n: int) -> list[tuple[int, int]]:
    radices = radices_of(n) or ()
    return [(radix, math.prod(radices[index + 1 :])) for index, radix in enumerate(radices)]


def _twiddles_of(radix: int, span: int) -> Table:
    powers = np.outer(np.arange(1, radix), np.arange(span)).ravel()
    own = np.arange(radix * (radix not in IN_REGISTERS))
    return _unit_roots(np.append(powers, own * span), radix * span)


def twiddles(n: int, element: Element) -> Table:
    """For each pass its factors, and then the roots of its radix if that has no butterfly."""
    return np.concatenate([*(_twiddles_of(*each) for each in _spans(n)), [1]], dtype=element.dtype)


def passes(n: int) -> Table:
    """The kernel's `Pass` structs."""
    fields, start = list[int](), 0
    for radix, span in _spans(n):
        fields += radix, start, *divisor(span), *divisor(radix // 2 + 1)
        start += len(_twiddles_of(radix, span))
    return np.array(fields or [0], np.uint32)


def order(n: int) -> Table:
    """Where the passes leave each result."""
    return np.arange(n, dtype=np.uint32).reshape(radices_of(n) or ()).T.flatten()


def roots_shift(n: int) -> int:
    return 0 if n <= _ONE_LEVEL else n.bit_length() // 2


def roots(n: int, element: Element) -> Table:
    """The table for `root_of`."""
    fine = 1 << roots_shift(n)
    less_one = np.expm1(-2j * math.pi * np.arange(fine) / n)
    return np.concatenate([less_one, _unit_roots(np.arange(0, n, fine), n)], dtype=element.dtype)


def lane_roots(order: int, n: int, width: int, element: Element) -> Table:
    """For each of n results, the powers of its root of unity less 1: real parts, then imaginary."""
    less_one = np.expm1(-2j * math.pi * (np.outer(np.arange(n), np.arange(width)) % order) / order)
    return np.hstack([less_one.real, less_one.imag], dtype=element.real.dtype)


def _chirp(n: int) -> Table:
    return _unit_roots(np.arange(n) ** 2 % (2 * n), 2 * n)


def chirp(n: int, element: Element) -> Table:
    """Bluestein's factors, exp(-pi i j^2 / n)."""
    return _chirp(n).astype(element.dtype)


def chirp_filter(n: int, padded: int, element: Element, is_permuted: bool) -> Table:
    """The conjugated transform of what Bluestein's method convolves with, over its length."""
    taps = np.zeros(padded, complex)
    taps[:n] = _chirp(n).conj()
    taps[:-n:-1] = taps[1:n]
    spectrum = np.fft.fft(taps, norm="forward").conj().astype(element.dtype)
    return spectrum[np.argsort(order(padded))] if is_permuted else spectrum
