"""Calls that are gathered once, and run many times."""

import gc

import numpy as np
import pyopencl as cl
import pytest
from pyopencl.array import to_device, zeros

import clblas
from clblas.core.elements import FLOAT32
from tests.support import random_array, to_host


def model(x, w):
    for _ in range(3):
        x = clblas.matmul(x, w, activation="tanh")
        clblas.sscal(clblas.sasum(w[0]), x)
    return clblas.strmm(0.5, w, x.T, overwrite_b=1)


@pytest.mark.parametrize("in_order", [True, False])
def test_each_run_gives_the_bits_of_the_calls(in_order, queue, rng):
    out_of_order = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    if not (in_order or queue.device.queue_properties & out_of_order):
        pytest.skip("the device has no out-of-order queues")
    context = cl.Context([queue.device])
    own = cl.CommandQueue(context, properties=0 if in_order else out_of_order)
    x, w = zeros(own, (200, 200), "f"), to_device(own, random_array(rng, (200, 200), FLOAT32) / 9)
    with clblas.trace() as while_recording, clblas.record() as step:
        y = model(x, w)
    assert while_recording == []
    for _ in range(3):
        x.set(random_array(rng, (200, 200), FLOAT32))
        with clblas.trace() as recorded:
            step.run()
        with clblas.trace() as called:
            expected = model(x, w).get()
        np.testing.assert_array_equal(y.get(), expected)
        assert recorded == called


def test_nothing_runs_until_asked_and_state_carries_over(queue):
    x, y = to_device(queue, np.ones(4, "f")), zeros(queue, 4, "f")
    with clblas.record() as step:
        clblas.saxpy(x, y, a=2.0)
        clblas.saxpy(x, y, a=3.0)
        view = y[1:]
    assert not y.get().any()
    for _ in range(4):
        step.run()
    assert y.get().tolist() == [20] * 4
    assert view.get().tolist() == [20] * 3


def test_it_owns_its_memory(queue):
    x = to_device(queue, np.ones(5000, "f"))
    with clblas.record() as step:
        y, buffers = clblas.elementwise.neg(clblas.elementwise.neg(x)), set()
        for _ in range(20):
            y = clblas.shad(2, y, x)
            buffers.add(y.storage.root)
    assert len(buffers) == 2
    del x
    clblas.clear_cache()
    gc.collect()
    others = [clblas.elementwise.neg(to_device(queue, np.ones(5000, "f"))) for _ in range(4)]
    step.run()
    assert y.get().tolist() == [2**20] * 5000
    assert all((other.get() == -1).all() for other in others)


@pytest.mark.parametrize("where", ["call", "run", "operand"])
def test_it_waits_for_events_and_leaves_its_own(where, queue):
    x, y = to_device(queue, np.ones(4, "f")), zeros(queue, 4, "f")
    gate = cl.UserEvent(queue.context)
    with clblas.record() as step:
        clblas.saxpy(x, y, wait_for=[gate] if where == "call" else None)
        total = clblas.sasum(y)
    try:
        if where == "operand":
            x.add_event(gate)
        step.run(wait_for=[gate] if where == "run" else None)
        for array in y, total:
            assert array.events[-1].command_execution_status > cl.command_execution_status.COMPLETE
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert to_host(total) == 4


@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x, y: clblas.saxpy(np.ones(4, "f"), y), "saxpy: x is on the host"),
        (lambda x, y: clblas.sasum([1], queue=x.queue), "x is on the host"),
        (lambda x, y: y.get(), "have not run yet"),
        (lambda x, y: y[1:].get(), "have not run yet"),
        (lambda x, y: x.fill(1), "pyopencl has worked on an array"),
        (lambda x, y: clblas.sscal(zeros(x.queue, (), "F"), y), "a would have to be fetched"),
        (lambda x, y: clblas.sasum(y, queue=cl.CommandQueue(x.context)), "one queue"),
        (lambda x, y: clblas.record().__enter__(), "do not nest"),
    ],
)
def test_what_cannot_be_recorded(misuse, message, queue):
    context = cl.Context([queue.device])
    x = to_device(cl.CommandQueue(context), np.ones(4, "f"))
    with pytest.raises(clblas.Error, match=message), clblas.record() as step:
        misuse(x, clblas.elementwise.neg(x))
    with pytest.raises(clblas.Error, match="without an error"):
        step.run()
    assert clblas.sasum(x).get() == x.get().sum() == 4


def test_numbers_from_the_host_are_recorded(rng):
    q, k, v = (clblas.asarray(random_array(rng, (1, 1, 4, 8), FLOAT32)) for _ in range(3))

    def calls():
        attended = clblas.nn.attention(q, k, v, lengths=3)
        rounded = clblas.quantization.fake_quantize(attended, "uint8", scale=0.1, zero_point=9)
        return clblas.arrays.put(clblas.arrays.take(rounded, 2, axis=2), 1, 0.5)

    with clblas.record() as step:
        recorded = calls()
    for _ in range(2):
        q *= 2
        step.run()
        np.testing.assert_array_equal(recorded.get(), calls().get())


def test_recordings_with_no_launches(queue):
    x = to_device(queue, np.ones(4, "f"))
    with clblas.record() as empty:
        pass
    with clblas.record() as idle:
        clblas.sscal(1, x)
    empty.run()
    idle.run()
    assert x.get().tolist() == [1] * 4


def test_a_dropped_recording_leaves_its_kernels_to_the_next(monkeypatch):
    def adding(amount):
        x = clblas.zeros(5, np.float32)
        with clblas.record() as step:
            x += amount
        return step, x

    kept, x = adding(1)
    adding(2)[0].run()
    monkeypatch.delattr(cl, "Kernel")
    reusing, y = adding(3)
    kept.run()
    reusing.run()
    assert (x.tolist(), y.tolist()) == ([1] * 5, [3] * 5)
