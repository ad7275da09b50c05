"""BLAS on any OpenCL device, with the interface of `scipy.linalg.blas`."""

from clblas import (
    arrays,
    distributed,
    elementwise,
    errors,
    image,
    lapack,
    linalg,
    nn,
    quantization,
    reductions,
    sparse,
)

# It is not in `__all__`, where `from clblas import *` would hide numpy itself.
from clblas import numpy as numpy
from clblas.array.array import Array
from clblas.array.creation import asarray, empty, zeros
from clblas.array.fusion import fuse
from clblas.array.transfers import pinned_empty
from clblas.caches import clear_cache, precompile
from clblas.calls.recording import Recording, record
from clblas.core.errors import Error
from clblas.parameters import override_parameters, retrieve_parameters
from clblas.routines import blas as _blas
from clblas.routines.arrays.matmul import matmul
from clblas.routines.blas.batched import *
from clblas.routines.blas.lookup import find_best_blas_type, get_blas_funcs
from clblas.routines.blas.matrix_products import *
from clblas.routines.blas.matrix_vector import *
from clblas.routines.blas.rank_k_updates import *
from clblas.routines.blas.rank_updates import *
from clblas.routines.blas.rotations import *
from clblas.routines.blas.triangular_matrix import *
from clblas.routines.blas.triangular_vector import *
from clblas.routines.blas.vector_reductions import *
from clblas.routines.blas.vector_updates import *
from clblas.runtime.selection import default_queue
from clblas.runtime.trace import trace
from clblas.subgroups import sub_group_header

# Its import starts to count calls, if the tuner has run this program.
from clblas.workloads import gathering as _gathering  # noqa: F401

__all__ = [
    "Array",
    "Error",
    "Recording",
    "arrays",
    "asarray",
    "clear_cache",
    "default_queue",
    "distributed",
    "elementwise",
    "empty",
    "errors",
    "find_best_blas_type",
    "fuse",
    "get_blas_funcs",
    "image",
    "lapack",
    "linalg",
    "matmul",
    "nn",
    "override_parameters",
    "pinned_empty",
    "precompile",
    "quantization",
    "record",
    "reductions",
    "retrieve_parameters",
    "sparse",
    "sub_group_header",
    "trace",
    "zeros",
]
__all__ += _blas.batched.__all__
__all__ += _blas.matrix_products.__all__
__all__ += _blas.matrix_vector.__all__
__all__ += _blas.rank_k_updates.__all__
__all__ += _blas.rank_updates.__all__
__all__ += _blas.rotations.__all__
__all__ += _blas.triangular_matrix.__all__
__all__ += _blas.triangular_vector.__all__
__all__ += _blas.vector_reductions.__all__
__all__ += _blas.vector_updates.__all__
