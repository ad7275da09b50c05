"""What numpy's own functions do with a `clblas.Array`: they call their twins, or refuse."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from clblas.array.functions.ufuncs import Ufunc
from clblas.array.functions.views import sliding_window_view
from clblas.calls.device_array import DeviceArray
from clblas.core.errors import ArgumentTypeError, ArgumentValueError

API_VERSIONS = "2021.12", "2022.12", "2023.12", "2024.12", "2025.12"

# These are asked to bring the values to the host.
_FOR_THE_HOST = {
    *(np.save, np.savez, np.savez_compressed, np.savetxt),
    *(np.array2string, np.array_repr, np.array_str),
}
_OF_SCIPY = {
    "erf": Ufunc("erf"),
    "erfc": Ufunc("erfc"),
    "expit": Ufunc("expit", "sigmoid"),
    "log_expit": Ufunc("log_expit", "logsigmoid"),
}
_twins: dict[Any, Callable[..., Any]] = {
    np.lib.stride_tricks.sliding_window_view: sliding_window_view
}
_namespaces: list[ModuleType] = []


def serve(theirs: ModuleType, ours: ModuleType, *names: str) -> None:
    """Have a module of numpy's lead to one of ours, which lies above the array."""
    for name in names or ours.__all__:
        if callable(function := getattr(theirs, name, None)):
            _twins[function] = getattr(ours, name)
    if theirs is np:
        _namespaces.append(ours)


def array_namespace(self: Any, /, *, api_version: str | None = None) -> Any:
    """`clblas.numpy`, which follows the array API standard."""
    if api_version is not None and api_version not in API_VERSIONS:
        raise ArgumentValueError(f"api_version is {api_version!r}, but must be in {API_VERSIONS}")
    return _namespaces[0]


def array_function(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    if not all(issubclass(each, DeviceArray | np.ndarray) for each in types):
        return NotImplemented
    # Drawing is asking for the host too, and matplotlib mixes arrays with strings and None.
    caller = sys._getframe(1).f_globals.get("__name__", "")
    if function in _FOR_THE_HOST or caller.startswith(("matplotlib.", "mpl_toolkits.")):
        on_host = {name: _on_host(each) for name, each in kwargs.items()}
        return getattr(function, "__wrapped__", function)(*_on_host(args), **on_host)
    if (twin := _twins.get(function)) is None:
        raise _lacking(f"{function.__module__}.{function.__name__}")
    return twin(*args, **kwargs)


def array_ufunc(self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """An operator with numpy's array or scalar on its left comes here too."""
    twin, name = _twins.get(ufunc), ufunc.__name__
    if twin is None and ufunc is getattr(sys.modules.get("scipy.special"), name, None):
        twin = _OF_SCIPY.get(name)
    if not hasattr(twin, method):
        raise _lacking(name if method == "__call__" else f"{name}.{method}")
    if method == "__call__":
        if any(map(_has_own_ufuncs, inputs)):
            return NotImplemented
        # numpy has turned a scalar that it compares into an array.
        inputs = tuple([x[()] if type(x) is np.ndarray and not x.ndim else x for x in inputs])
    return getattr(twin, method)(*inputs, **options)


def _has_own_ufuncs(operand: Any) -> bool:
    is_known = isinstance(operand, DeviceArray | np.ndarray | np.generic)
    return not is_known and hasattr(operand, "__array_ufunc__")


def _lacking(name: str) -> ArgumentTypeError:
    return ArgumentTypeError(
        f"clblas.numpy has no {name}, and nothing goes to the host unasked; to run it there, pass "
        "np.asarray(x), which is a copy"
    )


def _on_host(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_on_host, value))
    return np.asarray(value) if isinstance(value, DeviceArray) else value
