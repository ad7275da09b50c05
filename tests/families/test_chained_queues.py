"""Chained work-groups must all run at once, also while other queues have such launches."""

import numpy as np
import pyopencl as cl
import pytest

import clblas
from clblas import lapack
from clblas.core.elements import FLOAT32
from tests.routines.lapack.matrices import definite


def test_several_queues_do_not_starve_each_other(device, queue, rng):
    if not device.profile.has_ptx_shuffles:
        pytest.skip("the device has no chained families")
    square, tall = definite(rng, (2200, 2200), FLOAT32), rng.random((17_000, 128), np.float32)
    calls = (
        (lapack.ssyevd, square),
        (lapack.spotrf, square),
        (lapack.sgetrf, tall),
        (lapack.sgeqrf, tall),
    )
    wanted = [routine(clblas.asarray(a))[0].get() for routine, a in calls]
    queues = [cl.CommandQueue(queue.context) for _ in range(6)]
    operands = [[clblas.asarray(a, queue=own) for _, a in calls] for own in queues]
    results = [
        (index, routine(own[index])[0])
        for _ in range(3)
        for index, (routine, _) in enumerate(calls)
        for own in operands
    ]
    for index, result in results:
        np.testing.assert_array_equal(result.get(), wanted[index])
