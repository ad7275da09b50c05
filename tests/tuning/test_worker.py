import math

import pytest

from clblas.core.elements import FLOAT32
from clblas.tuning.worker import seconds_per_brief_call
from clblas.workloads.case import Case
from clblas.workloads.trial import Trial


def test_brief_calls_are_timed_behind_a_gate_that_always_opens(queue):
    trial = Trial(Case("gemm", FLOAT32, (8, 8, 8), "nn"), queue)
    assert 0 < seconds_per_brief_call(trial) < math.inf

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trial, "run", lambda: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            seconds_per_brief_call(trial)
    assert trial.fault() is None
