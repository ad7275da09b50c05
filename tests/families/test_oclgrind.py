"""Every portable family under Oclgrind, which finds races and accesses out of bounds."""

import re
import shutil
import subprocess
import sys

import pytest

from clblas.families.registry import FAMILIES

# Small, since Oclgrind interprets, but with whole tiles as well as edges.
CASES = {
    "gemm": [("gemm", (72, 68, 20), "tn"), ("trmm", (35, 9), "lower"), ("gemm", (5, 6, 515), "nt")],
    "conv": [("conv2d", (2, 8, 5, 6, 3), "")],
    "copy_matrix": [("omatcopy", (40, 36), "t"), ("omatcopy", (9, 7), "n")],
    "vector_map": [("axpy", (2051,), "")],
    "vector_reduce": [("iamax", (9001,), ""), ("nrm2", (70,), "")],
    "matvec": [
        ("symv", (68,), "lower"),
        ("gbmv", (50, 3), "n"),
        ("tpmv", (33,), "upper t"),
        ("gemv", (37, 21), "n"),
        ("gemv", (40, 21), "n"),
    ],
    "rank_update": [("ger", (36, 9), ""), ("spr2", (19,), "lower")],
    "solve_vector": [("trsv", (70,), "upper"), ("tbsv", (300, 3), "lower t")],
    "solve_matrix": [("trsm", (70, 9), "upper"), ("trsm", (5, 11), "lower right")],
    "elementwise": [("relu", (2051,), "")],
    "along_axis": [("sum_along", (3, 700), "n"), ("softmax", (37, 9), "t")],
    "unfold": [("im2col", (2, 2, 5, 3), "")],
    "attention": [("attention", (1, 9, 70, 8), "causal"), ("attention", (1, 1, 520, 4), "")],
}

SCRIPT = """
import dataclasses, sys
import clblas
from clblas.core.elements import FLOAT32
from clblas.runtime.workspaces import workspace_of
from clblas.workloads import operands, trial
from clblas.workloads.case import Case

family, is_cpu, cases = sys.argv[1], sys.argv[2] == "True", eval(sys.argv[3])
queue = clblas.default_queue()
workspace = workspace_of(queue)
assert "Oclgrind" in workspace.device.name
nobody = workspace.device.identity._make(["nobody"] * 4)
workspace.device = dataclasses.replace(
    workspace.device, is_cpu=is_cpu, has_float64=False, compute_units=2, identity=nobody
)
# Without canaries or rounded sizes, the first byte past an operand is out of bounds.
workspace.stop_reusing_results()
operands._MARGIN = 0
served = set()
for routine, size, variant in cases:
    with clblas.override_parameters(family), clblas.trace() as launches:
        assert trial.Trial(Case(routine, FLOAT32, size, variant, True), queue).fault() is None
    served |= {launch.family for launch in launches}
assert family in served
"""


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="Oclgrind is not installed")
@pytest.mark.parametrize("is_cpu", [False, True], ids=["as a GPU", "as a CPU"])
@pytest.mark.parametrize("name", [name for name, (_, f) in FAMILIES.items() if f.portable])
def test_no_race_and_no_access_out_of_bounds(name, is_cpu, monkeypatch):
    monkeypatch.setenv("CLBLAS_DEVICE", "Oclgrind")
    monkeypatch.setenv("PYOPENCL_NO_CACHE", "1")
    limits = "--local-mem-size", "32768", "--max-wgsize", "256"
    arguments = name, str(is_cpu), repr(CASES[FAMILIES[name][0].name])
    command = ["oclgrind", "--data-races", *limits, sys.executable, "-c", SCRIPT, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    findings = re.sub(r"\d+ warnings? generated\.\n", "", done.stderr)
    assert not findings, findings[:700] + findings[700:][-500:]
    assert done.returncode == 0
