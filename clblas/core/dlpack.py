"""DLPack tensors in host memory, including those of the types that numpy's own exchange refuses.

Such a tensor travels as unsigned integers of its size, and its capsule is relabelled.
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

_POINTER_BYTES = ctypes.sizeof(ctypes.c_void_p)
# In a DLTensor, the type's code follows the data pointer, the device and the number of axes.
_CODE_OFFSET = _POINTER_BYTES + 12
# A capsule with a version has that, two pointers and the flags in front of its DLTensor.
_VERSIONED, _FLAGS_OFFSET, _IS_COPIED = b"dltensor_versioned", 8 + 2 * _POINTER_BYTES, 2
# Only such a capsule can hold a read-only tensor. numpy has known them since 2.1.
_VERSION: Any = {"max_version": (1, 0)} if np.lib.NumpyVersion(np.__version__) >= "2.1.0" else {}

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def from_dlpack(tensor: Any) -> NDArray[Any]:
    """A numpy array on the tensor's memory."""
    for bit in "neg", "conj":
        # PyTorch applies these lazily, and a capsule has no place for them.
        if getattr(tensor, f"is_{bit}", bool)():
            raise BufferError(f"its {bit} bit is set; call .resolve_{bit}() first")
    try:
        capsule = tensor.__dlpack__(**_VERSION)
    except TypeError:
        # The protocol has consumers ask an older producer again.
        capsule = tensor.__dlpack__()
    code = _type_code(capsule)
    dtype = next((dtype for dtype, own in _CODES.items() if own == code.value), None)
    if dtype is not None:
        code.value = _UNSIGNED
    array = np.from_dlpack(SimpleNamespace(__dlpack__=lambda **_: capsule))
    return array if dtype is None else array.view(dtype)


def exported_copy(copy: NDArray[Any], max_version: tuple[int, int] | None) -> Any:
    """A capsule for an array that was made to be exported."""
    code = _CODES.get(copy.dtype)
    plain = copy if code is None else copy.view(BITS[copy.itemsize].dtype)
    capsule = plain.__dlpack__(**_VERSION if max_version and max_version[0] >= 1 else {})
    if code is not None:
        _type_code(capsule).value = code
    if _name_of(capsule) == _VERSIONED:
        flags = _pointer_of(capsule, _VERSIONED) + _FLAGS_OFFSET
        ctypes.c_uint64.from_address(flags).value |= _IS_COPIED
    return capsule


def _type_code(capsule: Any) -> ctypes.c_uint8:
    name = _name_of(capsule)
    tensor = _pointer_of(capsule, name) + (_FLAGS_OFFSET + 8 if name == _VERSIONED else 0)
    return ctypes.c_uint8.from_address(tensor + _CODE_OFFSET)
