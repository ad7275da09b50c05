"""Events, queues, threads and contexts."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest
from pyopencl import tools
from pyopencl.array import Array, to_device

import clblas
from clblas.core.elements import FLOAT32
from tests.support import assert_close, exact, on_device, random_array, to_host


def test_a_call_waits_for_events_but_does_not_block(queue):
    x, y, z = (on_device(np.ones(8), "f") for _ in range(3))
    clblas.saxpy(x, y).finish()
    gate = cl.UserEvent(queue.context)
    try:
        # More calls than pyopencl's own list of events takes without blocking.
        for _ in range(20):
            clblas.saxpy(x, y, wait_for=[gate])
        clblas.saxpy(y, z, queue=cl.CommandQueue(queue.context))
        assert z.events[-1].command_execution_status != cl.command_execution_status.COMPLETE
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    queue.flush()
    assert to_host(z).tolist() == [23] * 8
    assert len(y.events) == 1


def test_an_out_of_order_queue_needs_no_explicit_waits(queue, rng):
    out_of_order = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    if not queue.device.queue_properties & out_of_order:
        pytest.skip("the device has no out-of-order queues")
    own = cl.CommandQueue(queue.context, properties=out_of_order)
    a = np.eye(700, dtype="f") + random_array(rng, (700, 700), FLOAT32) / 700
    x = random_array(rng, 700, FLOAT32)
    da, dx = on_device(a, queue=own), on_device(x, queue=own)
    products = []
    for _ in range(4):
        clblas.strmv(da, dx, overwrite_x=1)
        clblas.strsv(da, dx, overwrite_x=1)
        products.append(clblas.sgemm(1, da, da))
    clblas.sscal(0, da[0])
    assert_close(dx, x, FLOAT32, 700)
    for product in products:
        assert_close(product, exact(a) @ a, FLOAT32, 700)


@pytest.mark.parametrize("sharing", ["queue", "context", "nothing"])
def test_threads(queue, sharing):
    def work(number):
        context = cl.Context([queue.device]) if sharing == "nothing" else queue.context
        own = queue if sharing == "queue" else cl.CommandQueue(context)
        a = on_device(np.full((200, 200), number), "f", queue=own)
        for scale in range(2, 12):
            assert (to_host(clblas.sgemm(scale / 2, a, a)) == 100 * scale * number**2).all()

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(work, range(1, 4)))


def test_arrays_without_a_queue_take_the_given_one(queue):
    x = on_device([3, 4], "f").to_pyopencl().with_queue(None)
    assert clblas.snrm2(x, queue=queue).get() == clblas.snrm2(x).get() == 5


def test_results_come_from_the_operands_pool(queue):
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
    a = to_device(queue, np.eye(4, dtype="f"), allocator=pool)
    results = [clblas.sgemm(2, a, a) for _ in range(2)]
    assert pool.active_blocks == 3
    np.testing.assert_array_equal(results[1].get(), 2 * np.eye(4))


def test_shared_virtual_memory(queue):
    try:
        if not queue.device.svm_capabilities:
            raise cl.LogicError("none")
    except (cl.Error, AttributeError):
        pytest.skip("the device has no shared virtual memory")
    virtual = tools.SVMAllocator(queue.context, queue=queue)
    # Each kind of memory takes the place of each, which has been freed by then.
    for size, allocator in enumerate([None, virtual, virtual, None, virtual], start=100):
        x = Array(queue, size, "f", allocator=allocator)
        x.set(np.arange(size, dtype="f"))
        for _ in range(2):
            clblas.saxpy(x[:50], x[50:100])
        assert x.get()[99] == 99 + 2 * 49
        assert clblas.sasum(x[:3]).get() == 3
        del x
        queue.finish()
    x = Array(queue, 100, "f", allocator=virtual)
    x.base_data.release()
    with pytest.raises(ValueError, match=r"sasum: .* has been released"):
        clblas.sasum(x)


def test_a_repeated_call_takes_its_new_scalars_and_arrays():
    for alpha, beta in (
        (2.0, 3.0),
        (4.0, 5.0),
        (0.0, 2.0),
        (1.0, 0.0),
        (1 + 1e-12, 1e-60),
        (2, 3),
        (-2.5j, 2.0),
        (3j, 2.0),
    ):
        x, c = on_device([[1 + 1j]], "F"), on_device([[7 if np.float32(beta) else np.nan]], "F")
        clblas.cher2k(alpha, x, on_device([[2]], "F"), beta, c, overwrite_c=1)
        expected = 2 * (alpha * (2 + 2j)).real + 7 * np.float32(beta)
        assert to_host(c)[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize(("dtype", "single"), [("d", np.float32), ("D", np.complex64)])
def test_a_repeated_call_tells_a_scalar_from_its_rounding(dtype, single, device):
    if not device.has_float64:
        pytest.skip("the device has no float64")
    for factor in 0.3, single(0.1), 0.1, single(0.1):
        assert to_host(clblas.scal(factor, on_device([1], dtype)))[0] == complex(factor)


def test_a_repeated_call_notices_new_sharing_and_bad_scalars():
    x, y = on_device(np.arange(5000), "f"), on_device(np.arange(5000), "f")
    clblas.scopy(x, y, incx=-1)
    np.testing.assert_array_equal(to_host(clblas.scopy(x, x, incx=-1)), np.arange(5000)[::-1])
    clblas.sscal(2.0, x)
    with pytest.raises(TypeError, match="must be real"):
        clblas.sscal(2j, x)
    for n in 2.0, 3.0:
        assert clblas.sasum(y, n).get() == sum(range(4999, 4999 - int(n), -1))


def test_a_kept_plan_skips_the_planning(monkeypatch):
    x, y = on_device(np.ones(9), "f"), on_device(np.zeros(9), "f")
    clblas.saxpy(x, y, a=2.0)
    monkeypatch.setattr("clblas.calls.forms.Call", None)
    with clblas.trace() as launches:
        assert to_host(clblas.saxpy(x, y, a=3.0))[0] == 5
    assert [launch.family for launch in launches] == ["vector_map"]


def test_an_optional_argument_may_come_and_go():
    x, y = on_device(np.ones(8), "f"), on_device(np.zeros(8), "f")
    for _ in range(3):
        clblas.saxpy(x, y, a=on_device(2, "f")).finish()
        clblas.saxpy_batched(x, y, 4, 1, [0, 4], [0, 4]).finish()
        clblas.saxpy(x, y, a=-3.0).finish()
    assert not to_host(y).any()


def test_each_repeat_of_a_call_gives_an_array_of_its_own():
    a = on_device(np.arange(6).reshape(2, 3), "f")
    results = [clblas.sgemm(float(alpha), a, a, trans_b=1) for alpha in (2, 3, 4)]
    assert len({id(result.events) for result in results}) == 3
    assert [result.T.get()[0, 0] for result in results] == [10, 15, 20]
