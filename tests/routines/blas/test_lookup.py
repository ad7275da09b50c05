import inspect

import numpy as np
import pytest
import scipy.sparse

import clblas
from clblas.calls.registry import ROUTINES
from clblas.routines.blas.standard import SIGNATURES, Kind


class Tensor:
    """Like PyTorch's: numpy can wrap it, but its dtype is not numpy's."""

    dtype = object()

    def __init__(self, array):
        self._array = array

    def __array__(self, dtype=None, copy=None):
        if self._array is None:
            raise RuntimeError("it requires grad")
        return self._array


def test_a_tensor_and_a_sparse_matrix_count_as_their_dtype():
    tensor = Tensor(np.ones((2, 3), "F", order="F"))
    assert clblas.get_blas_funcs("gemm", (tensor,)) is clblas.cgemm
    assert clblas.find_best_blas_type((tensor,)) == ("c", np.complex64, True)
    sparse = scipy.sparse.eye_array(3, dtype="f")
    assert clblas.get_blas_funcs(["dot"], (sparse,)) == [clblas.sdot]
    assert clblas.find_best_blas_type((sparse,)) == ("s", np.float32, False)


@pytest.mark.parametrize(
    "arguments",
    [("gemm", [Tensor(None)]), ("gemm", ["text"]), ("gemm", 7), ("gemm", (), "text"), (7,), ([7],)],
)
def test_anything_else_is_our_type_error(arguments):
    with pytest.raises(TypeError, match="get_blas_funcs") as caught:
        clblas.get_blas_funcs(*arguments)
    assert isinstance(caught.value, clblas.Error)


@pytest.mark.parametrize("stem", SIGNATURES)
def test_the_standards_arguments_are_the_routines_too(stem):
    signature = SIGNATURES[stem]
    names = {name for name, kind in signature.arguments if kind is not Kind.LENGTH}
    # Our rotg and rotmg return what the standard's write.
    given = names if signature.level else names - set(signature.outputs)
    assert set(signature.outputs) <= names
    assert given <= set(inspect.signature(ROUTINES[stem]).parameters)
    assert bool(signature.outputs) != bool(signature.returns)
