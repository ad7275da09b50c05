"""DLPack tensors in host memory, including those of the types that numpy's own exchange refuses.

Such a tensor travels as unsigned integers of its size, and its capsule is relabelled. Capsules
are of the kind with no version, which every library makes and takes.
"""

from __future__ import annotations

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import BFLOAT16, BITS, FLOAT8_E4M3, FLOAT8_E5M2

# These are members of DLDeviceType and of DLDataTypeCode.
CPU, OPENCL = 1, 4
_UNSIGNED = 1
_CODES = {BFLOAT16.dtype: 4, FLOAT8_E4M3.dtype: 10, FLOAT8_E5M2.dtype: 12}

# In a DLTensor, the type's code follows the data pointer, the device and the number of axes.
_CODE_OFFSET = ctypes.sizeof(ctypes.c_void_p) + 12

_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def from_dlpack(tensor: Any) -> NDArray[Any]:
    """A numpy array on the tensor's memory."""
    capsule = tensor.__dlpack__()
    code = _type_code(capsule)
    dtype = next((dtype for dtype, own in _CODES.items() if own == code.value), None)
    if dtype is not None:
        code.value = _UNSIGNED
    array = np.from_dlpack(SimpleNamespace(__dlpack__=lambda **_: capsule))
    return array if dtype is None else array.view(dtype)


def to_dlpack(array: NDArray[Any]) -> Any:
    code = _CODES.get(array.dtype)
    plain = array if code is None else array.view(BITS[array.itemsize].dtype)
    capsule = plain.__dlpack__()
    if code is not None:
        _type_code(capsule).value = code
    return capsule


def _type_code(capsule: Any) -> ctypes.c_uint8:
    return ctypes.c_uint8.from_address(_pointer_of(capsule, b"dltensor") + _CODE_OFFSET)
