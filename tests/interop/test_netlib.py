"""Netlib's own test programs, from Debian's libblas-test, with the C library preloaded.

On the device it is the only BLAS, since another would take bad arguments and complex dot products.
With `CLBLAS_TEST_NETLIB=all`, all 24 run on the device, and not only a share.
"""

import os
import re
import sysconfig
from pathlib import Path

import pytest

FOLDER = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "", "blas")
PROGRAMS = [
    (interface, prefix, level)
    for interface in ("fortran", "c")
    for prefix in "sdcz"
    for level in "123"
]
# The complex level 2 by rows is the one that takes transposes and conjugates on the way.
SHARE = [("fortran", "d", "1"), ("c", "z", "2"), ("fortran", "d", "3")]
ON_DEVICE = PROGRAMS if os.environ.get("CLBLAS_TEST_NETLIB") == "all" else SHARE

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (FOLDER / "xblat1d").exists(), reason="libblas-test is not installed"),
]


def report_of(c_library, program, folder, **variables):
    """What the program says, and what the library does."""
    interface, prefix, level = program
    name, given = f"x{prefix}cblat{level}", f"{prefix}in{level}"
    if interface == "fortran":
        name, given = f"xblat{level}{prefix}", f"{prefix}blat{level}.in"
    text = (FOLDER / given).read_text() if level != "1" else ""
    done = c_library.run(
        FOLDER / name, folder=folder, given=text, LD_LIBRARY_PATH=f"{folder}:{FOLDER}", **variables
    )
    return done.stdout + "".join(path.read_text() for path in folder.glob("*.out")), done.stderr


@pytest.mark.parametrize(
    ("offload", "program"),
    [*(("never", each) for each in PROGRAMS), *(("always", each) for each in ON_DEVICE)],
    ids=lambda value: value if isinstance(value, str) else "-".join(value),
)
def test_netlibs_program_passes_as_it_does_with_netlibs_blas(c_library, offload, program, tmp_path):
    expected, _ = report_of(c_library, program, tmp_path, preload=False)
    if offload == "always":
        (tmp_path / "libblas.so.3").symlink_to(c_library.path)
    report, trace = report_of(
        c_library, program, tmp_path, CLBLAS_OFFLOAD=offload, CLBLAS_TRACE="1"
    )
    assert report == expected
    assert report.count("PASS") >= 10
    assert not re.search(r"FAIL|SUSPECT|\*\*\*", report)
    sides = set(re.findall(r"runs on the (\w+)", trace))
    assert sides == {"device" if offload == "always" else "host"}
