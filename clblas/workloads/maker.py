"""Makes a case's random operands, and has the pieces that reference results share."""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.workloads.case import PRECISIONS, Case

# Large operands repeat this many random numbers, which is far quicker than drawing them all.
_POOL = 1_048_573
# numpy's long double is slow, so references use it only up to this many operations.
_EXTENDED_PRECISION_FLOPS = 2e7


class Structure(enum.Enum):
    """What a routine takes its stored matrix to stand for."""

    GENERAL = enum.auto()
    SYMMETRIC = enum.auto()
    HERMITIAN = enum.auto()
    TRIANGULAR = enum.auto()


class Maker:
    """Makes the random operands of one case."""

    def __init__(self, case: Case) -> None:
        self.element, self.size = case.element, case.size
        self.thorough = case.thorough
        self._words = case.variant.split()
        self._generator = np.random.default_rng(0)

    def says(self, word: str) -> int:
        return int(word in self._words)

    def transposes(self, count: int = 1) -> list[int]:
        letters = next((word for word in self._words if set(word) <= set("ntc")), "")
        return ["ntc".index(letter) for letter in letters.ljust(count, "n")[:count]]

    @property
    def precision(self) -> dict[str, str]:
        named = [word for word in self._words if word in PRECISIONS]
        return {"precision": named[0]} if named else {}

    @property
    def flops_per_term(self) -> int:
        return 8 if self.element.is_complex else 2

    def alpha(self, *, real: bool = False) -> complex:
        return self._scalar(0.75 - 0.5j, real) if self.thorough else 1.0

    def beta(self, *, real: bool = False) -> complex:
        return self._scalar(-0.5 + 0.25j, real) if self.thorough else 0.0

    def array(self, *shape: int, order: Any = "F", scale: float = 1) -> NDArray[Any]:
        """Random entries between -scale and scale."""
        size, wide = math.prod(shape), self.element.wide
        reals = self._generator.uniform(-scale, scale, min(size, _POOL) * wide.parts)
        pool = reals.astype(wide.real.dtype).view(wide.dtype).astype(self.element.dtype)
        return np.resize(pool, size).reshape(shape, order=order)

    def diagonal(self, n: int) -> NDArray[Any]:
        """A diagonal that keeps a triangular system well conditioned."""
        signs = np.where(self._generator.random(n) < 0.5, -1, 1)
        return signs * (1.5 + self.exact(self.array(n)) / 3) if self.thorough else signs

    def spoil(self, array: NDArray[Any], unused: Callable[[], NDArray[np.bool_]]) -> NDArray[Any]:
        """The array, with NaN where the routine must not read."""
        if self.thorough:
            array[unused()] = np.nan
        return array

    def exact(self, array: NDArray[Any]) -> NDArray[Any]:
        """The same values in a type with more digits."""
        return array.astype(self._exact_type)

    @functools.cached_property
    def _exact_type(self) -> Any:
        terms = math.prod(self.size) * max(self.size, default=1) ** (len(self.size) < 3)
        if self.element.is_double and terms * self.flops_per_term <= _EXTENDED_PRECISION_FLOPS:
            return np.clongdouble if self.element.is_complex else np.longdouble
        return np.complex128 if self.element.is_complex else np.float64

    def _scalar(self, value: complex, real: bool) -> complex:
        return value if self.element.is_complex and not real else value.real


def operated(a: NDArray[Any], trans: int) -> NDArray[Any]:
    swapped = a.swapaxes(-1, -2) if trans else a
    return swapped.conj() if trans == 2 and a.dtype.kind == "c" else swapped


def some_of(length: int) -> NDArray[np.intp]:
    """The rows to check: all of a small result, and of a large one a scattered few hundred."""
    if length <= 512:
        return np.arange(length)
    return np.unique(
        np.append(np.random.default_rng(0).integers(length, size=160), [0, length - 1])
    )


def in_triangle(n: int, lower: int, rows: NDArray[np.intp] | None = None) -> NDArray[np.bool_]:
    """For these rows of an n x n matrix, which entries are in the stored triangle."""
    row = (np.arange(n) if rows is None else rows)[:, None]
    return np.arange(n) <= row if lower else np.arange(n) >= row


def rows_of_structured(
    maker: Maker, a: NDArray[Any], rows: NDArray[np.intp], lower: int, structure: Structure
) -> NDArray[Any]:
    """Rows of the full matrix that a triangle stands for."""
    other = maker.exact(a[:, rows].T) if structure is not Structure.TRIANGULAR else 0
    full = np.where(
        in_triangle(len(a), lower, rows),
        maker.exact(a[rows]),
        np.conj(other) if structure is Structure.HERMITIAN else other,
    )
    diagonal = np.arange(len(rows)), rows
    if structure is Structure.HERMITIAN:
        full[diagonal] = full[diagonal].real
    elif maker.says("unit"):
        full[diagonal] = 1
    return full
