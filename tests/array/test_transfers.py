"""Whole arrays on their way to a device and back."""

import ctypes
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import clblas.auto
from clblas import asarray
from clblas.core import dlpack
from clblas.runtime import staging
from tests.runtime.scarce_memory import ScarceMemory

needs_versions = pytest.mark.skipif(not dlpack._VERSION, reason="numpy 2.0 has no versioned DLPack")


@pytest.fixture
def discrete(monkeypatch):
    """A queue whose device has memory of its own, and the bytes that pass through a stage."""
    staged, put = [], staging.Lane.put

    def counted(lane, place, dtype, entries):
        staged.append(entries.nbytes)
        put(lane, place, dtype, entries)

    monkeypatch.setattr(staging.Lane, "put", counted)
    scarce = ScarceMemory(monkeypatch)
    return scarce.queue, staged


@pytest.mark.parametrize("view", [lambda a: a, lambda a: a.T, lambda a: a[::-1, ::2]])
def test_a_large_array_goes_through_the_lanes(view, discrete, rng):
    queue, staged = discrete
    host = view(rng.integers(99, size=(2100, 2002)))
    x = asarray(host, np.int32, queue)
    assert sum(staged) == host.nbytes
    x += 1
    np.testing.assert_array_equal(x.get(), host + 1)
    np.testing.assert_array_equal(x[5:].get(), host[5:] + 1)
    room = view(np.zeros((2100, 2002), np.int32))
    assert x.get(ary=room) is room
    np.testing.assert_array_equal(room, host + 1)


@pytest.mark.parametrize("order", "CF")
def test_pinned_memory_needs_no_stage(order, discrete, rng):
    queue, staged = discrete
    a, b = (clblas.pinned_empty((1500, 1100), "f", order=order, queue=queue) for _ in range(2))
    assert (type(a), a.shape, a.flags[order]) == (np.ndarray, (1500, 1100), True)
    a[...] = rng.random(a.shape)
    assert asarray(a, queue=queue).get(ary=b) is b
    clblas.elementwise.add(a, b, b, queue=queue)
    np.testing.assert_array_equal(b, 2 * a)
    assert staged == []
    assert clblas.pinned_empty((0, 3), "d", queue=queue).shape == (0, 3)


@pytest.mark.parametrize(
    "call",
    [
        asarray,
        clblas.reductions.sum,
        clblas.dasum,
        clblas.auto.dasum,
        lambda m: asarray(np.ones(3)) + m,
        lambda m: asarray(np.ones(3)) @ m,
        lambda m: asarray(np.ones(3)).set(m),
        lambda m: clblas.matmul([m, m], np.ones(3)),
        lambda m: clblas.distributed.matmul(m[None], np.ones((3, 1))),
        lambda m: clblas.quantization.quantize(m, "int8"),
    ],
)
def test_masked_entries_are_refused(call, device):
    if not device.has_float64:
        pytest.skip("the device has no float64")
    call(np.ma.array([1.0, 500, 2], mask=False))
    with pytest.raises(TypeError, match="filled"):
        call(np.ma.array([1.0, 500, 2], mask=[0, 1, 0]))


@pytest.mark.parametrize("bit", ["neg", "conj"])
def test_a_tensor_with_a_lazy_sign_is_refused(bit):
    tensor = SimpleNamespace(__dlpack__=np.ones(2, "F").__dlpack__, **{f"is_{bit}": lambda: True})
    with pytest.raises(TypeError, match=f"resolve_{bit}"):
        asarray(tensor)


@needs_versions
def test_a_read_only_tensor_is_taken():
    host = np.broadcast_to(np.arange(3, dtype="f"), (2, 3))
    assert asarray(SimpleNamespace(__dlpack__=host.__dlpack__)).tolist() == [[0, 1, 2]] * 2


def test_a_producer_that_knows_no_versions():
    assert asarray(SimpleNamespace(__dlpack__=lambda: np.arange(2).__dlpack__())).tolist() == [0, 1]


@needs_versions
@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_an_export_has_the_version_asked_for_and_says_that_it_is_a_copy(dtype):
    x = asarray(np.ones(3, dtype))
    for old in x.__dlpack__(), x.__dlpack__(max_version=(0, 8)):
        assert dlpack._name_of(old) == b"dltensor"
    capsule = x.__dlpack__(max_version=(1, 1))
    start = dlpack._pointer_of(capsule, b"dltensor_versioned")
    major, flags = ctypes.c_uint32.from_address(start), ctypes.c_uint64.from_address(start + 24)
    assert (major.value, flags.value) == (1, 2)
