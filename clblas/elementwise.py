"""Functions applied to each entry of arrays, on the host or on a device.

They are `f(x, out=None)` and `f(x1, x2, out=None)`, and broadcast and promote as numpy's do.
"""

from clblas.routines.arrays import elementwise as _routines
from clblas.routines.arrays.elementwise import *

__all__ = []
__all__ += _routines.__all__
