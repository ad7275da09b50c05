"""`clblas.auto` and the C library on matrices that the device cannot hold."""

import sys

import numpy as np
from scipy.linalg import blas

import clblas
from clblas.interop.auto_routine import AutoRoutine
from clblas.interop.forms import SCIPY_FORMS
from clblas.interop.sides import Offload

C_CALLER = """
import ctypes, dataclasses, sys
import numpy as np, clblas
from clblas.runtime.plan import Plan
from clblas.runtime.workspaces import workspace_of

workspace = workspace_of(clblas.default_queue())
workspace.device = dataclasses.replace(workspace.device, max_buffer_bytes=2**15)
a, b, c = np.random.default_rng(0).integers(-9, 9, (3, 150, 160)).astype("f")
expected = c.copy()
expected[:, :140] = 2 * a[:, :130] @ b[:140, :130].T + 3 * c[:, :140]
at, number = lambda array: ctypes.c_void_p(array.ctypes.data), ctypes.c_float
# The library calls from a thread of its own, which a trace of this one would not see.
launches, submit = [], Plan.submit
Plan.submit = lambda *arguments: launches.append(None) or submit(*arguments)
ctypes.CDLL(sys.argv[1]).cblas_sgemm(
    101, 111, 112, 150, 140, 130, number(2), at(a), 160, at(b), 160, number(3), at(c), 160
)
assert (c == expected).all()
print(len(launches))
"""


def test_auto_multiplies_in_tiles(pretend, rng):
    pretend(max_buffer_bytes=2**15)
    (form,) = (each for each in SCIPY_FORMS if each.name == "sgemm")
    a, b = rng.integers(-9, 9, (2, 150, 150)).astype("f")
    with clblas.trace() as launches:
        np.testing.assert_array_equal(
            AutoRoutine(form, blas.sgemm, Offload.ALWAYS)(1.0, a, b), a @ b
        )
    assert len(launches) > 4
    assert "host" not in {launch.family for launch in launches}


def test_the_c_library_multiplies_in_tiles(c_library):
    command = sys.executable, "-c", C_CALLER, c_library.path
    done = c_library.run(*command, preload=False, CLBLAS_OFFLOAD="always")
    assert done.stderr == ""
    assert int(done.stdout) > 4
