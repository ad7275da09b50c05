"""The functions of one complex array, against numpy's in extended precision."""

import itertools

import numpy as np
import pytest

from clblas import elementwise
from clblas.core.elements import COMPLEX64, COMPLEX128
from clblas.core.functions import ACTIVATIONS
from tests.support import skip_unless_supported

LONG = np.clongdouble
# In units in the last place of the result's larger part.
ALLOWED = 8
PREDICATES = "isnan", "isinf", "isfinite", "iszero", "isnonzero"
NAMES = [name for name, each in ACTIVATIONS.items() if each.complex and name not in PREDICATES]
# The other functions are made of these.
QUICK = "sqrt", "expm1", "log1p", "cos", "tan", "acosh", "atan", "sign"


def from_parts(real, imag, dtype):
    z = np.empty(np.broadcast(real, imag).shape, dtype)
    z.real, z.imag = real, imag
    return z.ravel()


def expm1(z):
    """numpy's formula makes NaN of infinity times zero."""
    return np.where(abs(z.real) < 1, np.expm1(z), np.exp(z) - 1)


def log1p(z):
    """numpy's formula loses a small real part."""
    small = from_parts(np.log1p(z.real * (2 + z.real) + z.imag**2) / 2, np.log1p(z).imag, LONG)
    return np.where(abs(z) < 0.5, small, np.log1p(z))


REFERENCES = {"neg": np.negative, "expm1": expm1, "log1p": log1p}


def whole_plane(element, rng):
    """The axes, the branch points, the ends of the range, and all magnitudes between."""
    skip_unless_supported(element)
    limits = np.finfo(element.dtype)
    overflow = np.log(limits.max)
    marks = [0, np.inf, np.nan, 0.5, 1, 1 + limits.eps, 1 - limits.eps, 2, np.pi / 2, np.pi, 15, 30]
    marks += [limits.max, limits.tiny, limits.smallest_subnormal, limits.eps, 2 / limits.eps]
    marks += [overflow + 0.2, overflow + 0.9, 2.1 * overflow, limits.maxexp + 0.2]
    marks = np.array([*marks, *np.negative(marks)], limits.dtype)
    tops = np.log2(limits.max) - 1, 30, 8, 2
    parts = [rng.choice([-1, 1], 500) * 2 ** rng.uniform(-top, top, 500) for top in tops]
    pairs = [(a, rng.permutation(b)) for a, b in itertools.product(parts, repeat=2)]
    circle = np.exp(1j * rng.uniform(-4, 4, 500))
    pairs += [(marks[:, None], marks), (circle.real, circle.imag), (circle.real - 1, circle.imag)]
    return np.concatenate([from_parts(*pair, element.dtype) for pair in pairs])


@pytest.mark.skipif(np.finfo(LONG).eps > 1e-18, reason="the reference needs extended precision")
@pytest.mark.parametrize(
    ("name", "element"),
    [
        pytest.param(name, element, marks=() if is_quick else pytest.mark.slow)
        for name in NAMES
        for turn, element in enumerate((COMPLEX64, COMPLEX128))
        for is_quick in [name in QUICK[turn::2]]
    ],
    ids=str,
)
def test_the_whole_plane(name, element, rng):
    z, limits = whole_plane(element, rng), np.finfo(element.dtype)
    if name == "exp2":
        # As in numpy, the angle is rounded, so its error grows with it.
        z = z[~(abs(z.imag) > 4) | np.isinf(z.imag)]
    result = getattr(elementwise, name)(z)
    with np.errstate(all="ignore"):
        right = (REFERENCES.get(name) or getattr(np, name))(z.astype(LONG))
        assert result.dtype == (element.real if name == "abs" else element).dtype
        got, right = (np.stack([each.real, each.imag]) for each in (result, right))
        rounded = right.astype(limits.dtype)
        larger = np.where(np.isfinite(right), abs(right), 0).max(0)
        is_close = abs(got - right) <= ALLOWED * limits.eps * np.maximum(larger, limits.tiny)
    is_right = is_close | (got == rounded) | (np.isnan(got) & np.isnan(right))
    # C leaves open the signs of some results of infinity and NaN.
    is_open = ~np.isfinite(z) & np.isnan(right).any(0)
    is_right |= is_open & (got == -rounded)
    # Off the axes, a zero of the reference may come of its rounding.
    is_exact = (z.real == 0) | (z.imag == 0) | (got == 0)
    is_zero = (right == 0) & is_exact & ~is_open & ~np.isnan(z)
    is_right &= ~is_zero | ((got == 0) & (np.signbit(got) == np.signbit(right)))
    wrong = np.flatnonzero(~is_right.all(0))
    assert not [(z[i], result[i], rounded[:, i]) for i in wrong[:5]]


@pytest.mark.parametrize(
    ("name", "z", "expected"),
    [
        ("sqrt", -4 - 1e-30j, 2.5e-31 - 2j),
        ("log1p", 1e-20 + 1e-5j, 5e-11 + 1e-5j),
        ("tan", 1 + 30j, 1.59245454e-26 + 1j),
        ("atan", 1e20 + 1e20j, np.pi / 2 + 5e-21j),
        ("acosh", 0.5 + 1e-20j, 1.15470054e-20 + np.pi / 3 * 1j),
    ],
)
def test_a_small_part_beside_a_large_one(name, z, expected):
    element = (COMPLEX64, COMPLEX128)[QUICK.index(name) % 2]
    skip_unless_supported(element)
    result = getattr(elementwise, name)(np.full(9, z, element.dtype))[0]
    np.testing.assert_allclose([result.real, result.imag], [expected.real, expected.imag], 2e-6)


@pytest.mark.parametrize(
    "name", [PREDICATES[0], *(pytest.param(n, marks=pytest.mark.slow) for n in PREDICATES[1:])]
)
def test_predicates(name, rng):
    z = whole_plane(COMPLEX64, rng)
    expected = {"iszero": z == 0, "isnonzero": z != 0}.get(name)
    expected = getattr(np, name)(z) if expected is None else expected
    np.testing.assert_array_equal(getattr(elementwise, name)(z), expected, strict=True)


def test_nan_to_num_replaces_each_part(rng):
    z = whole_plane(COMPLEX64, rng)
    expected = np.nan_to_num(z, nan=3, neginf=-4)
    np.testing.assert_array_equal(elementwise.nan_to_num(z, nan=3, neginf=-4), expected)
