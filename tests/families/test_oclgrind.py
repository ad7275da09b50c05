"""Every portable family under Oclgrind, which finds races and accesses out of bounds."""

import re
import shutil
import subprocess
import sys

import pytest

from clblas.families.registry import FAMILIES
from clblas.workloads.recipes import RECIPES

SCRIPT = """
import dataclasses, sys
import clblas
from clblas.core.elements import FLOAT32, FLOAT64
from clblas.runtime.workspaces import workspace_of
from clblas.workloads import operands, trial
from clblas.workloads.case import Case

family, is_cpu, cases = sys.argv[1], sys.argv[2] == "True", eval(sys.argv[3])
element = FLOAT64 if family == "gemm_ozaki" else FLOAT32
queue = clblas.default_queue()
workspace = workspace_of(queue)
assert "Oclgrind" in workspace.device.name
nobody = workspace.device.identity._make(["nobody"] * 4)
workspace.device = dataclasses.replace(
    workspace.device, is_cpu=is_cpu, has_float64=element.is_double, compute_units=2, identity=nobody
)
# Without canaries or rounded sizes, the first byte past an operand is out of bounds.
workspace.results.close()
operands._MARGIN = 0
served = set()
for routine, size, variant in cases:
    with clblas.override_parameters(family), clblas.trace() as launches:
        assert trial.Trial(Case(routine, element, size, variant, True), queue).fault() is None
    served |= {launch.family for launch in launches}
assert family in served
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("oclgrind"), reason="Oclgrind is not installed")
@pytest.mark.parametrize("is_cpu", [False, True], ids=["as a GPU", "as a CPU"])
@pytest.mark.parametrize(
    "name", [name for name, (_, f) in FAMILIES.items() if f.portable and not f.delegates]
)
def test_no_race_and_no_access_out_of_bounds(name, is_cpu, monkeypatch):
    if name == "matvec_serial" and not is_cpu:
        pytest.skip("it needs a CPU's unaligned vectors")
    monkeypatch.setenv("CLBLAS_DEVICE", "Oclgrind")
    monkeypatch.setenv("PYOPENCL_NO_CACHE", "1")
    limits = "--local-mem-size", "32768", "--max-wgsize", "256"
    cases = [
        (routine, *case)
        for routine, recipe in RECIPES.items()
        if recipe.operation == FAMILIES[name][0].name
        for case in recipe.simulated
    ]
    arguments = name, str(is_cpu), repr(cases)
    command = ["oclgrind", "--data-races", *limits, sys.executable, "-c", SCRIPT, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    findings = re.sub(r"\d+ warnings? generated\.\n", "", done.stderr)
    assert not findings, findings[:700] + findings[700:][-500:]
    assert done.returncode == 0
