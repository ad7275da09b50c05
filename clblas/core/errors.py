"""The exceptions that clblas raises."""

import numpy as np


class Error(Exception):
    """The base of every error that clblas raises."""


class ArgumentValueError(Error, ValueError):
    """An argument has a shape or a value that the routine cannot take."""


class ArgumentTypeError(Error, TypeError):
    """An argument has a type or a dtype that the routine cannot take."""


class ArgumentIndexError(Error, IndexError):
    """An index is out of range, or of a kind that an array cannot take."""


class ArgumentAxisError(ArgumentValueError, np.exceptions.AxisError):
    """An array has no such axis."""


class LinAlgError(Error, np.linalg.LinAlgError):
    """A matrix is singular or indefinite, or has a shape that the function is not defined for."""


class RecordingError(Error, RuntimeError):
    """Something cannot be recorded, or a recording cannot run."""


class DeviceError(Error, RuntimeError):
    """There is no device, or the device cannot do what was asked."""


class BuildError(DeviceError):
    """The driver did not compile a kernel."""


class OutOfMemoryError(DeviceError, MemoryError):
    """The device cannot hold an operand, a result or scratch memory."""
