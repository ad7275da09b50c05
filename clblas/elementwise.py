"""Functions applied to each entry of a real array, on the host or on a device.

Each is `f(x, out=None)`. The result has the shape and dtype of `x`; a predicate's is boolean.
"""

from clblas.routines.arrays.elementwise import *
from clblas.routines.arrays.elementwise import __all__ as __all__
