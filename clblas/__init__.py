"""BLAS on any OpenCL device, with the interface of `scipy.linalg.blas`."""

from clblas import elementwise as elementwise
from clblas import errors as errors
from clblas import nn as nn
from clblas import reductions as reductions
from clblas.caches import clear_cache as clear_cache
from clblas.caches import precompile as precompile
from clblas.core.errors import Error as Error
from clblas.parameters import override_parameters as override_parameters
from clblas.parameters import retrieve_parameters as retrieve_parameters
from clblas.routines.arrays.matmul import matmul as matmul
from clblas.routines.blas.batched import *
from clblas.routines.blas.lookup import find_best_blas_type as find_best_blas_type
from clblas.routines.blas.lookup import get_blas_funcs as get_blas_funcs
from clblas.routines.blas.matrix_products import *
from clblas.routines.blas.matrix_vector import *
from clblas.routines.blas.rank_k_updates import *
from clblas.routines.blas.rank_updates import *
from clblas.routines.blas.rotations import *
from clblas.routines.blas.triangular_matrix import *
from clblas.routines.blas.triangular_vector import *
from clblas.routines.blas.vector_reductions import *
from clblas.routines.blas.vector_updates import *
from clblas.runtime.selection import default_queue as default_queue
from clblas.runtime.trace import trace as trace
from clblas.subgroups import sub_group_header as sub_group_header
