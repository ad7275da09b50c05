"""On macOS pyopencl is built for OpenCL 1.2, and lacks every later name."""

import subprocess
import sys

# These are the names in pyopencl's Linux wheel that its macOS wheel does not have.
WITHOUT_LATER_NAMES = """
import re
from pyopencl import _cl, tools
import pyopencl as cl, pyopencl.array

ABSENT = re.compile(r'''(?ix)
    .*svm.* | .*_(nv|amd|khr|ext) | .*pipe.* | .*sub_group.* | .*on_device.* | .*atomic.*
    | .*(with|numeric|il|name)_?version | .*host_timer.* | .*global_variable.* | .*_with_il
    | .*topology.* | .*device_enqueue.* | queue_on_host_properties | properties_array
    | kernel_read_and_write | non_uniform_work_group_support | opencl_c_(all_versions|features)
    | .*_(functions|space)_support | set_(default_device_command_queue|specialization_constant)
''')
for owner in cl, tools, _cl, *(each for each in vars(_cl).values() if isinstance(each, type)):
    for name in list(vars(owner)):
        if ABSENT.fullmatch(name):
            delattr(owner, name)
# Kernels have had a query of this name since 1.1, but devices only since 3.0.
del cl.Device.preferred_work_group_size_multiple, cl.device_info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE
# No driver there has NVIDIA's extension, whose queries are among the absent names.
extensions = cl.Device.extensions.fget
cl.Device.extensions = property(lambda d: extensions(d).replace("cl_nv_device_attribute_query", ""))
cl.get_cl_header_version = _cl.get_cl_header_version = lambda: (1, 2)
assert not hasattr(cl, "SVMPointer") and not hasattr(cl.Device, "svm_capabilities")
"""

ROUTINES = """
import numpy as np
import clblas
from clblas.cli.main import main

main(["devices"], standalone_mode=False)
host = np.tril(np.arange(36, dtype=np.float32).reshape(6, 6) % 3) + 4 * np.eye(6, dtype=np.float32)
for a in host, pyopencl.array.to_device(clblas.default_queue(), host):
    # The second turn takes the kept plans.
    for _ in range(2):
        for result, expected in [
            (clblas.sgemm(1, a, a), host @ host),
            (clblas.sgemv(1, a, a[1]), host @ host[1]),
            (clblas.strsm(1, a, a, lower=1), np.eye(6)),
            (clblas.sdot(a[3], a[4]), host[3] @ host[4]),
            (clblas.elementwise.sqrt(a), np.sqrt(host)),
            (clblas.reductions.sum(a, axis=0), host.sum(0)),
        ]:
            result = result.get() if hasattr(result, "get") else result
            np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-5)
clblas.clear_cache()
"""


def test_devices_and_routines():
    command = [sys.executable, "-c", WITHOUT_LATER_NAMES + ROUTINES]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "(default)" in done.stdout
