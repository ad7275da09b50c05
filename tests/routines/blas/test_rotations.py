import itertools
import math

import numpy as np
import pytest
from scipy.linalg import blas

import clblas

VALUES = (0.0, 3.0, -4.0, -3.0, 1e-3)


@pytest.mark.parametrize(
    ("name", "tolerance"), [("drotg", 1e-15), ("srotg", 1e-6), ("hrotg", 1e-3)]
)
def test_real_rotg(name, tolerance):
    for a, b in itertools.product(VALUES, repeat=2):
        assert getattr(clblas, name)(a, b) == pytest.approx(blas.drotg(a, b), abs=tolerance)


@pytest.mark.parametrize(("name", "tolerance"), [("zrotg", 1e-14), ("crotg", 1e-6)])
def test_complex_rotg_zeroes_b(name, tolerance):
    for a, b in itertools.product((0, 4, 3j, 1 - 2j), repeat=2):
        c, s = getattr(clblas, name)(a, b)
        assert c.imag == 0
        assert (c.real, s) == pytest.approx(
            (blas.zrotg(a, b)[0].real, blas.zrotg(a, b)[1]), abs=tolerance
        )
        assert c * b - s.conjugate() * a == pytest.approx(0, abs=5 * tolerance)


@pytest.mark.parametrize("size", [1.7e308, 5e-324])
def test_rotg_neither_overflows_nor_underflows(size):
    assert clblas.drotg(size, size) == pytest.approx((math.sqrt(0.5),) * 2)
    assert clblas.zrotg(size, size) == pytest.approx((math.sqrt(0.5),) * 2)


def test_rotation_of_zero():
    assert clblas.drotg(0, 0) == clblas.zrotg(4, 0) == clblas.rotg(0.0, 0.0) == (1, 0)


def test_rotmg():
    weights, entries = (1.0, 2.0, -1.0, 1e-10, 1e10), (3.0, -4.0, 0.0)
    for given in itertools.product(weights, weights[:2] + weights[3:], entries[:2], entries):
        np.testing.assert_allclose(
            clblas.drotmg(*given), blas.drotmg(*given), rtol=1e-14, err_msg=str(given)
        )
    assert clblas.srotmg(1, 2, 3, 4).dtype == np.float32
    assert clblas.hrotmg(1, 2, 3, 4).dtype == np.float16


def test_bad_arguments():
    with pytest.raises(clblas.Error, match="drotg: b is 'x'"):
        clblas.drotg(1, "x")
    with pytest.raises(clblas.Error, match=r"drotmg: .*y1"):
        clblas.drotmg(1, 2, 3)
