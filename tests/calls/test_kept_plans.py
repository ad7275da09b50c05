"""A repeated call runs its kept plan, and gives what a first call would."""

import threading

import numpy as np
import pyopencl as cl
import pytest
from pyopencl.array import Array

import clblas
from clblas.runtime import kept_plans
from clblas.runtime.programs import Programs
from clblas.runtime.workspaces import workspace_of
from tests.support import on_device, to_host


@pytest.mark.parametrize("place", [on_device, np.array], ids=["device", "host"])
def test_tuples_dtypes_and_host_arrays_are_not_planned_twice(place, monkeypatch):
    def calls(value):
        x, w = place(np.full((1, 1, 4, 4), value), "f"), place(np.ones((1, 1, 2, 2)), "f")
        y = clblas.nn.conv2d(x, w, stride=(2, 2), padding=[0, 0])
        return to_host(clblas.elementwise.astype(y, np.float16)).ravel().tolist()

    assert calls(1) == [4] * 4
    monkeypatch.setattr("clblas.calls.forms.Call", None)
    assert calls(2) == [8] * 4


def test_numbers_in_arrays_and_lists_are_read_afresh():
    class Tensor:
        def __init__(self, value):
            self.value = value

        def __array__(self, dtype=None, copy=None):
            return np.array(self.value)

    x = on_device([1, 1], "f")
    for factor in 2, 3:
        assert to_host(clblas.sgemm(np.array(factor), x, x, trans_a=1)) == 2 * factor
        assert clblas.sscal(Tensor(factor), [1.0]) == factor
        assert clblas.sasum([factor, factor]) == 2 * factor
        assert clblas.sgemv(on_device(factor, "f"), np.eye(1), np.ones(1)) == factor


def test_an_integer_on_the_device_is_read_afresh():
    x = on_device([1, 2, 3, 4], "f")
    for offset, total in (1, 9), (2, 7):
        assert to_host(clblas.sasum(x, offx=clblas.asarray(np.int32(offset)))) == total


def test_each_buffer_is_checked_for_its_size(queue):
    large, small = (cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size) for size in (4000, 128))
    clblas.sscal(2.0, Array(queue, (1000,), "f", data=large))
    with pytest.raises(ValueError, match="outside its buffer"):
        clblas.sscal(2.0, Array(queue, (1000,), "f", data=small))
    result = clblas.elementwise.neg(on_device(np.ones(32), "f"))
    with pytest.raises(ValueError, match="outside its buffer"):
        clblas.sscal(2.0, Array(queue, (1000,), "f", data=result.base_data))


@pytest.mark.parametrize("place", [on_device, np.array], ids=["device", "host"])
def test_a_zero_keeps_its_own_sign(place):
    x = place([np.nan], "f")
    for zero in -0.0, 0.0, -0.0, 0, np.float32(-0.0):
        result = to_host(clblas.elementwise.nan_to_num(x, nan=zero))
        assert np.signbit(result[0]) == np.signbit(zero)
    for factor in complex(0.0, 2), complex(-0.0, 2), complex(0.0, 2):
        result = to_host(clblas.cscal(factor, place([1], "F")))
        assert np.signbit(result[0].real) == np.signbit(factor.real)


def test_plans_are_limited_by_their_bytes_and_those_in_use_stay(queue, monkeypatch):
    monkeypatch.setattr(kept_plans, "MOST_BYTES", 2**19)
    plans, x = workspace_of(queue).plans, on_device([1], "f")
    plans.clear()
    clblas.sasum(x)
    *_, often = plans.values()
    for count in range(40, 70):
        a, b = on_device(np.ones((count, 1, 2, 2)), "f"), on_device(np.ones((count, 2, 2)), "f")
        clblas.matmul(a, b)
        clblas.sasum(x)
        assert sum(plan.size for plan in plans.values()) == plans.size <= 2**19
    assert max(plan.size for plan in plans.values()) > 24 * 60**2
    assert len(plans) > 3
    assert often in plans.values()


def test_a_plan_of_any_length_is_kept(queue, monkeypatch):
    monkeypatch.setattr(kept_plans, "MOST_BYTES", 2**16)
    parts = [on_device([number], "f") for number in range(100)]
    clblas.arrays.concat(parts)
    monkeypatch.setattr("clblas.calls.forms.Call", None)
    assert clblas.arrays.concat(parts[::-1]).tolist() == list(range(100))[::-1]


def test_the_kernels_of_one_plan_are_built_side_by_side(queue, monkeypatch):
    own, build = cl.CommandQueue(cl.Context([queue.device])), Programs._build
    together = threading.Barrier(2, timeout=60)
    parts = [clblas.asarray(np.ones(3, dtype), queue=own) for dtype in "fh"]
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.setattr(Programs, "_build", lambda *args: (together.wait(), build(*args)))
    assert clblas.arrays.concat(parts).tolist() == [1] * 6
