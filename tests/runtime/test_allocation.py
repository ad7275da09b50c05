"""What happens on a device whose memory is nearly full."""

import numpy as np
import pytest

import clblas
from clblas.errors import OutOfMemoryError
from clblas.runtime.plan import Plan
from clblas.runtime.workspaces import workspace_of
from tests.runtime.scarce_memory import ScarceMemory

MIB = 2**20


@pytest.fixture
def scarce(monkeypatch):
    return ScarceMemory(monkeypatch)


def leave_a_result(queue):
    clblas.empty(MIB, np.uint8, queue=queue)


def leave_scratch(queue):
    workspace_of(queue).scratch.at_least(0, MIB)


def leave_a_host_operand(queue):
    clblas.sscal(2.0, np.ones(MIB // 4, "f"), queue=queue)


@pytest.mark.parametrize("leave", [leave_a_result, leave_scratch, leave_a_host_operand])
@pytest.mark.parametrize("wanted", ["result", "scratch"])
def test_idle_memory_makes_room(leave, wanted, scarce):
    leave(scarce.queue)
    assert scarce.in_use >= MIB
    scarce.capacity = 5 * MIB // 2
    if wanted == "result":
        made = clblas.empty(2 * MIB, np.uint8, queue=scarce.queue)
    else:
        made = workspace_of(scarce.queue).scratch.at_least(1, 2 * MIB)
    assert (made.size, scarce.refusals, scarce.in_use // MIB) == (2 * MIB, 1, 2)


def test_a_full_device_gives_an_error_and_nothing_is_written(scarce):
    scarce.capacity, y = 3 * MIB // 2, np.ones(MIB // 4, "f")
    with pytest.raises(OutOfMemoryError, match=r"saxpy: .* no room for 1,048,576 more bytes"):
        clblas.saxpy(y.copy(), y, queue=scarce.queue)
    assert (y == 1).all()
    with pytest.raises(OutOfMemoryError, match=r"empty: the device is out of memory"):
        clblas.empty(2 * MIB, np.uint8, queue=scarce.queue)


@pytest.mark.parametrize("has_kept_plan", [False, True])
def test_a_product_makes_do_with_the_memory_that_is_left(has_kept_plan, scarce, rng):
    a, b, c = rng.integers(-9, 9, (3, 512, 512)).astype("f")
    arguments = {"c": c, "overwrite_c": 1, "queue": scarce.queue}
    if has_kept_plan:
        clblas.sgemm(1.0, a, b, 1.0, **arguments)
        workspace_of(scarce.queue).staging.buffers.free_idle()
    scarce.capacity, expected = 2 * MIB, a @ b + c
    assert clblas.sgemm(1.0, a, b, 1.0, **arguments) is c
    np.testing.assert_array_equal(c, expected)
    assert scarce.refusals > 0


def test_a_product_in_tiles_keeps_its_memory_when_another_allocation_fails(scarce, monkeypatch):
    a, submit, held = np.ones((600, 600), "f"), Plan.submit, set()

    def fail_and_submit(*arguments):
        scarce.capacity = 0
        with pytest.raises(OutOfMemoryError):
            clblas.empty(MIB, np.uint8, queue=scarce.queue)
        held.add(scarce.in_use)
        return submit(*arguments)

    monkeypatch.setattr(Plan, "submit", fail_and_submit)
    assert (clblas.distributed.matmul(a, a, None, [scarce.queue], 2 * MIB) == 600).all()
    assert held == {scarce.peak}


def test_a_product_on_a_device_with_no_memory_left(scarce):
    workspace_of(scarce.queue)
    scarce.capacity = 0
    with pytest.raises(OutOfMemoryError, match="sgemm: the device is out of memory"):
        clblas.sgemm(1.0, np.ones((9, 9)), np.ones((9, 9)), queue=scarce.queue)
