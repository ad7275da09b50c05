"""`numpy.fft`, for any length, axes and strides, with its results on the device."""

from clblas.array.functions import fourier as _fourier
from clblas.array.functions.fourier import *

__all__ = []
__all__ += _fourier.__all__
