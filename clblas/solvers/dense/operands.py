"""The checks that the functions of `clblas.linalg` share, before their routines and after."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clblas.array.array import Array
from clblas.array.creation import asarray
from clblas.calls.arguments import Events, Queue, events
from clblas.calls.operands import as_array
from clblas.core.elements import FULL_ELEMENTS, common_element
from clblas.core.errors import ArgumentTypeError, Error, LinAlgError, RecordingError
from clblas.routines.arrays.elementwise import astype
from clblas.runtime.driver_errors import errors_of
from clblas.runtime.recorder import active_recorder

_DTYPES = frozenset(element.dtype for element in FULL_ELEMENTS)


def numpys_dtype(dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
    wide = [np.dtype(np.float64) if dtype.kind in "biu" else dtype for dtype in dtypes]
    if narrow := [dtype for dtype in wide if dtype.newbyteorder("=") not in _DTYPES]:
        raise ArgumentTypeError(
            f"an operand is of {narrow[0]}, but must be of float32, float64, their complex types "
            "or integers; convert it with astype"
        )
    return common_element(wide).dtype


def scipys_dtype(dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
    return common_element(list(dtypes)).wide.dtype


class Operands:
    """A function's arrays, converted to their common dtype, and where its routines run."""

    def __init__(
        self,
        function: str,
        queue: Queue,
        wait_for: Events,
        dtype_for: Callable[[Sequence[np.dtype[Any]]], np.dtype[Any]] = numpys_dtype,
        /,
        **given: Any,
    ) -> None:
        self.function, self.queue = function, queue
        with errors_of(function):
            self.wait_for = events(wait_for) or None
            arrays = [as_array(name, value) for name, value in given.items()]
            dtypes = [array.dtype for array in arrays]
            is_ready = dtypes[0] in _DTYPES and len(set(dtypes)) == 1
            self.dtype = dtypes[0] if is_ready else dtype_for(dtypes)
            self.arrays: list[Any] = arrays if is_ready else [*map(self._converted, arrays)]

    @property
    def place(self) -> dict[str, Any]:
        return {"queue": self.queue, "wait_for": self.wait_for}

    def call(self, routine: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Run a routine in this place. Its errors name the function instead of the routine."""
        try:
            return routine(*arguments, **options, **self.place)
        except Error as error:
            message = str(error).removeprefix(f"{routine.__name__}: ")
            raise type(error)(f"{self.function}: {message}") from None

    def matrices(self, *, square: bool = True) -> Any:
        """The first array, once it is known to be a matrix or a stack of them."""
        shape = self.arrays[0].shape
        if len(shape) < 2 or (square and shape[-2] != shape[-1]):
            kind = "square matrix" if square else "matrix"
            raise LinAlgError(
                f"{self.function}: the array has shape {shape}, but must be a {kind} or a stack of "
                "them"
            )
        return self.arrays[0]

    def on_device(self, index: int = 0) -> Any:
        """An array for a function of several steps, which follow what must be waited for."""
        with errors_of(self.function):
            queues = (each.queue for each in self.arrays if isinstance(each, Array))
            array = asarray(self.arrays[index], queue=self.queue or next(queues, None))
            return astype(array, array.dtype, **self.place) if self.wait_for else array

    def as_given(self, result: Any, *, keeps_array: bool = False) -> Any:
        """A result of such steps, on the host if all operands were. A number is numpy's scalar."""
        if any(isinstance(each, Array) for each in self.arrays):
            return result
        return result.get() if keeps_array else result.get()[()]

    def refuse_recording(self, instead: str) -> None:
        if active_recorder.get():
            raise RecordingError(
                f"{self.function} waits to find out whether it must raise, which a recording "
                f"cannot do; use clblas.lapack.{instead}, whose info stays on the device"
            )

    def failure(self, info: Any, fault: Callable[[int], str]) -> str | None:
        """A message for the first matrix whose `info` is not 0. `fault` says what that means."""
        codes = np.asarray(info.get() if isinstance(info, Array) else info)
        if not np.count_nonzero(codes):
            return None
        failed = np.argwhere(codes)
        index = tuple(failed[0].tolist())
        member = f"matrix {index[0] if len(index) == 1 else index} of the stack"
        others = f" ({len(failed)} of its {codes.size} fail)" if len(failed) > 1 else ""
        return f"{self.function}: {member if index else 'the matrix'} {fault(codes[index])}{others}"

    def check(self, info: Any, fault: Callable[[int], str]) -> None:
        if message := self.failure(info, fault):
            raise LinAlgError(message)

    def _converted(self, array: Any) -> Any:
        if not isinstance(array, Array):
            return np.asarray(array, self.dtype)
        return array if array.dtype == self.dtype else astype(array, self.dtype, **self.place)


def singular(code: int) -> str:
    return f"is singular: pivot {code - 1} is zero"


def indefinite(code: int) -> str:
    return f"is not positive definite: its leading minor of order {code} is not positive"


def unsolved(code: int) -> str:
    return "has entries that are not finite, or its iteration did not converge"


def as_scalar(value: Any, dtype: np.dtype[Any]) -> Any:
    """A routine gives one number on the host as Python's, and numpy gives its own."""
    return dtype.type(value) if isinstance(value, float | complex) else value


def real_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.finfo(dtype).dtype
