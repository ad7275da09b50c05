"""Arrays on the host: used where they lie, or moved with nothing to spare."""

import array
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest
from numpy.lib.stride_tricks import as_strided
from pyopencl.array import to_device

import clblas
from clblas.calls import forms
from clblas.calls.results import Result
from clblas.core.elements import BY_PREFIX, FLOAT32
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.gemm import bands
from clblas.runtime import direct_api, in_place, staged_run, staging
from clblas.runtime.driver_errors import StatusError
from clblas.runtime.mover import Mover
from clblas.runtime.plan import Plan
from clblas.runtime.workspaces import workspace_of
from tests.routines.blas.calls import split_name
from tests.routines.blas.test_against_scipy import compare
from tests.support import (
    HOST_LAYOUTS,
    Placed,
    assert_close,
    exact,
    on_device,
    random_array,
    to_host,
)

SPREAD = [
    "saxpy",
    "sswap",
    "srot",
    "sdot",
    "sgemv",
    "sgbmv",
    "sspmv",
    "strmv",
    "sger",
    "sspr",
    "sgemm",
    "ssyrk",
    "strmm",
    "strsm",
]


@pytest.mark.parametrize("name", SPREAD)
def test_every_layout_by_every_route(name, route, rng):
    element = BY_PREFIX[split_name(name)[0]]
    compare(getattr(clblas, name), name, element, rng, 6, HOST_LAYOUTS)
    compare(getattr(clblas, name), name, element, rng, 3, (*HOST_LAYOUTS, "C", "F"))


def test_a_gpu_that_shares_memory_takes_any_alignment(device, pretend):
    if not device.is_cpu:
        pytest.skip("it needs a CPU to stand in for such a GPU")
    pretend(is_cpu=False, vector_bytes=16)
    memory = np.arange(3000, dtype="f")
    for start in 0, 1, 4, 7:
        x, y = memory[start:][:1000], np.ones(1100, "f")[start + 2 :][:1000]
        assert clblas.saxpy(x, y) is y
        np.testing.assert_array_equal(y, x + 1)
        assert y.base.sum() == x.sum() + 1100


@pytest.mark.parametrize("layout", ["C", "F", "reversed"])
def test_the_bits_are_those_of_device_operands(layout, route, rng):
    a, b, x = (random_array(rng, shape, FLOAT32) for shape in ((300, 700), (700, 200), 21_000))
    calls = [
        lambda put: clblas.sgemm(0.3, put(a), put(b)),
        lambda put: clblas.sgemv(0.3, put(a), put(x), offx=3),
        lambda put: clblas.sdot(put(x), put(x * x), 20_000, 1, 1, 1),
        lambda put: clblas.sasum(put(x), incx=2),
        lambda put: clblas.reductions.sum(put(a), 1),
    ]
    for call in calls:
        from_host = call(lambda values: Placed(values, f"host {layout}").array)
        from_device = to_host(call(lambda values: on_device(values, layout=layout)))
        np.testing.assert_array_equal(np.float32(from_host), from_device)


def test_shared_memory_is_not_copied(device):
    if not device.shares_host_memory:
        pytest.skip("the device has memory of its own")
    a, x = np.ones((2000, 2001), "f")[::-1, 1:], np.ones(4001, "f")[1::2]
    a.flags.writeable = False
    for _ in range(2):
        tracemalloc.start()
        assert clblas.sgemv(1, a, x, 0, x.copy(), overwrite_y=1).tolist() == [2000] * 2000
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < a.nbytes / 50


@pytest.fixture
def wrapped(device, pretend, monkeypatch):
    """A driver that works on a copy of wrapped memory. This gets the size of each such buffer."""
    if not device.shares_host_memory:
        pytest.skip("the device has memory of its own")
    pretend(driver="one that copies")
    sizes, buffer = [], cl.Buffer

    def copying(context, flags, size, memory=None):
        if flags & cl.mem_flags.USE_HOST_PTR:
            flags ^= cl.mem_flags.USE_HOST_PTR | cl.mem_flags.COPY_HOST_PTR
            sizes.append(len(memory))
        return buffer(context, flags, size, memory)

    monkeypatch.setattr(in_place, "cl", SimpleNamespace(Buffer=copying))
    return sizes


