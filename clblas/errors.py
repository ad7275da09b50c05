"""The exceptions that clblas raises."""

from clblas.core.errors import (
    ArgumentTypeError,
    ArgumentValueError,
    BuildError,
    DeviceError,
    Error,
    OutOfMemoryError,
)

__all__ = [
    "Error",
    "ArgumentValueError",
    "ArgumentTypeError",
    "DeviceError",
    "BuildError",
    "OutOfMemoryError",
]
