"""Calls that skip their events, as they do on NVIDIA's driver."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

import clblas
from clblas.runtime.workspaces import workspace_of

COMPLETE = cl.command_execution_status.COMPLETE


@pytest.fixture
def own(queue):
    own = cl.CommandQueue(cl.Context([queue.device]))
    workspace_of(own).skips_events = True
    return own


@pytest.fixture
def events_made(monkeypatch):
    made = []
    for name in "enqueue_nd_range_kernel", "enqueue_marker":
        original = getattr(cl, name)

        def counted(*args, original=original, name=name, **kwargs):
            made.append(name)
            return original(*args, **kwargs)

        monkeypatch.setattr(cl, name, counted)
    return made


@pytest.fixture
def gate(own):
    gate = cl.UserEvent(own.context)
    yield gate
    if gate.command_execution_status != COMPLETE:
        gate.set_status(COMPLETE)


def ones(queue):
    return clblas.asarray(np.ones(8, "f"), queue=queue)


def test_a_program_that_never_looks_at_events_makes_none(own, events_made):
    x, y = ones(own), ones(own)
    for _ in range(3):
        x.set(np.full(8, 2, "f"))
        clblas.saxpy(x[::2], y[::2])
        assert float(clblas.dot(y * 2, x)) == 4 * y.get().sum()
    assert y.tolist() == [7, 1] * 4
    assert events_made == []


@pytest.mark.parametrize(
    "fetch",
    [
        lambda y, other: y.get(queue=other),
        lambda y, other: y.with_queue(other).get(),
        lambda y, other: clblas.elementwise.add(y, 0, queue=other).get(),
        lambda y, other: (clblas.asarray(y, queue=other) + 0).get(),
        lambda y, other: pyopencl.array.Array.copy(y, other).get(),
        lambda y, other: (y.finish(), raw_bytes_of(y, other))[1],
        lambda y, other: (y[1:].events[-1].wait(), raw_bytes_of(y, other))[1],
    ],
)
@pytest.mark.parametrize("is_new", [False, True])
def test_another_queue_waits_for_a_call_that_had_no_event(own, gate, fetch, is_new):
    x, y, other = ones(own), ones(own), cl.CommandQueue(own.context)
    fetch(x + y, other)
    cl.enqueue_barrier(own, wait_for=[gate])
    y = x + y if is_new else clblas.saxpy(x, y)
    with ThreadPoolExecutor(1) as threads:
        fetched = threads.submit(fetch, y, other)
        try:
            with pytest.raises(TimeoutError):
                fetched.result(0.05)
        finally:
            gate.set_status(COMPLETE)
        assert fetched.result().tolist() == [2] * 8


def raw_bytes_of(array, queue):
    host = np.empty(array.shape, array.dtype)
    cl.enqueue_copy(queue, host, array.base_data)
    return host


def test_a_list_that_was_handed_out_stays_up_to_date(own, gate):
    x, y = ones(own), ones(own)
    events = y.events
    cl.enqueue_barrier(own, wait_for=[gate])
    clblas.saxpy(x, y)
    assert events[-1].command_execution_status != COMPLETE


def test_a_later_call_that_waits_does_not_hold_up_an_earlier_result(own, gate):
    x, y, z = ones(own), ones(own), ones(own)
    clblas.saxpy(x, y)
    clblas.saxpy(x, z, wait_for=[gate])
    with ThreadPoolExecutor(1) as threads:
        try:
            threads.submit(y.finish).result(20)
            assert z.events[-1].command_execution_status != COMPLETE
        finally:
            gate.set_status(COMPLETE)


def test_what_comes_of_pyopencls_arrays_has_its_kernels_event(own):
    x = pyopencl.array.to_device(own, np.ones(8, "f"))
    y = clblas.elementwise.relu(clblas.elementwise.relu(x))
    assert y.events[-1].command_type == cl.command_type.NDRANGE_KERNEL


def test_only_the_last_launch_of_a_call_has_an_event(own, events_made):
    x = pyopencl.array.to_device(own, np.arange(2**17, dtype="f")[::-1].copy())
    x.finish()
    with clblas.trace() as launches:
        ordered = clblas.arrays.sort(x)
    assert len(launches) > len(events_made) == 1
    assert np.array_equal(ordered.get(), np.arange(2**17))


def test_a_recording_follows_calls_that_had_no_event(own):
    x = ones(own) * 3
    with clblas.record() as step:
        y = x + 1
    step.run()
    x *= 2
    assert y.tolist() == [4] * 8
    step.run()
    assert (y + x).tolist() == [13] * 8
