"""Factorisations on the device, with the interface of `scipy.linalg.lapack`."""

from clblas.routines import lapack as _lapack
from clblas.routines.blas.lookup import get_lapack_funcs
from clblas.routines.lapack.any_rank import *
from clblas.routines.lapack.cholesky import *
from clblas.routines.lapack.eigen import *
from clblas.routines.lapack.least_squares import *
from clblas.routines.lapack.lu import *
from clblas.routines.lapack.qr import *
from clblas.routines.lapack.triangular import *

__all__ = ["get_lapack_funcs"]
__all__ += _lapack.any_rank.__all__
__all__ += _lapack.cholesky.__all__
__all__ += _lapack.eigen.__all__
__all__ += _lapack.least_squares.__all__
__all__ += _lapack.lu.__all__
__all__ += _lapack.qr.__all__
__all__ += _lapack.triangular.__all__
