"""BLAS on any OpenCL device, with the interface of `scipy.linalg.blas`."""

from clblas.errors import Error
from clblas.parameters import override_parameters, retrieve_parameters
from clblas.routines.level3 import cgemm, dgemm, gemm, hgemm, sgemm, zgemm
from clblas.runtime.devices import default_queue
from clblas.runtime.trace import trace
