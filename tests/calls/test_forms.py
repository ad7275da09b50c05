"""A routine behaves as one of SciPy's does, wherever a program keeps it."""

import copy
import inspect
import pickle
import pydoc

import numpy as np
import pytest
import scipy.sparse

import clblas


@pytest.mark.parametrize(
    "routine", [clblas.daxpy, clblas.drotg, clblas.nn.conv2d, clblas.reductions.sum]
)
def test_it_has_help_and_can_be_pickled(routine):
    assert pickle.loads(pickle.dumps(routine)) is copy.deepcopy(routine) is routine
    text = pydoc.render_doc(routine, renderer=pydoc.plaintext)
    first = next(iter(inspect.signature(routine).parameters))
    # From Python 3.13, a long signature has a line for each parameter.
    assert f"{routine.__name__}({first}" in text.replace("(\n    ", "(")
    assert routine.__doc__.splitlines()[0] in text


def test_a_class_does_not_bind_it():
    class Solver:
        axpy, rotg = clblas.saxpy, clblas.srotg

    assert Solver().axpy([1], [2]).tolist() == Solver.axpy([1], [2]).tolist() == [3]
    assert Solver().rotg(1, 0) == (1, 0)


class NeedsGradient:
    def __array__(self, dtype=None, copy=None):
        raise RuntimeError("use tensor.detach().numpy() instead")


@pytest.mark.parametrize(
    ("operand", "advice"),
    [
        (NeedsGradient(), "detach"),
        (scipy.sparse.eye_array(2, format="csr"), "sparse matrix.*toarray"),
        (scipy.sparse.coo_matrix(np.eye(2)), "sparse matrix.*toarray"),
    ],
)
def test_what_numpy_cannot_read_gets_advice(operand, advice):
    with pytest.raises(clblas.Error, match=f"sgemm: a cannot be read .*{advice}"):
        clblas.sgemm(1, operand, np.eye(2))


def test_a_complex_scalar_whose_magnitude_overflows(device):
    if not device.has_float64:
        pytest.skip("the device has no float64")
    huge = 1.7e308 + 1.7e308j
    assert clblas.zscal(huge, np.array([0.5 + 0j])) == huge / 2
