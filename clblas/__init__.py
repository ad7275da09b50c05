"""BLAS on any OpenCL device, with the interface of `scipy.linalg.blas`."""

from clblas import elementwise as elementwise
from clblas import nn as nn
from clblas import reductions as reductions
from clblas.caches import clear_cache as clear_cache
from clblas.caches import precompile as precompile
from clblas.errors import Error as Error
from clblas.parameters import override_parameters as override_parameters
from clblas.parameters import retrieve_parameters as retrieve_parameters
from clblas.routines.batched import *
from clblas.routines.lookup import find_best_blas_type as find_best_blas_type
from clblas.routines.lookup import get_blas_funcs as get_blas_funcs
from clblas.routines.matmul import matmul as matmul
from clblas.routines.matrix_products import *
from clblas.routines.matrix_vector import *
from clblas.routines.rank_k_updates import *
from clblas.routines.rank_updates import *
from clblas.routines.rotations import *
from clblas.routines.triangular_matrix import *
from clblas.routines.triangular_vector import *
from clblas.routines.vector_reductions import *
from clblas.routines.vector_updates import *
from clblas.runtime.devices import default_queue as default_queue
from clblas.runtime.trace import trace as trace
from clblas.subgroups import sub_group_header as sub_group_header
