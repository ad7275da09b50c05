"""The exceptions that clblas raises."""

from clblas.core.errors import (
    ArgumentIndexError,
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
    "ArgumentIndexError",
    "DeviceError",
    "BuildError",
    "OutOfMemoryError",
    "RecordingError",
]