@pytest.mark.parametrize(
    "call",
    [
        lambda a: clblas.sscal(2, a[:, 0]),
        lambda a: clblas.sscal(2, a.ravel(), 4, 0, 4),
        lambda a: clblas.elementwise.add(a[:, :1], 1, a[:, :1]),
        lambda a: clblas.sswap(a[0], a[3]),
    ],
)
def test_what_another_thread_writes_between_the_outputs_stays(call, wrapped, monkeypatch):
    a, expected, submit = np.ones((4, 4), "f"), np.ones((4, 4), "f"), Plan.submit
    call(expected)

    def write_and_submit(*arguments):
        a[1, 2] = expected[1, 2] = 7
        return submit(*arguments)

    monkeypatch.setattr(Plan, "submit", write_and_submit)
    call(a)
    np.testing.assert_array_equal(a, expected)
    assert a[1, 2] == 7
    assert wrapped


def test_an_integrated_gpu_wraps_whole_cache_lines_and_nothing_read_only(wrapped, pretend):
    pretend(is_cpu=False, vector_bytes=16)
    x, y = np.ones(10_001, "f"), np.ones(1001, "f")
    x.flags.writeable = False
    assert clblas.saxpy(x[::10], y).tolist() == [2] * 1001
    assert [size % 64 for size in wrapped] == [0, 0]
    assert max(wrapped) < x.nbytes / 2


def test_two_maps_of_one_file(route, tmp_path):
    np.arange(50_000, dtype="f").tofile(tmp_path / "x")
    np.zeros(50_000, "f").tofile(tmp_path / "y")
    x, again, y = (np.memmap(tmp_path / name, "f", "r+") for name in "xxy")
    clblas.scopy(x, y, incx=-1)
    clblas.scopy(x, again, incx=-1)
    np.testing.assert_array_equal(x, np.arange(50_000)[::-1])


@pytest.fixture
def moved(pretend, monkeypatch):
    """The bytes that go to a device with memory of its own, and those that come back."""
    pretend(shares_host_memory=False)
    totals = [0, 0]

    def write(queue, buffer, start, address, size, blocks):
        totals[0] += size
        direct_api.write_buffer(queue, buffer, start, address, size, blocks)

    def read(queue, buffer, start, address, size):
        totals[1] += size
        direct_api.read_buffer(queue, buffer, start, address, size)

    for module in staging, staged_run:
        monkeypatch.setattr(module, "write_buffer", write)
        monkeypatch.setattr(module, "read_buffer", read)
    return totals


@pytest.mark.parametrize(
    ("call", "up", "down"),
    [
        (lambda a, b: clblas.sgemm(1, a, a.T, 0, b, overwrite_c=1), 1600, 1600),
        (lambda a, b: clblas.sgemm(1, a[::2, :10], a[:10, :5]), 250, 100),
        (lambda a, b: clblas.saxpy(a, b, 5, 2.0, 7, 3, 1, 40), 10, 5),
        (lambda a, b: clblas.scopy(a[0], b[:, 3]), 40, 40),
        (lambda a, b: clblas.strmv(a, b[0]), 1640, 40),
        (lambda a, b: clblas.sdot(a[3], a[3]), 40, 1),
        (lambda a, b: clblas.matmul(np.broadcast_to(a, (3, 40, 40)), b), 3200, 4800),
    ],
)
def test_only_what_is_read_or_written_moves(call, up, down, moved):
    call(np.ones((40, 40), "f"), np.ones((40, 40), "f"))
    assert moved == [4 * up, 4 * down]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("place", ["host", "device", "host beside device"])
