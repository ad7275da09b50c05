"""Calls the C library from a process that is already Python. Its arguments are that library, the
host's BLAS, and the way in which the device is to fail, if any."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor

library, host_path, *failure = sys.argv[1:]
# As with a module's BLAS, its symbols are not global.
host_calls = ctypes.c_int.in_dll(ctypes.CDLL(host_path), "host_calls")
ROW_MAJOR, PLAIN = 101, 111


def multiply(loader, beta=1.0):
    a, c = (ctypes.c_double * 4)(1, 2, 3, 4), (ctypes.c_double * 4)(1, 1, 1, 1)
    scalars = ctypes.c_double(1), ctypes.c_double(beta)
    loader(library).cblas_dgemm(
        ROW_MAJOR, PLAIN, PLAIN, 2, 2, 2, scalars[0], a, 2, a, 2, scalars[1], c, 2
    )
    assert list(c) == [entry + beta for entry in (7, 10, 15, 22)]


def fail(*_):
    from clblas.errors import DeviceError

    raise DeviceError("the card has caught fire")


if not failure:
    # One of these releases the interpreter's lock for the call, and the other holds it.
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(multiply, [ctypes.CDLL, ctypes.PyDLL] * 4))
    print(host_calls.value)
    # This is how it looks when clblas's own use of numpy comes to the library.
    exec("multiply(ctypes.PyDLL)", globals() | {"__name__": "clblas.dispatch.self_check"})
elif failure == ["before"]:
    from clblas.calls.prepared import Prepared

    Prepared.run = fail
    multiply(ctypes.CDLL)
    multiply(ctypes.CDLL)
else:
    from clblas.calls.host_run import HostRun

    HostRun.results = fail
    multiply(ctypes.CDLL, beta=0.0)
    print(host_calls.value, flush=True)
    multiply(ctypes.CDLL)
print(host_calls.value)
