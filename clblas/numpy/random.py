"""`numpy.random`, with the generator's state and its numbers on the device."""

from clblas.array.functions import global_generator as _functions
from clblas.array.functions.global_generator import *

__all__ = []
__all__ += _functions.__all__
