"""`distributed.matmul`: checks its arguments, and hands the product to the devices or to Dask."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyopencl as cl

from clblas.calls.arguments import describe, integer, precision_named
from clblas.calls.operands import as_host_array
from clblas.calls.plain_arrays import is_on_device
from clblas.core.elements import common_element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError, Error
from clblas.interop.devices import default_queues
from clblas.runtime.driver_errors import DRIVER_ERRORS, explained
from clblas.streaming.routines import matmul_product
from clblas.streaming.team import multiply_in_tiles

_LEAST_LIMIT = 2**20


def matmul(
    a: Any,
    b: Any,
    out: Any = None,
    queues: Iterable[cl.CommandQueue] | None = None,
    memory_limit: int | None = None,
    *,
    precision: str = "strict",
    progress: bool = False,
) -> Any:
    """a @ b with numpy's rules, for arrays on the host of any size, or for Dask arrays.

    Tiles of the result go to whichever device of `queues` is free: by default all GPUs, or else
    the default device. It takes at most `memory_limit` bytes on each, and by default at most half
    of its memory. `out` may be a memory map, and `progress` shows a bar on standard error.
    `precision` is as for `gemm`.

    If `a` or `b` is a Dask array, so is the result, and nothing is computed yet.
    """
    try:
        limit, precision = _checked_limit(memory_limit), precision_named(precision)
        for name, operand in ("a", a), ("b", b), ("out", out):
            if is_on_device(operand):
                raise ArgumentTypeError(
                    f"{name} is on a device, but must be on the host; use clblas.matmul"
                )
        if _is_dask_array(a) or _is_dask_array(b):
            _refuse_with_dask(out, queues, progress)
            from clblas.interop.dask_product import lazy_product

            return lazy_product(a, b, limit, precision)
        return _host_product(a, b, out, queues, limit, precision, progress)
    except Error as error:
        raise explained("distributed.matmul", error) from None
    except DRIVER_ERRORS as error:
        raise explained("distributed.matmul", error) from error


def _host_product(
    a: Any, b: Any, out: Any, queues: Any, limit: int | None, precision: str, progress: bool
) -> Any:
    arrays = {"a": as_host_array("a", a), "b": as_host_array("b", b)}
    element = common_element([array.dtype for array in arrays.values()])
    if out is not None:
        if _is_dask_array(out):
            raise ArgumentTypeError("out is a Dask array, but must be a numpy array or memory map")
        arrays["out"] = as_host_array("out", out)
    product, result = matmul_product(arrays, out, element, precision)
    queues = default_queues() if queues is None else _checked_queues(queues)
    with _progress_bar() if progress else contextlib.nullcontext() as report:
        multiply_in_tiles(product, queues, limit, report)
    return result if out is not None or result.ndim else result.item()


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[float], None]]:
    # Importing these takes about as long as importing all of clblas.
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as display:
        task = display.add_task("matmul", total=1)
        yield lambda share: display.update(task, completed=share)


def _is_dask_array(value: Any) -> bool:
    return "dask.array" in sys.modules and isinstance(value, sys.modules["dask.array"].Array)


def _refuse_with_dask(out: Any, queues: Any, progress: bool) -> None:
    for name, is_given, advice in (
        ("out", out is not None, "pass the result to dask.array.store"),
        ("queues", queues is not None, "DevicePlugin chooses each worker's device"),
        ("progress", progress, "use Dask's own progress bar"),
    ):
        if is_given:
            raise ArgumentValueError(f"{name} is given, but the product is a Dask array; {advice}")


def _checked_limit(memory_limit: Any) -> int | None:
    if memory_limit is None:
        return None
    if (limit := integer("memory_limit", memory_limit)) < _LEAST_LIMIT:
        raise ArgumentValueError(
            f"memory_limit is {limit}, but must be at least {_LEAST_LIMIT:,}; it counts bytes"
        )
    return limit


def _checked_queues(queues: Any) -> list[cl.CommandQueue]:
    given = list(queues) if isinstance(queues, Iterable) else []
    if not (given and all(isinstance(queue, cl.CommandQueue) for queue in given)):
        raise ArgumentTypeError(
            f"queues is {describe(queues)}, but must be a list of one pyopencl.CommandQueue or more"
        )
    # Two queues on one device would each take the whole of its limit.
    return list({queue.device: queue for queue in given}.values())