def test_two_outputs_in_one_array(order, place, route, queue):
    def matrix():
        a = np.array(np.arange(9).reshape(3, 3), "f", order=order)
        return to_device(queue, a) if place == "device" else a

    rows = {"n": 3, "offx": 0, "incx": 3, "offy": 2, "incy": 3}
    in_place = rows | {"overwrite_x": 1, "overwrite_y": 1}
    a, b, c = matrix(), matrix(), matrix()
    clblas.sswap(a, a, **rows)
    assert to_host(a).tolist() == [[6, 7, 8], [3, 4, 5], [0, 1, 2]]
    clblas.srot(b, b, 0, 1, **in_place)
    assert to_host(b).tolist() == [[6, 7, 8], [3, 4, 5], [0, -1, -2]]
    param = [-1, 0, -1, 1, 0] if place == "host" else on_device([-1, 0, -1, 1, 0], "f")
    clblas.srotm(c, c, param, **in_place)
    assert to_host(c).tolist() == [[6, 7, 8], [3, 4, 5], [0, -1, -2]]


def test_outputs_that_overlap_are_refused(route):
    v, m = np.arange(6, dtype="f"), np.ones((4, 4), "f")
    for x, y in (v[:4], v[2:]), (m, m.T), (m[:2], m[1:3]), (v[:3], v[2::-1]):
        with pytest.raises(clblas.Error, match="x and y share memory"):
            clblas.sswap(x, y)
    with pytest.raises(clblas.Error, match="overlaps itself"):
        clblas.sscal(2, as_strided(v, (3,), (2,)))
    assert v.tolist() == list(range(6))
    clblas.sswap(v[::2], v[1::2])
    assert v.tolist() == [1, 0, 3, 2, 5, 4]


def test_a_kept_plan_notices_that_arrays_share_memory(route):
    x = np.arange(5000, dtype="f")
    for _ in range(2):
        np.testing.assert_array_equal(clblas.scopy(x, x.copy(), incx=-1), x[::-1])
    np.testing.assert_array_equal(clblas.scopy(x, x, incx=-1), np.arange(5000)[::-1])
    for shift in 1, 2:
        y = np.arange(5002, dtype="f")
        np.testing.assert_array_equal(clblas.scopy(y[:5000], y[shift:][:5000]), np.arange(5000))


class Tensor:
    """Lends its memory to numpy, as PyTorch's tensors do."""

    def __init__(self, values):
        self._values = np.array(values, "f")

    def __array__(self, dtype=None, copy=None):
        return self._values[...]


@pytest.mark.parametrize(
    "make", [Tensor, lambda v: array.array("f", v), lambda v: memoryview(array.array("f", v))]
)
def test_any_writable_memory_is_written_in_place(make, route):
    y, out = make([1, 2, 3]), make([0, 0, 0])
    assert clblas.saxpy(make([1, 1, 1]), y).tolist() == np.asarray(y).tolist() == [2, 3, 4]
    clblas.elementwise.neg(y, out)
    assert np.asarray(out).tolist() == [-2, -3, -4]


def test_what_cannot_be_written_is_left_as_it_is(route):
    frozen, double, listed = np.ones(3, "f"), np.ones(3), [1.0] * 3
    frozen.flags.writeable = False
    for y in frozen, double, listed, np.ones(3, ">f4"):
        assert clblas.saxpy(frozen, y).tolist() == [2] * 3
        assert list(y) == [1] * 3
    with pytest.raises(clblas.Error, match="must be an array of float64"):
        clblas.elementwise.neg(double, listed)


def test_arrays_of_objects_are_converted_at_each_call(route):
    for first in 1, 2:
        objects = np.array([first, 2, 3], object)
        assert clblas.ddot(objects, np.ones(3)) == first + 5
        assert clblas.daxpy(np.ones(3), objects).tolist() == [first + 1, 3, 4]
        assert objects.tolist() == [first, 2, 3]
    with pytest.raises(TypeError, match="must be an array of float64"):
        clblas.elementwise.neg(np.ones(3), out=objects)


