"""A repeated call sets only what has changed in its kernels, and must miss no change."""

import gc
import weakref

import numpy as np
import pyopencl as cl
import pytest

import clblas
from clblas.runtime.workspaces import forget_plans, workspace_of

OFTEN = 3


@pytest.fixture(params=[cl.command_queue_properties.PROFILING_ENABLE, 0], ids=["events", "none"])
def own(request, queue):
    return cl.CommandQueue(queue.context, properties=request.param)


def matrices(own, rng, count=3, side=40):
    hosts = rng.integers(-3, 4, (count, side, side)).astype("f")
    return hosts, [clblas.asarray(host, queue=own) for host in hosts]


def test_other_arrays_of_the_same_layouts(own, rng):
    (a, b, c), (da, db, dc) = matrices(own, rng)
    for _ in range(OFTEN):
        da @ db, dc @ db
    assert np.array_equal(((dc @ da) @ db).get(), c @ a @ b)


def test_two_queues_each_keep_their_own(own, rng):
    sides = [matrices(queue, rng) for queue in (own, cl.CommandQueue(own.context))]
    for _, (da, db, _) in sides * OFTEN:
        da @ db
    for (a, b, _), (da, db, _) in sides:
        assert np.array_equal((da @ db).get(), a @ b)


def test_a_call_with_scratch_memory_and_several_launches(own, rng):
    a, b = rng.integers(-3, 4, (2, 8, 200_000)).astype("f")
    da, db = (clblas.asarray(each, queue=own) for each in (a, b))
    transposed = db.T
    for _ in range(OFTEN):
        da @ transposed
    workspace_of(own).scratch.free_idle()
    assert np.array_equal((db @ da.T).get(), b @ a.T)
    assert np.array_equal((da @ transposed).get(), a @ b.T)


@pytest.mark.parametrize(
    ("alpha", "beta", "trans_a"), [(2.0, 0.0, 0), (3.0, 0.0, 0), (2.0, 1.0, 0), (2.0, 0.0, 1)]
)
def test_other_numbers_and_flags(own, rng, alpha, beta, trans_a):
    (a, b, c), (da, db, dc) = matrices(own, rng)
    for _ in range(OFTEN):
        clblas.sgemm(2.0, da, db, 0.0, dc, 0, 0, 1)
    dc.set(c)
    assert clblas.sgemm(alpha, da, db, beta, dc, trans_a, 0, 1) is dc
    assert np.array_equal(dc.get(), alpha * (a.T if trans_a else a) @ b + beta * c)
    clblas.sgemm(2.0, da, db, 0.0, dc, 0, 0, 1)
    assert np.array_equal(dc.get(), 2 * a @ b)


def test_the_sign_of_a_zero(own):
    x = clblas.asarray(np.ones(8, "f"), queue=own)
    for _ in range(OFTEN):
        x * 0.0
    assert np.signbit((x * -0.0).get()).all()


def test_an_output_that_is_now_an_input(own, rng):
    (a, b, _), (da, db, dc) = matrices(own, rng)
    for _ in range(OFTEN):
        clblas.sgemm(1.0, da, db, 0.0, dc, 0, 0, 1)
    clblas.sgemm(1.0, da, db, 0.0, da, 0, 0, 1)
    assert np.array_equal(da.get(), a @ b)


def test_it_is_traced_overridden_and_recorded_like_any_call(own, rng):
    (a, b, c), (da, db, _) = matrices(own, rng)
    for _ in range(OFTEN):
        da @ db
    with clblas.trace() as launches:
        da @ db
    assert launches
    with pytest.raises(clblas.Error, match="forced"), clblas.override_parameters("gemm_hopper", {}):
        da @ db
    with clblas.record() as step:
        product = da @ db
    da.set(c)
    step.run()
    assert np.array_equal(product.get(), c @ b)
    assert not np.array_equal(a, c)


def test_it_waits_for_an_array_that_another_queue_writes(own, rng):
    (a, b, _), (da, db, dc) = matrices(own, rng)
    other, gate = cl.CommandQueue(own.context), cl.UserEvent(own.context)
    for _ in range(OFTEN):
        clblas.sgemm(1.0, da, db, 0.0, dc, 0, 0, 1)
    try:
        clblas.elementwise.multiply(da, 2, out=da, queue=other, wait_for=[gate])
        clblas.sgemm(1.0, da, db, 0.0, dc, 0, 0, 1)
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    other.flush()
    assert np.array_equal(dc.get(), 2 * a @ b)


def test_forgotten_plans_do_not_wait_for_the_garbage_collector(own, rng):
    for side in range(40, 46):
        _, (da, db, _) = matrices(own, rng, side=side)
        clblas.sgemm(1.0, da, db)
    kept = workspace_of(own).plans.values()
    plans = [weakref.ref(each.prepared.plan) for each in kept if hasattr(each, "prepared")]
    gc.disable()
    try:
        forget_plans()
        assert {plan() for plan in plans} == {None}
    finally:
        gc.enable()
