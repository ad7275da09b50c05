"""Building kernels ahead of use, and letting go of what is cached."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike

import clblas.arrays
import clblas.elementwise
import clblas.image
import clblas.lapack
import clblas.linalg
import clblas.nn
import clblas.reductions
from clblas.array.creation import asarray
from clblas.calls.arguments import Queue, count, describe, element_for
from clblas.calls.operands import queue_for
from clblas.core.elements import STORED, Element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError, Error
from clblas.dispatch.operation import forget_catalogues
from clblas.runtime.driver_errors import explained
from clblas.runtime.workspaces import forget_workspaces
from clblas.workloads.call_list import cases_of, opened
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES, check_size, elements_of, parse_routine, work_for
from clblas.workloads.replay import replay
from clblas.workloads.trial import Trial

Wanted: TypeAlias = str | os.PathLike[str] | Callable[..., Any]

_SHAPE = 256, 256
# A bare name is looked for in these, in this order.
_MODULES = {
    module.__name__.removeprefix("clblas."): module
    for module in (
        clblas.elementwise,
        clblas.reductions,
        clblas.nn,
        clblas.arrays,
        clblas.linalg,
        clblas.lapack,
        clblas.image,
    )
}


def precompile(
    routines: Wanted | Iterable[Wanted] | None = None,
    dtype: DTypeLike = "float32",
    size: int | Sequence[int] | None = None,
    *,
    queue: Queue = None,
) -> None:
    """Build the kernels of `routines` (by default, of all) now, and not at their first call.

    Each is a public function, its name, a name that `clblas bench` takes, or the path of a
    program's `.calls` from `clblas-tune`. Only the last has the layouts, biases and activations
    that a program uses, which are part of its kernels.

    A name without a prefix takes `dtype`. Parameters depend on the size of a problem, so give
    the `size` you will use, such as (m, n, k) or an operand's shape; by default it is a few
    hundred. Some drivers compile only at a launch, so each routine is run once with each of its
    usual flags.
    """
    try:
        queue, element = queue_for(queue, {}), element_for(dtype, STORED)
        each = size if isinstance(size, Iterable) else [size]
        lengths = None if size is None else tuple(count("size", n) for n in each)
        if routines is None:
            routines = [name for name in RECIPES if element_for(dtype) in elements_of(name)]
        is_several = isinstance(routines, Iterable) and not isinstance(routines, str)
        for wanted in routines if is_several else [routines]:  # type: ignore[union-attr]
            if isinstance(wanted, os.PathLike) or str(wanted).endswith(".calls"):
                _run_list(Path(wanted), queue)  # type: ignore[arg-type]
            elif callable(found := _find(wanted, element, lengths)):
                _run_function(found, element, lengths or _SHAPE, queue)
            else:
                _run_recipe(found[0], found[1] or element, lengths, queue)
        queue.finish()
    except Error as error:
        raise explained("precompile", error) from None


def _find(
    wanted: Any, given: Element, size: tuple[int, ...] | None
) -> Callable[..., Any] | tuple[str, Element | None]:
    """A recipe and any element that its name has, or else a function that no recipe serves."""
    if not (isinstance(wanted, str) or hasattr(wanted, "__name__")):
        raise ArgumentTypeError(f"{describe(wanted)} is no function, name or list of calls")
    path = wanted if isinstance(wanted, str) else f"{wanted.__module__}.{wanted.__name__}"
    module, _, name = path.removeprefix("clblas.").rpartition(".")
    try:
        routine, element = parse_routine(name)
    except ArgumentValueError:
        pass
    else:
        # Other modules have a `sum`, a `dot` and a `copy`, which are not those of the BLAS.
        case = Case(routine, elements_of(routine)[0], RECIPES[routine].small)
        function = work_for(case).function
        # These functions take integers and any number of axes, which their recipes do not.
        is_wider = function in (f"elementwise.{name}", f"reductions.{name}")
        fits = given in elements_of(routine) and len(size or case.size) == len(case.size)
        if (fits or not is_wider) and (not module or f"{module}.{name}" in ("nn.linear", function)):
            return routine, element
    if not isinstance(wanted, str):
        return wanted  # type: ignore[no-any-return]
    for each in _MODULES:
        if module in ("", each) and name in _MODULES[each].__all__:
            return getattr(_MODULES[each], name)  # type: ignore[no-any-return]
    raise ArgumentValueError(
        f"there is no routine {wanted!r}; pass a function itself, or a name such as 'sgemm', "
        "'multiply' or 'nn.linear'"
    )


def _run_recipe(
    routine: str, element: Element, size: tuple[int, ...] | None, queue: cl.CommandQueue
) -> None:
    if element not in elements_of(routine):
        raise ArgumentValueError(f"{routine} does not take {element}")
    lengths = check_size(routine, RECIPES[routine].small if size is None else size)
    for variant in RECIPES[routine].variants:
        Trial(Case(routine, element, lengths, variant), queue).run()


def _run_function(
    function: Callable[..., Any], element: Element, shape: tuple[int, ...], queue: cl.CommandQueue
) -> None:
    """Each argument that it needs is taken for an array. Identities suit factorisations too."""
    dtype = getattr(function, "dtype", element.dtype)
    values = np.broadcast_to(np.eye(shape[-2], shape[-1]) if len(shape) > 1 else 1, shape)
    parameters = inspect.signature(function).parameters
    names = [
        name for name, p in parameters.items() if p.default is p.empty and p.kind < p.VAR_POSITIONAL
    ]
    arrays = [asarray(values.astype(dtype), queue=queue) for _ in names]
    try:
        function(*arrays)
        for axis in (0, -1) if "axis" in parameters else ():
            function(*arrays, axis=axis)
        for other in (arrays[1][(0,) * (len(shape) - 1)], 2) if names == ["x1", "x2"] else ():
            function(arrays[0], other)
    except (TypeError, ValueError) as error:
        raise ArgumentValueError(
            f"{function.__name__} does not take arrays of {dtype} and shape {shape} for "
            f"{', '.join(names)} ({error}); change those, or pass a program's list of calls"
        ) from None


def _run_list(path: Path, queue: cl.CommandQueue) -> None:
    with opened(path) as listed:
        for call in listed.get("builds", ()):
            replay(queue, **call)
        # A list that was written by hand has only cases that are like the calls.
        for row in () if listed.get("builds") else listed["calls"]:
            for case in cases_of(**row):
                Trial(case, queue).run()


def clear_cache() -> None:
    """Free the built kernels and scratch memory, and read the database afresh at the next call."""
    forget_workspaces()
    forget_catalogues()