def test_memory_maps(route, tmp_path):
    np.arange(6000, dtype="f").tofile(tmp_path / "x")
    np.zeros(6000, "f").tofile(tmp_path / "y")
    x, y = np.memmap(tmp_path / "x", "f", "r"), np.memmap(tmp_path / "y", "f", "r+")
    for _ in range(2):
        assert clblas.saxpy(x, y) is y
    y.flush()
    np.testing.assert_array_equal(np.fromfile(tmp_path / "y", "f"), 2 * x)


def test_odd_addresses_and_strides(route, rng):
    records = np.zeros(500, [("flag", "u1"), ("x", "f4"), ("y", "f4")])
    records["flag"], records["x"] = 7, np.arange(500)
    unaligned = np.zeros(2001, np.uint8)[1:].view("f")
    for y in records["y"], unaligned:
        assert clblas.saxpy(records["x"], y, a=2.0) is y
        np.testing.assert_array_equal(y, 2 * np.arange(500))
    assert (records["flag"] == 7).all()
    row = random_array(rng, 300, FLOAT32)
    for a in np.broadcast_to(row, (200, 300)), as_strided(row, (200, 100), (4, 4)):
        assert_close(clblas.sgemm(1, a, a, trans_b=1), exact(a) @ a.T, FLOAT32, 300)
        assert_close(clblas.sgemv(1, a, row), exact(a) @ row[: a.shape[1]], FLOAT32, 300)
    many_axes = random_array(rng, (3,) * 10, FLOAT32)[(slice(2),) * 10]
    np.testing.assert_array_equal(clblas.elementwise.neg(many_axes), -many_axes)
    assert_close(clblas.ssum(many_axes), exact(many_axes).sum(), FLOAT32, 1024)


def test_a_few_entries_of_an_array_larger_than_any_buffer(route, pretend):
    pretend(max_buffer_bytes=2**16)
    a = np.ones((1000, 1000), "f")
    clblas.sscal(3, a[:, 5])
    assert clblas.sasum(a.ravel(), 10) == 12


def test_beside_a_device_operand_the_host_is_read_at_once(route, queue):
    x, y = np.ones(1000, "f"), on_device(np.zeros(1000), "f")
    clblas.saxpy(x, y).finish()
    gate = cl.UserEvent(queue.context)
    try:
        for _ in range(20):
            clblas.saxpy(x, y, wait_for=[gate])
            x += 1
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert to_host(y).tolist() == [1 + sum(range(1, 21))] * 1000


def test_threads_share_an_input(route, queue):
    a = np.ones((300, 300), "f")

    def work(number):
        own = cl.CommandQueue(queue.context) if route == "in place" else queue
        for _ in range(10):
            assert (clblas.sgemv(1, a, np.full(300, number, "f"), queue=own) == 300 * number).all()

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(work, range(3)))


def test_an_interrupted_call_leaves_no_kernel_running(route, queue, monkeypatch):
    x, y, submit, events = np.ones(1000, "f"), np.zeros(1000, "f"), Plan.submit, []
    gate = cl.UserEvent(queue.context)
    opener = threading.Timer(0.2, gate.set_status, [cl.command_execution_status.COMPLETE])

    def interrupted(*arguments, **keywords):
        events.append(submit(*arguments, **keywords))
        opener.start()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Plan, "submit", interrupted)
        with pytest.raises(KeyboardInterrupt):
            clblas.saxpy(x, y, wait_for=[gate])
    if route == "in place":
        assert events[0].command_execution_status == cl.command_execution_status.COMPLETE
        assert not in_place._wrapped
    opener.join()
    assert clblas.saxpy(x, np.ones(1000, "f")).tolist() == [2] * 1000


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("order", "CF")
def test_a_product_in_bands_has_the_bits_of_a_whole_one(dtype, order, device, rng, monkeypatch):
    if device.compute_capability < 80:
        pytest.skip("only the tensor cores' families work in bands")
    monkeypatch.setattr(bands, "LEAST_BAND_BYTES", 2**20)
    a, b, c = (np.array(rng.uniform(-1, 1, (2600, 2600)), dtype, order=order) for _ in range(3))
    with clblas.trace() as launches:
        from_host = clblas.gemm(1, a, b, 2, c)
    assert len(launches) > 4
    a, b, c = (on_device(values, layout=order) for values in (a, b, c))
    np.testing.assert_array_equal(from_host, to_host(clblas.gemm(1, a, b, 2, c)))


