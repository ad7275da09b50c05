import numpy as np
import pytest
from scipy import special

import clblas
from clblas import reductions
from clblas.core.elements import FLOAT16, FLOAT32, FLOAT64
from tests.support import check_call, exact, random_array


@pytest.mark.parametrize("name", reductions.__all__)
@pytest.mark.parametrize("element", [FLOAT32, FLOAT64, FLOAT16], ids=str)
def test_along_every_axis(name, element, rng):
    for shape in (1,), (70_001,), (300, 521), (5, 3), (2, 7, 3, 33):
        x = random_array(rng, shape, element)
        if name == "prod":
            x = (1 + exact(x) / 256).astype(x.dtype)
        for axis in None, *range(-1, len(shape)):
            arguments = {"x": x, "axis": axis}
            if name == "softmax":
                expected = special.softmax(x.astype(np.longdouble), axis)
            else:
                arguments["keepdims"] = rng.random() < 0.5
                expected = getattr(np, name)(exact(x), axis, keepdims=arguments["keepdims"])
            terms = x.size // np.size(expected) if name in ("sum", "prod") else 0
            check_call(getattr(reductions, name), arguments, expected, rng, terms)
            arguments["out"] = np.zeros(np.shape(expected), x.dtype)
            check_call(
                getattr(reductions, name),
                arguments,
                expected,
                rng,
                terms,
                ["C", "F", "strided"],
                ["out"],
            )


def test_special_values():
    x = np.array([[1, np.nan, 3], [-np.inf, 2, 5]], "f")
    np.testing.assert_array_equal(reductions.max(x, 1), [np.nan, 5])
    np.testing.assert_array_equal(reductions.min(x, 0), [-np.inf, np.nan, 3])
    np.testing.assert_allclose(
        reductions.softmax(np.array([3e38, 3e38, -np.inf, -3e38], "f")), [0.5, 0.5, 0, 0]
    )
    empty = np.ones((0, 2), "f")
    assert (
        reductions.sum(empty, 0).tolist(),
        reductions.prod(empty),
        reductions.max(empty, 1).size,
    ) == ([0, 0], 1, 0)


def test_long_sums_keep_their_digits():
    x = np.full(4_000_000, 0.1, "f")
    assert reductions.sum(x) == pytest.approx(400_000, rel=2e-5)
    assert reductions.softmax(x)[0] == pytest.approx(1 / x.size, rel=1e-5)


def test_bad_axes():
    with pytest.raises(clblas.Error, match=r"sum: axis is 2, but x has shape \(2, 2\)"):
        reductions.sum(np.eye(2), 2)
    with pytest.raises(clblas.Error, match="empty axis has no maximum"):
        reductions.max(np.ones((0, 2)), 0)
