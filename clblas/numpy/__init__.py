"""numpy's interface and the array API standard, for arrays on an OpenCL device.

Results are always on the device. A device, in the standard's sense, is a `pyopencl.CommandQueue`.
"""

import sys as _sys

import numpy as _numpy
from numpy import (
    False_,
    True_,
    bool,
    bool_,
    broadcast_shapes,
    byte,
    cdouble,
    complex64,
    complex128,
    complexfloating,
    csingle,
    double,
    dtype,
    e,
    errstate,
    euler_gamma,
    float16,
    float32,
    float64,
    floating,
    generic,
    get_printoptions,
    geterr,
    half,
    index_exp,
    inexact,
    inf,
    int8,
    int16,
    int32,
    int64,
    int_,
    intc,
    integer,
    intp,
    isscalar,
    issubdtype,
    iterable,
    nan,
    ndindex,
    newaxis,
    number,
    pi,
    printoptions,
    promote_types,
    s_,
    save,
    savetxt,
    savez,
    savez_compressed,
    set_printoptions,
    seterr,
    short,
    signedinteger,
    single,
    ubyte,
    uint,
    uint8,
    uint16,
    uint32,
    uint64,
    uintc,
    unsignedinteger,
    ushort,
)

import clblas.linalg as _linalg
from clblas.array import numpy_protocols as _protocols
from clblas.array.array import Array as ndarray  # noqa: N813
from clblas.array.functions import dtypes as _dtypes
from clblas.array.functions import grids as _grids
from clblas.array.functions import joining as _joining
from clblas.array.functions import making as _making
from clblas.array.functions import maths as _maths
from clblas.array.functions import products as _products
from clblas.array.functions import searching as _searching
from clblas.array.functions import selecting as _selecting
from clblas.array.functions import sorting as _sorting
from clblas.array.functions import statistics as _statistics
from clblas.array.functions import totals as _totals
from clblas.array.functions import ufuncs as _ufuncs
from clblas.array.functions import views as _views
from clblas.array.functions.dtypes import *
from clblas.array.functions.einsum import einsum
from clblas.array.functions.grids import *
from clblas.array.functions.joining import *
from clblas.array.functions.making import *
from clblas.array.functions.maths import *
from clblas.array.functions.products import *
from clblas.array.functions.searching import *
from clblas.array.functions.selecting import *
from clblas.array.functions.sorting import *
from clblas.array.functions.statistics import *
from clblas.array.functions.totals import *
from clblas.array.functions.ufuncs import *
from clblas.array.functions.views import *
from clblas.interop.inspection import Inspection as _Inspection
from clblas.numpy import fft, linalg, random

__array_namespace_info__ = _Inspection
__array_api_version__ = _protocols.API_VERSIONS[-1]

# fmt: off
__all__ = [
    "bool", "bool_", "broadcast_shapes", "complex64", "complex128", "complexfloating", "dtype", "e",
    "errstate", "euler_gamma", "float16", "float32", "float64", "floating", "generic", "inexact",
    "inf", "int8", "int16", "int32", "int64", "int_", "integer", "intp", "isscalar", "issubdtype",
    "nan", "ndindex", "newaxis", "number", "pi", "promote_types", "signedinteger", "uint8",
    "uint16", "uint32", "uint64", "unsignedinteger", "ndarray", "einsum", "fft", "linalg", "random",
    "True_", "False_", "byte", "ubyte", "short", "ushort", "intc", "uintc", "uint", "half",
    "single", "double", "csingle", "cdouble", "s_", "index_exp", "iterable", "seterr", "geterr",
    "printoptions", "set_printoptions", "get_printoptions", "save", "savez", "savez_compressed",
    "savetxt",
]
# fmt: on
__all__ += _dtypes.__all__
__all__ += _grids.__all__
__all__ += _joining.__all__
__all__ += _making.__all__
__all__ += _maths.__all__
__all__ += _products.__all__
__all__ += _searching.__all__
__all__ += _selecting.__all__
__all__ += _sorting.__all__
__all__ += _statistics.__all__
__all__ += _totals.__all__
__all__ += _ufuncs.__all__
__all__ += _views.__all__

_protocols.serve(_numpy, _sys.modules[__name__])
_protocols.serve(_numpy.fft, fft)
_protocols.serve(_numpy.linalg, linalg)
# numpy's own give real results where they can.
_protocols.serve(_numpy.linalg, _linalg, "eig", "eigvals")
