"""libclblast.so.1, as a program that holds its own buffers meets it."""

import ctypes
import os
import re
import sysconfig
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

from clblas.interop.cblas import build
from clblas.interop.cblas.clblast_table import FUNCTIONS
from tests.interop.clblast_calls import call, random_arguments
from tests.interop.conftest import PROGRAMS
from tests.support import assert_close

BY_ROWS, PLAIN = 101, 111


@pytest.fixture(scope="module")
def path(c_library):
    return build.build(build.clblast_sources(), c_library.folder / "clblast", build.CLBLAST)


@pytest.fixture(scope="module")
def ours(path):
    return ctypes.CDLL(path)


def product(prefix, rng, **changes):
    function = FUNCTIONS[f"CLBlast{prefix}gemm"]
    flags = {"layout": BY_ROWS, "trans_a": PLAIN, "trans_b": PLAIN}
    return function, random_arguments(function, rng) | flags | changes


@pytest.mark.parametrize("prefix", "SZH")
@pytest.mark.parametrize("is_in_order", [True, False])
def test_a_product_writes_its_part_of_a_buffer(ours, prefix, is_in_order, queue, rng):
    if not is_in_order:
        queue = cl.CommandQueue(
            queue.context, None, cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        )
    function, given = product(prefix, rng)
    status, after = call(ours, function, given, queue)
    wide = {name: given[name].astype(complex if prefix == "Z" else float) for name in "abc"}

    def matrix(name, rows, columns):
        lines = wide[name][given[f"{name}_offset"] :][: given[rows] * given[f"{name}_step"]]
        return lines.reshape(given[rows], -1)[:, : given[columns]]

    c = matrix("c", "m", "n")
    c[...] = given["alpha"] * matrix("a", "m", "k") @ matrix("b", "k", "n") + given["beta"] * c
    assert status == 0
    for name in "abc":
        assert_close(after[name], wide[name], function.form.element, given["k"])


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"m": 0}, -1017),
        ({"a_step": 2}, -1016),
        ({"b_offset": 1499}, -1010),
        ({"c_offset": 2**64 - 1}, -1009),
        ({"c": None}, -1020),
        ({"layout": 7}, -30),
    ],
)
def test_a_bad_argument_has_its_code_and_writes_nothing(ours, changes, code, queue, rng):
    function, given = product("S", rng, **changes)
    status, after = call(ours, function, given, queue)
    assert status == code
    np.testing.assert_equal(after, {name: given[name] for name in after})


def test_what_only_clblast_has_is_not_implemented(ours):
    assert ours.CLBlastOverrideParameters(None, b"Xgemm", 32, 0, None, None) == -1024
    size = ctypes.c_size_t(9)
    assert ours.CLBlastSGemmTempBufferSize(*[1] * 12, None, ctypes.byref(size)) == size.value == 0


def test_a_c_program_does_not_wait_for_its_queue(c_library, path):
    # It takes the ICD loader that pyopencl has, which finds the same drivers.
    options = path, f"-Wl,-rpath,{path.parent}"
    program = c_library.compile(PROGRAMS / "clblast_user.c", *options)
    loader = re.search(r"/.*libOpenCL.*", Path("/proc/self/maps").read_text())[0]
    done = c_library.run(program, loader, preload=False)
    assert (done.stdout, done.stderr) == ("12 24 36\n", "")


@pytest.fixture(scope="module")
def theirs():
    # By its name alone, the loader would give ours.
    path = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "", build.CLBLAST)
    if not path.exists():
        pytest.skip("CLBlast is not installed")
    return ctypes.CDLL(path)


@pytest.mark.parametrize("name", ["Samax", "Samin", "Smax", "Smin", "Cmin"])
def test_an_index_counts_entries_from_0(ours, name, queue, rng):
    given = random_arguments(function := FUNCTIONS[f"CLBlasti{name}"], rng)
    x = given["x"][given["x_offset"] :: given["x_step"]][: given["n"]]
    sizes = x if name in ("Smax", "Smin") else abs(x.real) + abs(x.imag)
    expected = given["result"].view(np.uint32).copy()
    expected[given["result_offset"]] = sizes.argmax() if "max" in name else sizes.argmin()
    np.testing.assert_equal(call(ours, function, given, queue)[1]["result"].view("u4"), expected)


def test_folding_adds_the_adjoint_of_unfolding(ours, queue, rng):
    for _ in range(4):
        given = random_arguments(unfold := FUNCTIONS["CLBlastSim2col"], rng)
        unfolded = call(ours, unfold, given | {"b": 0 * given["b"]}, queue)[1]["b"]
        added = call(ours, FUNCTIONS["CLBlastScol2im"], given, queue)[1]["a"] - given["a"]
        assert unfolded.any()
        assert added @ given["a"] == pytest.approx(unfolded @ given["b"], abs=1e-4)


# CLBlast 1.5 has faults in the functions that are tested above. It takes seconds to build each
# function, so the usual share has one of each kind.
COMPARED = [n for n in FUNCTIONS if n[7] in "SC" and not n.endswith("col2im")]
SHARE = "Cdotc Scnrm2 Scsum Chad Cgbmv Chpmv Comatcopy CgemmBatched SgemmStridedBatched Sconvgemm"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    COMPARED
    if os.environ.get("CLBLAS_TEST_CLBLAST") == "all"
    else [f"CLBlast{n}" for n in SHARE.split()],
)
def test_the_results_are_clblasts(ours, theirs, name, queue, rng):
    function = FUNCTIONS[name]
    for _ in range(4):
        given = random_arguments(function, rng)
        status, expected = call(theirs, function, given, queue)
        if status == -1024:
            pytest.skip("CLBlast does not have it")
        own_status, got = call(ours, function, given, queue)
        assert own_status == status == 0
        for operand in got:
            assert_close(got[operand], expected[operand], function.form.element, 1000)
