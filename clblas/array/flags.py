"""`Array.flags`."""

from __future__ import annotations

from typing import NoReturn

from clblas.calls.device_array import DeviceArray

_KEYS = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable", "A": "aligned"}


class Flags:
    """As in numpy, each is an attribute, and also an item under its name in upper case."""

    __slots__ = ("_array",)
    aligned = True

    def __init__(self, array: DeviceArray) -> None:
        self._array = array

    @property
    def c_contiguous(self) -> bool:
        return self._array.layout.is_dense("C")

    @property
    def f_contiguous(self) -> bool:
        return self._array.layout.is_dense("F")

    @property
    def forc(self) -> NoReturn:
        """pyopencl's kernels ask this of an argument, and then ignore its order."""
        raise AttributeError("pyopencl's functions take no clblas.Array; pass x.to_pyopencl()")

    @property
    def carray(self) -> bool:
        return self.c_contiguous and self.writeable

    @property
    def farray(self) -> bool:
        return self.f_contiguous and self.writeable and not self.c_contiguous

    contiguous, fortran = c_contiguous, f_contiguous

    @property
    def writeable(self) -> bool:
        return self._array._is_writeable

    @writeable.setter
    def writeable(self, value: object) -> None:
        self._array._is_writeable = bool(value)

    def __getitem__(self, key: str) -> bool:
        return bool(getattr(self, self._attribute(key)))

    def __setitem__(self, key: str, value: object) -> None:
        setattr(self, self._attribute(key), value)

    def __repr__(self) -> str:
        return "\n".join(f"  {name.upper()} : {getattr(self, name)}" for name in _KEYS.values())

    def _attribute(self, key: str) -> str:
        if not (key.isupper() and hasattr(self, name := _KEYS.get(key, key.lower()))):
            raise KeyError(f"an array on a device has no flag {key!r}")
        return name