@pytest.mark.parametrize("route", ["staged by threads"], indirect=True)
def test_no_result_comes_back_over_an_input_that_has_yet_to_leave(route, monkeypatch):
    def clear_and_copy(call, y, x):
        call.begin(None, None, x=x, y=y)
        cleared, copy = call.output("y", 1, keep=False).view, call.new(x.shape)
        copy_matrix(call.plan, cleared, cleared, call.constant(0))
        copy_matrix(call.plan, call.array("x"), copy)
        return Result(copy)

    def upload_slowly(lane, chunk, upload=staging.Lane.upload):
        time.sleep(0.3 if threading.current_thread() is threading.main_thread() else 0.05)
        upload(lane, chunk)

    monkeypatch.setattr(forms, "ROUTINES", {})
    routine, x = forms.form(clear_and_copy, "clear_and_copy", FLOAT32), np.ones(250, "f")
    routine(x.copy(), x)
    monkeypatch.setattr(staging.Lane, "upload", upload_slowly)
    assert routine(x, x).all()
    assert not x.any()


@pytest.mark.parametrize("route", ["staged by threads"], indirect=True)
def test_ctrl_c_while_a_lane_is_handed_out_leaves_no_transfer_running(route, monkeypatch):
    x, has_begun, has_ended = np.ones(1000, "f"), threading.Event(), threading.Event()

    def serve_slowly(mover, lane, serve=Mover._serve):
        has_begun.set()
        time.sleep(0.2)
        serve(mover, lane)
        has_ended.set()

    def submit(*arguments, submit=ThreadPoolExecutor.submit):
        submit(*arguments)
        has_begun.wait(60)
        raise KeyboardInterrupt

    clblas.sscal(1, x)
    with monkeypatch.context() as patch:
        patch.setattr(Mover, "_serve", serve_slowly)
        patch.setattr(ThreadPoolExecutor, "submit", submit)
        with pytest.raises(KeyboardInterrupt):
            clblas.sscal(2, x)
        assert has_ended.is_set()
    assert clblas.sscal(2, x).tolist() == [2] * 1000


@pytest.mark.parametrize("route", ["staged by threads"], indirect=True)
def test_transfers_go_on_when_python_starts_no_more_threads(route, queue, monkeypatch):
    """That is so for a thread that outlives the main one, and in an exit handler."""
    with ThreadPoolExecutor() as closed:
        monkeypatch.setattr(workspace_of(queue).staging, "threads", closed)
    assert clblas.sscal(2, np.ones(1000, "f")).tolist() == [2] * 1000


def test_a_failed_transfer_is_an_error_and_frees_its_lanes(queue, pretend, monkeypatch):
    pretend(shares_host_memory=False)
    x = np.ones(2**22, "f")

    def refuse(*arguments, **keywords):
        raise StatusError("clEnqueueWriteBuffer", cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE)

    with monkeypatch.context() as patch:
        patch.setattr(staging, "write_buffer", refuse)
        for _ in range(staging.LANES):
            with pytest.raises(MemoryError, match="sscal: the device is out of memory"):
                clblas.sscal(2, x)
    lanes = workspace_of(queue).staging.take_lanes(staging.MOST_LANES)
    assert len(lanes) == staging.MOST_LANES
    # With every pinned lane taken, a call still goes through.
    assert clblas.sscal(2, x).sum() == 2**23
    workspace_of(queue).staging.give_back_lanes(lanes)


def test_a_number_or_a_list_gives_a_new_result(device):
    assert type(clblas.sscal(2, np.float32(3))) is float
    if device.has_float64:
        assert type(clblas.dscal(2, 3.0)) is float
        assert clblas.dger(1, [1, 2], [1, 2], a=[[0.0] * 2] * 2, overwrite_a=1).flags.f_contiguous
