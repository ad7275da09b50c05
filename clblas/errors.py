"""The exceptions that clblas raises."""

from clblas.core.errors import (
    ArgumentAxisError,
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
    "ArgumentAxisError",
    "LinAlgError",
    "DeviceError",
    "BuildError",
    "OutOfMemoryError",
    "RecordingError",
]
