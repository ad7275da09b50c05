"""Netlib's test programs for LAPACK, from Debian's liblapack-test, on the device.

They need the rest of LAPACK too, and the library would leave bad arguments and queries to that. So
this build of it looks for no other, and leaves the BLAS, which they only check with, to the host.
With `CLBLAS_TEST_NETLIB=all`, all four types run, and not only a share.
"""

import os
import re
import sysconfig
from pathlib import Path

import pytest

from clblas.interop.cblas import build
from clblas.interop.sides import usable_device

FOLDER = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "", "lapack")
# A bar ends a line, and each list has its length first. After the sizes come those of blocks, a
# threshold for residuals, and which of routines, drivers and error exits to test.
LINEAR = "Linear|4|0 1 5 70|4|0 1 5 {n}|2|1 3|1|8|1|1|90|30.0|T|T|T|"
EIGEN = "SEP:|4|0 1 5 70|1|8|2|1|50.0|F|T|T|1|SEP 20|" + " ".join(map(str, {*range(1, 22)} - {9}))
SINGULAR = "SVD:|6|0 1 3 10 70 66|3 2 3 4 66 80|1|8|2|1|2|50.0|F|T|T|1|SVD 16"
# Each has its input, and the ends of the names of the routines that it must reach.
PROGRAMS = {
    "general": (
        "xlintst",
        LINEAR.format(n=70) + "{P}GE 11|{P}PO 9|{P}QR 8|{P}LS 6",
        "getrf getri getrs gesv laswp potrf potri potrs posv geqrf gqr mqr gels gelsd",
    ),
    # Past a side of 64, the program gives one of Netlib's own routines too little work space.
    "triangular": ("xlintst", LINEAR.format(n=60) + "{P}TR 18", "trtri trtrs"),
    "eigen": ("xeigtst", EIGEN, "evd evr"),
    "singular": ("xeigtst", SINGULAR, "gesdd"),
}
ALL = [(name, prefix) for name in PROGRAMS for prefix in "sdcz"]
SHARE = [("general", "d"), ("triangular", "s"), ("eigen", "z"), ("singular", "d")]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (FOLDER / "xlintstd").exists(), reason="liblapack-test is not installed"
    ),
]


@pytest.fixture(scope="module")
def lapack_alone(c_library):
    sources = build.sources_for(usable_device())
    exports = sources.pop("standard_names.c")
    start, end = (exports.index(text) for text in ("EXPORT void cblas_", "EXPORT void spotrf_"))
    sources = {name: text for name, text in sources.items() if not name.endswith("_names.c")}
    sources["lapack.c"] = exports[:start] + exports[end:]
    sources["dispatch.c"] = sources["dispatch.c"].replace("host_function(symbol)", "NULL")
    sources["errors.c"] = sources["errors.c"].replace("host_function(symbol)", "NULL")
    return build.build(sources, c_library.folder / "lapack")


@pytest.mark.parametrize(
    ("name", "prefix"), ALL if os.environ.get("CLBLAS_TEST_NETLIB") == "all" else SHARE
)
def test_netlibs_program_passes(c_library, lapack_alone, name, prefix):
    program, given, stems = PROGRAMS[name]
    done = c_library.run(
        FOLDER / (program + prefix),
        given=given.format(P=prefix.upper()).replace("|", "\n") + "\n",
        LD_PRELOAD=lapack_alone,
        LD_LIBRARY_PATH=f"{FOLDER}:{FOLDER.with_name('blas')}",
        CLBLAS_TRACE="1",
    )
    assert not re.search(r"failed|\*\*\*", done.stdout), done.stdout
    assert "passed the threshold" in done.stdout
    assert "passed the tests of the error exits" in done.stdout
    called = " ".join(set(re.findall(r"(\w+) runs on the device", done.stderr)))
    assert [stem for stem in stems.split() if f"{stem}_" not in called] == []
