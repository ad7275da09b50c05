"""The exceptions that clblas raises."""

from clblas.core.errors import (
    ArgumentIndexError,
    ArgumentTypeError,
    ArgumentValueError,
    BuildError,
    DeviceError,
    Error,
    LinAlgError,
    OutOfMemoryError,
    RecordingError,
)

__all__ = [
    "Error",
    "ArgumentValueError",
    "ArgumentTypeError",
    "ArgumentIndexError",
    "LinAlgError",
    "DeviceError",
    "BuildError",
    "OutOfMemoryError",
    "RecordingError",
]
