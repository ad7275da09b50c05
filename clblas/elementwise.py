"""Functions applied to each entry of arrays, on the host or on a device.

A function of one real array is `f(x, out=None)`. Its result has the shape and dtype of `x`, or for
a predicate is boolean. The others broadcast and promote their operands as numpy does.
"""

from clblas.routines.arrays import elementwise as _unary
from clblas.routines.arrays import operators as _operators
from clblas.routines.arrays.elementwise import *
from clblas.routines.arrays.operators import *

__all__ = []
__all__ += _unary.__all__
__all__ += _operators.__all__
