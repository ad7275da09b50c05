"""Products that are larger than a device: in tiles, on several devices, and on Dask clusters."""

import typing

from clblas.interop.large_matmul import matmul

if typing.TYPE_CHECKING:
    from clblas.interop.dask_plugin import DevicePlugin

__all__ = ["DevicePlugin", "matmul"]


def __getattr__(name: str) -> typing.Any:
    # Dask is optional, and takes a second to import.
    if name != "DevicePlugin":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        from clblas.interop.dask_plugin import DevicePlugin
    except ModuleNotFoundError as error:
        raise ImportError(f"DevicePlugin needs clblas's `dask` extra ({error})") from None
    return DevicePlugin
