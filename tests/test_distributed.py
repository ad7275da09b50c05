"""`distributed.matmul` on host arrays: under a limit on memory, and on several devices."""

import _thread
import dataclasses
import gc
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
import weakref
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest

import clblas
from clblas import distributed
from clblas.core import file_maps
from clblas.core.elements import FLOAT32
from clblas.errors import BuildError, DeviceError
from clblas.runtime import staging
from clblas.runtime.driver_errors import StatusError
from clblas.runtime.plan import Plan
from clblas.runtime.selection import all_devices, new_queue, why_unusable
from clblas.runtime.workspaces import workspace_of
from clblas.streaming import team
from clblas.streaming.dealer import Dealer
from clblas.streaming.steps import Steps
from clblas.streaming.worker import Worker
from tests.runtime.scarce_memory import ScarceMemory
from tests.support import assert_close, exact, random_array

MIB = 2**20
RUSTICL = Path("/etc/OpenCL/vendors/rusticl.icd")


def integers(rng, m, n, k):
    """Operands whose product is exact however it is summed, and that product."""
    a, b = (rng.integers(-9, 9, shape).astype("f") for shape in ((m, k), (k, n)))
    return a, b, a @ b


def before_each_step(monkeypatch, action):
    """Calls action(device, how many steps it has begun), and returns those counts by device."""
    counts, submit = Counter(), Plan.submit

    def counted(plan, *arguments):
        handle = plan.workspace.queue.device
        counts[handle] += 1
        action(handle, counts[handle])
        return submit(plan, *arguments)

    monkeypatch.setattr(Plan, "submit", counted)
    return counts


@pytest.fixture(scope="module")
def halves():
    """A queue on each of two equal parts of a CPU."""
    for device in all_devices():
        if device.is_cpu and device.handle.partition_max_sub_devices > 1:
            equally = [cl.device_partition_property.EQUALLY, device.compute_units // 2]
            parts = device.handle.create_sub_devices(equally)[:2]
            context = cl.Context(parts)
            yield [cl.CommandQueue(context, part) for part in parts]
            return
    pytest.skip("no CPU device can be parted")


def test_memory_maps_in_and_out(tmp_path, rng):
    *operands, expected = integers(rng, 700, 600, 500)
    np.save(tmp_path / "a.npy", operands[0].astype(">f4"))
    np.save(tmp_path / "b.npy", np.asfortranarray(operands[1], np.int8))
    a, b = (np.load(tmp_path / f"{name}.npy", mmap_mode="r") for name in "ab")
    out = np.lib.format.open_memmap(tmp_path / "c.npy", "w+", "f", expected.shape)
    assert distributed.matmul(a, b, out, memory_limit=MIB) is out
    out.flush()
    np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), expected)


@pytest.mark.parametrize("operand", ["a", "b"])
def test_out_may_be_a_second_map_of_an_operands_file(operand, tmp_path, rng):
    a, b, expected = integers(rng, 600, 600, 600)
    operands, path = {"a": a, "b": b}, tmp_path / "shared.npy"
    np.save(path, operands[operand])
    operands[operand] = np.load(path, mmap_mode="r")
    distributed.matmul(**operands, out=np.load(path, mmap_mode="r+"), memory_limit=MIB)
    np.testing.assert_array_equal(np.load(path), expected)


@pytest.mark.parametrize("platform", sorted({sys.platform, "darwin"}))
def test_only_maps_of_the_same_bytes_of_a_file_overlap(platform, tmp_path, monkeypatch):
    monkeypatch.setattr(file_maps, "sys", SimpleNamespace(platform=platform))
    whole, other = (np.memmap(tmp_path / name, "f", "w+", shape=(8, 1000)) for name in "ab")
    os.link(tmp_path / "a", tmp_path / "link")
    tail = np.asarray(np.memmap(tmp_path / "link", "f", "r", 5 * 4000, (3, 1000)))
    assert file_maps.overlap_in_a_file(whole[5::-1], tail)
    assert not file_maps.overlap_in_a_file(whole[:5], tail)
    assert not file_maps.overlap_in_a_file(whole[:, ::2], tail[:, 1::2])
    assert not file_maps.overlap_in_a_file(whole, other)
    assert not file_maps.overlap_in_a_file(whole, whole.copy())
    with tempfile.TemporaryFile() as file:
        assert file_maps.overlap_in_a_file(*(np.memmap(file, "f", "w+", shape=9) for _ in "ab"))


