import math

import pytest

from clblas.core.elements import FLOAT32
from clblas.runtime.selection import all_devices
from clblas.tuning.jobs import Job, candidate
from clblas.tuning.worker import Bench, seconds_per_brief_call
from clblas.workloads.case import Case
from clblas.workloads.trial import Trial
from tests.tuning import faulty


def test_a_candidate_is_checked_on_the_kernel_that_is_timed(device):
    bench, case = Bench(), Case("axpy", FLOAT32, (80_000,))
    bench.open(all_devices().index(device))

    def verify(fault):
        job = Job(candidate("vector_map", faulty.FaultyMap(), {"fault": fault}), case)
        return bench.verify(job)

    assert verify(faulty.NONE) is None
    failure = verify(faulty.WRONG_WHEN_FITTED)
    assert failure.is_wrong_result
    assert "saxpy 80000" in failure.cause


def test_brief_calls_are_timed_behind_a_gate_that_always_opens(queue):
    trial = Trial(Case("gemm", FLOAT32, (8, 8, 8), "nn"), queue)
    assert 0 < seconds_per_brief_call(trial) < math.inf

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trial, "run", lambda: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            seconds_per_brief_call(trial)
    assert trial.fault() is None
