"""The exceptions that clblas raises."""

from clblas.core.errors import (
    ArgumentTypeError,
    ArgumentValueError,
    BuildError,
    DeviceError,
    Error,
    OutOfMemoryError,
    RecordingError,
)

__all__ = [
    "Error",
    "ArgumentValueError",
    "ArgumentTypeError",
    "DeviceError",
    "BuildError",
    "OutOfMemoryError",
    "RecordingError",
]