@pytest.mark.parametrize(
    "shapes",
    [((3,), (3,)), ((2, 3), (3,)), ((0, 3), (3, 2)), ((2, 0), (0, 4)), ((0, 2, 3), (3, 1))],
)
def test_small_and_empty_operands_follow_numpy(shapes, rng):
    a, b = (rng.integers(-9, 9, shape).astype("f") for shape in shapes)
    np.testing.assert_array_equal(distributed.matmul(a, b), a @ b)
    assert np.shape(distributed.matmul(a, b)) == np.shape(a @ b)


@pytest.mark.parametrize(
    "size", [(600, 600, 600), (600, 600, 6000), (6000, 600, 600), (9, 9, 10**6)]
)
def test_memory_stays_within_the_limit_at_any_amount_of_work(size, monkeypatch):
    m, n, k = size
    a, b, out = np.ones((m, k), "f"), np.ones((k, n), "f"), np.empty((m, n), "f")
    scarce = ScarceMemory(monkeypatch)
    distributed.matmul(a, b, out, [scarce.queue], 2 * MIB)
    assert (out == k).all()
    assert MIB // 4 < scarce.peak <= 2 * MIB
    assert scarce.in_use == 0


def test_the_host_makes_no_copy_of_an_operand():
    a, b, out = (
        np.ones((4000, 1000), "f")[::-1],
        np.ones((1000, 100), "f"),
        np.empty((4000, 100), "f"),
    )
    distributed.matmul(a, b, out, memory_limit=MIB)
    tracemalloc.start()
    try:
        distributed.matmul(a, b, out, memory_limit=MIB)
        assert tracemalloc.get_traced_memory()[1] < 2 * MIB
    finally:
        tracemalloc.stop()


def test_no_array_is_left_to_the_garbage_collector():
    a = np.ones((300, 300), "f")
    gc.disable()
    try:
        references = weakref.ref(a), weakref.ref(distributed.matmul(a, a))
        del a
        assert [each() is None for each in references] == [True, True]
    finally:
        gc.enable()


def test_the_same_limit_gives_the_same_bits_on_equal_devices(halves, rng):
    a, b = random_array(rng, (700, 900), FLOAT32), random_array(rng, (900, 800), FLOAT32)
    results = [
        distributed.matmul(a, b, None, queues, MIB) for queues in (halves, halves[::-1], halves)
    ]
    assert_close(results[0], exact(a) @ exact(b), FLOAT32, 900)
    assert len({result.tobytes() for result in results}) == 1


def test_a_faster_device_does_more_and_is_not_held_up(halves, monkeypatch, rng):
    a, b, expected = integers(rng, 700, 700, 1500)
    slow, fast = (queue.device for queue in halves)
    has_begun = threading.Event()

    def hold_back(device, _):
        if device == slow:
            has_begun.set()
            # It goes on only once the other has done everything, its own tile included.
            deadline = time.monotonic() + 60
            while (out != expected).any() and time.monotonic() < deadline:
                time.sleep(0.01)
        has_begun.wait(60)

    counts, out = before_each_step(monkeypatch, hold_back), np.zeros_like(expected)
    distributed.matmul(a, b, out, halves, MIB)
    np.testing.assert_array_equal(out, expected)
    assert counts[slow] == 1 < counts[fast]


