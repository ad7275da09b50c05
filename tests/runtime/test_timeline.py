"""Calls that skip their events."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

import clblas

COMPLETE = cl.command_execution_status.COMPLETE


@pytest.fixture
def own(queue):
    return cl.CommandQueue(queue.context)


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
        lambda y, other: clblas.asarray(y, queue=other).get(),
        lambda y, other: clblas.elementwise.add(y, 0, queue=other).get(),
        lambda y, other: (clblas.asarray(y, queue=other) + 0).get(),
        lambda y, other: y.to_pyopencl().copy(other).get(),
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


def test_pyopencls_arrays_and_profiling_queues_get_their_kernels_events(own):
    plain = pyopencl.array.to_device(own, np.ones(8, "f"))
    profiled = cl.CommandQueue(own.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    for y in clblas.elementwise.relu(plain, plain), clblas.elementwise.relu(ones(profiled)):
        assert y.events[-1].command_type == cl.command_type.NDRANGE_KERNEL


@pytest.mark.parametrize("way", ["operand", "wait_for", "recording", "events"])
def test_a_queue_is_flushed_before_another_waits_for_it(own, gate, way, monkeypatch):
    x, y, flushed = ones(own), ones(cl.CommandQueue(own.context)), []
    with clblas.record() as step:
        clblas.saxpy(x, y, queue=y.queue)
    event = cl.enqueue_marker(own, wait_for=[gate])
    x += 1
    monkeypatch.setattr(cl.CommandQueue, "flush", lambda queue: flushed.append(queue))
    {
        "operand": lambda: clblas.saxpy(x, y, queue=y.queue),
        "wait_for": lambda: clblas.sscal(2, y, wait_for=[event]),
        "recording": step.run,
        "events": lambda: x.events,
    }[way]()
    assert own in flushed


def test_only_the_last_launch_of_a_call_has_an_event(own, events_made):
    x = pyopencl.array.to_device(own, np.arange(2**17, dtype="f")[::-1].copy())
    x.finish()
    with clblas.trace() as launches:
        ordered = clblas.arrays.sort(x)
    assert len(launches) > events_made.count("enqueue_nd_range_kernel") == 1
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


def test_an_empty_set_forgets_no_earlier_write(own):
    x = ones(own) + 1
    x[8:].set(np.empty(0, "f"))
    assert len(x.events) == 1


def test_finish_does_not_look_for_a_bad_index_behind_later_work(own, gate):
    x = ones(own)
    y = x[clblas.asarray([8], queue=own)]
    clblas.sscal(2, x, wait_for=[gate])
    with ThreadPoolExecutor(1) as threads:
        try:
            threads.submit(y.finish).result(20)
        finally:
            gate.set_status(COMPLETE)
    with pytest.raises(IndexError):
        y.finish()
