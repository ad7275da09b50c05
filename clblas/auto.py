"""SciPy's BLAS and LAPACK routines. Each call on host arrays runs where it is faster.

That is on the device for large calls, and in SciPy for the rest. `CLBLAS_OFFLOAD` may be
`always` or `never`, and is read on import. A call with an operand on the device always runs there.
"""

from __future__ import annotations

import typing
from collections import abc

import numpy.typing
import scipy.linalg.lapack

from clblas.core import errors
from clblas.interop import auto_routine, forms, sides
from clblas.routines.blas import lookup
from clblas.routines.blas.lookup import find_best_blas_type

if typing.TYPE_CHECKING:
    # The routines have the signatures of these.
    from clblas.routines.blas.matrix_products import *
    from clblas.routines.blas.matrix_vector import *
    from clblas.routines.blas.rank_k_updates import *
    from clblas.routines.blas.rank_updates import *
    from clblas.routines.blas.rotations import *
    from clblas.routines.blas.triangular_matrix import *
    from clblas.routines.blas.triangular_vector import *
    from clblas.routines.blas.vector_reductions import *
    from clblas.routines.blas.vector_updates import *
    from clblas.routines.lapack.any_rank import *
    from clblas.routines.lapack.cholesky import *
    from clblas.routines.lapack.eigen import *
    from clblas.routines.lapack.least_squares import *
    from clblas.routines.lapack.lu import *
    from clblas.routines.lapack.qr import *
    from clblas.routines.lapack.triangular import *

_SETTING = sides.offload_setting()
_ROUTINES = {
    form.name: auto_routine.AutoRoutine(form, form.scipys, _SETTING) for form in forms.SCIPY_FORMS
}
globals().update(_ROUTINES)


def get_blas_funcs(
    names: str | abc.Sequence[str],
    arrays: abc.Sequence[typing.Any] = (),
    dtype: numpy.typing.DTypeLike | None = None,
    ilp64: bool | str = False,
) -> typing.Any:
    """The forms of the routines `names` that suit `arrays`, or else `dtype`.

    Those that SciPy lacks, such as `hgemm`, always run on the device.
    """
    found = lookup.get_blas_funcs(names, arrays, dtype, ilp64)
    if isinstance(found, list):
        return [_ROUTINES.get(routine.__name__, routine) for routine in found]
    return _ROUTINES.get(found.__name__, found)


def get_lapack_funcs(
    names: str | abc.Sequence[str],
    arrays: abc.Sequence[typing.Any] = (),
    dtype: numpy.typing.DTypeLike | None = None,
    ilp64: bool | str = False,
) -> typing.Any:
    """As `get_blas_funcs`. Those that clblas lacks, such as `geev`, are SciPy's own."""
    if not isinstance(names, str):
        return [get_lapack_funcs(name, arrays, dtype, ilp64) for name in names]
    dtype = find_best_blas_type(arrays, dtype)[1]
    try:
        return _ROUTINES[lookup.get_lapack_funcs(names, (), dtype, ilp64).__name__]
    except errors.ArgumentValueError:
        return scipy.linalg.lapack.get_lapack_funcs(names, (), dtype, ilp64)


if not typing.TYPE_CHECKING:
    __all__ = ["find_best_blas_type", "get_blas_funcs", "get_lapack_funcs", *_ROUTINES]

    def __getattr__(name: str) -> typing.Any:
        """The rest of SciPy's LAPACK, so that this module can take the place of that one."""
        if name.startswith("_") or not hasattr(scipy.linalg.lapack, name):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(scipy.linalg.lapack, name)