@pytest.mark.parametrize("failing_step", [1, 7])
def test_the_others_finish_the_tiles_of_a_device_that_fails(
    failing_step, halves, monkeypatch, caplog, rng
):
    a, b, expected = integers(rng, 700, 700, 300)
    has_failed = threading.Event()

    def fail(device, step):
        if device != halves[0].device:
            has_failed.wait(60)
        elif step == failing_step:
            has_failed.set()
            raise StatusError("clEnqueueNDRangeKernel", cl.status_code.OUT_OF_RESOURCES)

    counts = before_each_step(monkeypatch, fail)
    np.testing.assert_array_equal(distributed.matmul(a, b, None, halves, MIB), expected)
    assert counts[halves[0].device] == failing_step
    (warning,) = caplog.messages
    assert f"{halves[0].device.name} has failed, so the other devices take its tiles" in warning


def test_a_tile_whose_download_fails_is_computed_again(halves, monkeypatch, caplog, rng):
    a, b, expected = integers(rng, 700, 700, 300)
    download, faults = staging.HostLane.download, [StatusError("clEnqueueReadBuffer", -5)]

    def fail_once(lane, chunk):
        download(lane, chunk)
        if faults:
            chunk.entries[...] = np.nan
            raise faults.pop()

    monkeypatch.setattr(staging.HostLane, "download", fail_once)
    np.testing.assert_array_equal(distributed.matmul(a, b, None, halves, MIB), expected)
    assert len(caplog.messages) == 1


def test_a_device_that_cannot_start_is_left_out(halves, monkeypatch, caplog, rng):
    a, b, expected = integers(rng, 70, 70, 30)
    plan_for, workspace = Steps.plan_for, workspace_of(halves[0])

    def refuse(steps, step):
        if steps._workspace.device is workspace.device:
            raise BuildError("it builds nothing")
        return plan_for(steps, step)

    monkeypatch.setattr(Steps, "plan_for", refuse)
    np.testing.assert_array_equal(distributed.matmul(a, b, None, halves), expected)
    assert "it builds nothing" in caplog.text
    monkeypatch.setattr(
        workspace, "device", dataclasses.replace(workspace.device, has_float64=False)
    )
    with pytest.raises(DeviceError, match="cannot compute in float64"):
        distributed.matmul(exact(a), exact(b), None, halves[:1])


def test_the_failure_of_the_last_device_is_the_error(halves, monkeypatch, caplog, rng):
    def fail(*_):
        raise StatusError("clEnqueueNDRangeKernel", cl.status_code.OUT_OF_RESOURCES)

    before_each_step(monkeypatch, fail)
    with pytest.raises(DeviceError, match=r"distributed.matmul: the OpenCL driver failed"):
        distributed.matmul(*integers(rng, 700, 700, 300)[:2], None, halves, MIB)
    assert len(caplog.messages) == 1


