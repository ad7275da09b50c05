"""SciPy's functions that keep a factor, to solve with it again and again."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from clblas.calls.arguments import Events, Operand, Queue, describe
from clblas.calls.plain_arrays import is_on_device
from clblas.core.errors import ArgumentValueError
from clblas.routines.arrays import elementwise, reductions
from clblas.routines.lapack.cholesky import potrf, potrs
from clblas.routines.lapack.lu import getrf, getrs
from clblas.routines.lapack.triangular import trtrs
from clblas.runtime.recorder import refuse_in_recording
from clblas.solvers.dense.operands import Operands, indefinite, scipys_dtype, singular

_TRANSPOSES = {"N": 0, "T": 1, "C": 2}


def cho_factor(
    a: Operand,
    lower: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> tuple[Any, bool]:
    """The Cholesky factor in one triangle of a matrix, and `lower`, for `cho_solve`."""
    given = _operands("cho_factor", queue, wait_for, check_finite, a=a)
    given.refuse_recording("potrf")
    if given.arrays[0].shape in ((), (1,)):
        given.arrays[0] = given.arrays[0].reshape(1, 1)
    factor, info = given.call(
        potrf, given.matrices(), bool(lower), 0, bool(overwrite_a), precision=precision
    )
    given.check(info, indefinite)
    return factor, lower


def cho_solve(
    c_and_lower: tuple[Operand, bool],
    b: Operand,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """The x of A x = b, from what `cho_factor` gave for A."""
    c, lower = _pair("cho_solve", "c_and_lower", c_and_lower)
    given = _operands("cho_solve", queue, wait_for, check_finite, c=c, b=b)
    # For a stack, SciPy's `cho_factor` repeats the flag for every member.
    if len(flags := np.unique(np.asarray(lower, bool))) > 1:
        raise ArgumentValueError("cho_solve: lower must be the same for every matrix of a stack")
    factor, sides = given.matrices(), given.arrays[1]
    return given.call(potrs, factor, sides, bool(flags.any()), bool(overwrite_b))[0]


def lu_factor(
    a: Operand,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> tuple[Any, Any]:
    """L and U in one matrix, and the pivots, for `lu_solve`. A singular matrix gives a warning."""
    given = _operands("lu_factor", queue, wait_for, check_finite, a=a)
    given.refuse_recording("getrf")
    lu, pivots, info = given.call(
        getrf, given.matrices(square=False), bool(overwrite_a), precision=precision
    )
    if message := given.failure(info, singular):
        # Importing scipy.linalg takes a third of a second.
        from scipy.linalg import LinAlgWarning

        warnings.warn(message, LinAlgWarning, stacklevel=2)
    return lu, pivots


def lu_solve(
    lu_and_piv: tuple[Operand, Operand],
    b: Operand,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """The x of op(A) x = b, from what `lu_factor` gave for A."""
    lu, pivots = _pair("lu_solve", "lu_and_piv", lu_and_piv)
    given = _operands("lu_solve", queue, wait_for, False, lu=lu, b=b)
    factors, sides = given.matrices(), given.arrays[1]
    if check_finite:
        _check_finite(given, "b", sides)
    return given.call(getrs, factors, pivots, sides, trans, bool(overwrite_b))[0]


def solve_triangular(
    a: Operand,
    b: Operand,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """The x of op(A) x = b, for the triangle A of `a`. `trans` is 0 or "N", 1 or "T", 2 or "C"."""
    given = _operands("solve_triangular", queue, wait_for, check_finite, a=a, b=b)
    given.refuse_recording("trtrs")
    operation: Any = _TRANSPOSES.get(trans, trans) if isinstance(trans, str) else trans
    flags = bool(lower), operation, bool(unit_diagonal), None, bool(overwrite_b)
    x, info = given.call(trtrs, given.matrices(), given.arrays[1], *flags)
    given.check(info, singular)
    return x


def _operands(
    function: str, queue: Queue, wait_for: Events, check_finite: bool, **arrays: Any
) -> Operands:
    given = Operands(function, queue, wait_for, scipys_dtype, **arrays)
    for index, (name, value) in enumerate(arrays.items()):
        if is_on_device(value) and value.dtype == given.dtype:
            # A routine returns the pyopencl array that it overwrites, and no array that borrows it.
            given.arrays[index] = value
        if check_finite:
            _check_finite(given, name, given.arrays[index])
    return given


def _check_finite(given: Operands, name: str, array: Any) -> None:
    if is_on_device(array):
        refuse_in_recording(f"{given.function} with check_finite=True")
        flags = given.call(elementwise.isfinite, array)
        is_finite = not array.size or bool(reductions.min(flags))
    else:
        is_finite = bool(np.isfinite(array).all())
    if not is_finite:
        raise ArgumentValueError(f"{given.function}: {name} must not contain infs or NaNs")


def _pair(function: str, name: str, value: Any) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise ArgumentValueError(f"{function}: {name} is {describe(value)}, but must be a pair")
    return value[0], value[1]
