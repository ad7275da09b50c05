"""The mechanics of self-checks, with portable kernels in place of NVIDIA's instructions."""

import dataclasses
import functools
import os
import subprocess

import pytest

from clblas.core.elements import BFLOAT16, FLOAT16
from clblas.dispatch import self_check
from clblas.dispatch.self_check import SelfCheck
from clblas.families.common.local_memory import require_local_memory
from clblas.families.gemm.checks import product_check
from clblas.families.nn.attention_check import attention_check
from clblas.families.registry import FAMILIES
from clblas.runtime.programs import RefusedKernelError


@pytest.fixture
def children(tmp_path, monkeypatch):
    """Nothing has been checked yet. The value lists the processes that checks start."""
    started, run = [], subprocess.run
    monkeypatch.setattr(self_check.platformdirs, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(self_check, "_failures", {})
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: started.append(a) or run(*a, **k))
    return started


def direct_product(device):
    family = FAMILIES["gemm_direct"][1]
    return product_check("a product", family, BFLOAT16, family.defaults(device, BFLOAT16))


def off_by_one(exercise, plan):
    expectation = exercise(plan)
    expectation.values[-1, -1] += 1
    return expectation


def dies(plan):
    os._exit(3)


def test_a_pass_is_remembered_for_later_processes(children, device):
    assert direct_product(device).failure(device) is None
    self_check._failures.clear()
    assert direct_product(device).failure(device) is None
    assert len(children) == 1


def test_one_wrong_entry_fails_a_check_and_is_told_once(children, device, caplog, tmp_path):
    check = SelfCheck("a product", functools.partial(off_by_one, direct_product(device).exercise))
    assert "the result was wrong" in check.failure(device)
    assert "the result was wrong" in check.failure(device)
    assert (len(children), len(caplog.messages), list(tmp_path.iterdir())) == (1, 1, [])


def repeated(exercise, times, plan):
    for _ in range(times):
        exercise(plan)


@pytest.mark.parametrize("wins", [pytest.param(True, marks=pytest.mark.slow), False])
def test_a_race_decides_and_is_remembered(wins, children, device, caplog):
    exercise = direct_product(device).exercise
    quick, slow = (functools.partial(repeated, exercise, times) for times in (1, 30))
    check = SelfCheck("a race", exercise, (quick, slow) if wins else (slow, quick))
    for _ in range(2):
        assert check.failure(device) == (None if wins else self_check._LOST)
        self_check._failures.clear()
    assert (len(children), caplog.messages) == (1, [])


def test_a_crash_stays_in_the_checks_process(children, device):
    assert "status 3" in SelfCheck("a crash", dies).failure(device)


def test_the_check_of_attention_passes_on_the_portable_kernel(children, device):
    check = attention_check("attention", FAMILIES["attention_tiled"][1], FLOAT16)
    assert check.failure(device) is None


def test_only_local_memory_beyond_the_promise_is_checked(children, device):
    modest = dataclasses.replace(device, local_bytes=2**12)
    require_local_memory(modest, 2**12)
    assert not children
    require_local_memory(modest, 2**14)
    assert len(children) == 1


def test_a_size_of_local_memory_that_fails_its_check_is_refused(children, device):
    with pytest.raises(RefusedKernelError, match="KiB of local memory, which is off"):
        require_local_memory(device, 8 * device.local_bytes)