@pytest.mark.parametrize("caller_is", ["waiting", "still starting the thread"])
def test_ctrl_c_stops_within_a_few_steps_and_leaves_nothing_running(caller_is, monkeypatch, rng):
    a, b, expected = integers(rng, 1500, 1500, 1500)
    is_waiting, pressed, stopped, has_ended = (threading.Event() for _ in range(4))

    def start(thread, start=threading.Thread.start):
        start(thread)
        if thread.name.startswith("clblas-tiles") and caller_is != "waiting":
            assert pressed.wait(60)

    def wait(*arguments, wait=team.wait):
        is_waiting.set()
        return wait(*arguments)

    def press_ctrl_c(_, step):
        if step == 3:
            if caller_is == "waiting":
                assert is_waiting.wait(60)
            _thread.interrupt_main()
            pressed.set()
            assert stopped.wait(60)

    def stop(dealer, stop=Dealer.stop):
        stop(dealer)
        stopped.set()

    def run(worker, dealer, run=Worker.run):
        run(worker, dealer)
        has_ended.set()

    others = set(threading.enumerate())
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", start)
        if caller_is != "waiting":
            # No executor takes work while another is starting a thread.
            patch.setattr("clblas.streaming.worker.MOST_LANES", 1)
        patch.setattr(team, "wait", wait)
        patch.setattr(Dealer, "stop", stop)
        patch.setattr(Worker, "run", run)
        counts = before_each_step(patch, press_ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            distributed.matmul(a, b, memory_limit=MIB)
        assert (counts.total(), has_ended.is_set()) == (3, True)
    for idle in set(threading.enumerate()) - others:
        # The threads that move data belong to the context, and wait for its next transfer.
        if not idle.name.startswith("clblas-transfer"):
            idle.join(60)
            assert not idle.is_alive()
    np.testing.assert_array_equal(distributed.matmul(a[:9], b), expected[:9])


def test_the_progress_bar_goes_to_standard_error_if_asked_for(capsys):
    a = np.ones((300, 300), "f")
    distributed.matmul(a, a)
    assert capsys.readouterr() == ("", "")
    distributed.matmul(a, a, progress=True)
    out, err = capsys.readouterr()
    assert (out, "100%" in err) == ("", True)


def test_all_devices_of_this_machine_together(rng):
    devices = [device for device in all_devices() if not why_unusable(device)]
    if len(devices) < 2:
        pytest.skip("there is only one device")
    a, b, expected = integers(rng, 2500, 2400, 1000)
    result = distributed.matmul(a, b, None, map(new_queue, devices), 4 * MIB)
    np.testing.assert_array_equal(result, expected)


@pytest.mark.slow
@pytest.mark.skipif(not RUSTICL.exists(), reason="Mesa's Rusticl is not installed")
def test_two_drivers_share_a_product(tmp_path):
    for entry in *Path(os.environ.get("OCL_ICD_VENDORS") or RUSTICL.parent).glob("*.icd"), RUSTICL:
        shutil.copy(entry, tmp_path)
    script = """
import numpy as np, clblas
from clblas.runtime.selection import find_device, new_queue
queues = clblas.default_queue(), new_queue(find_device("llvmpipe"))
a, b = np.random.default_rng(0).integers(-9, 9, (2, 1000, 1000)).astype("f")
with clblas.trace() as launches:
    assert (clblas.distributed.matmul(a, b, None, queues, 2**20) == a @ b).all()
print(len({(launch.family, *launch.parameters.values()) for launch in launches}))
"""
    changes = {
        "OCL_ICD_VENDORS": str(tmp_path),
        "RUSTICL_ENABLE": "llvmpipe",
        "RUSTICL_DEVICE_TYPE": "gpu",
    }
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | changes, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "has failed" not in done.stderr
    assert int(done.stdout) > 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"b": np.ones((4, 3), "f")}, "3 and 4 must be equal"),
        ({"a": 2.0}, "neither may be a scalar"),
        ({"a": "text"}, "must be an array of numbers"),
        ({"out": np.ones((3, 2), "f")}, r"out has shape \(3, 2\), but must be \(3, 3\)"),
        ({"out": np.ones((3, 3))}, "must be an array of float32"),
        ({"out": np.ones((3, 3), "f").tolist()}, "must be an array of float32"),
        ({"out": np.broadcast_to(np.float32(0), (3, 3))}, "out is read-only"),
        ({"memory_limit": 512}, "at least 1,048,576; it counts bytes"),
        ({"memory_limit": "2GB"}, "must be an integer"),
        ({"queues": []}, "a list of one pyopencl.CommandQueue or more"),
        ({"queues": [0, 1]}, "a list of one pyopencl.CommandQueue or more"),
        ({"precision": "fast"}, "precision is 'fast'"),
    ],
)
def test_bad_arguments(arguments, words):
    with pytest.raises(clblas.Error, match=f"distributed.matmul: .*{words}"):
        distributed.matmul(**dict.fromkeys("ab", np.ones((3, 3), "f")) | arguments)


def test_a_device_array_is_sent_to_the_ordinary_matmul():
    with pytest.raises(TypeError, match=r"b is on a device, .* use clblas.matmul"):
        distributed.matmul(np.ones((3, 3), "f"), clblas.empty((3, 3), "f"))


def test_without_dask_only_the_plugin_is_missing():
    script = """
import sys, clblas
assert "dask" not in sys.modules
sys.modules.update(dask=None, distributed=None)
from clblas.distributed import DevicePlugin
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ImportError: DevicePlugin needs clblas's `dask` extra" in done.stderr
