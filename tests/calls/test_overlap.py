"""An output that overlaps an input gives what separate arrays would."""

import contextlib

import numpy as np
import pytest
from pyopencl.array import Array

import clblas
from clblas.core.elements import FLOAT32
from clblas.routines.blas import members
from tests.support import assert_close, on_device, random_array, to_host

N = 200
# Each is called on a matrix m, with an input that shares memory with its output.
CALLS = {
    "axpy": lambda m, same: clblas.saxpy(same(m)[0, :-1], m[0, 1:]),
    "copy": lambda m, same: clblas.scopy(same(m)[0], m[0], incy=-1),
    "had": lambda m, same: clblas.shad(1, same(m)[:, 3], same(m)[0], 1, m[5], overwrite_z=1),
    "gemv": lambda m, same: clblas.sgemv(1, same(m), same(m)[1], 1, m[1], overwrite_y=1),
    "symv": lambda m, same: clblas.ssymv(1, same(m), same(m)[1], 1, m[:, 7], overwrite_y=1),
    "sbmv": lambda m, same: clblas.ssbmv(9, 1, same(m), same(m)[1], y=m[2], overwrite_y=1),
    "spmv": lambda m, same: clblas.sspmv(19, 1, same(m)[0], same(m)[0], y=m[0], overwrite_y=1),
    "trmv": lambda m, same: clblas.strmv(same(m), m[:, 90], overwrite_x=1),
    "trsv": lambda m, same: clblas.strsv(same(m), m[:, 90], diag=1, overwrite_x=1),
    "ger": lambda m, same: clblas.sger(1, same(m)[0], same(m)[:, 1], a=m, overwrite_a=1),
    "syr2": lambda m, same: clblas.ssyr2(1, same(m)[0], same(m)[1], a=m, overwrite_a=1),
    "gemm": lambda m, same: clblas.sgemm(1, same(m), same(m), 1, m, overwrite_c=1),
    "symm": lambda m, same: clblas.ssymm(1, same(m), same(m), 1, m, overwrite_c=1),
    "syr2k": lambda m, same: clblas.ssyr2k(1, same(m), same(m).T, 1, m, overwrite_c=1),
    "trmm": lambda m, same: clblas.strmm(1, same(m), m, overwrite_b=1),
    "trsm": lambda m, same: clblas.strsm(1, same(m), m, diag=1, overwrite_b=1),
    "omatcopy": lambda m, same: clblas.somatcopy(2, same(m), m, 1, 1),
    "matmul": lambda m, same: clblas.matmul(
        *[same(m).reshape(2, 2, 100, 100)] * 2, m.reshape(2, 2, 100, 100)
    ),
}


@pytest.mark.parametrize("place", [on_device, np.array], ids=["device", "host"])
@pytest.mark.parametrize("name", CALLS)
def test_output_overlaps_input(name, place, rng):
    values = random_array(rng, (N, N), FLOAT32) / 16
    shared, separate = place(values), place(values)
    CALLS[name](separate, lambda _: place(values))
    CALLS[name](shared, lambda m: m)
    assert not np.array_equal(to_host(shared), values)
    assert_close(shared, to_host(separate), FLOAT32, N)


def test_sub_buffers_of_one_buffer_are_seen_to_overlap(queue, device):
    if device.compute_capability:
        pytest.skip("releasing sub-buffers crashes NVIDIA's driver, even without clblas")
    whole = on_device(np.arange(4096), "f").base_data
    x, y = (
        Array(queue, (3000,), "f", data=whole.get_sub_region(at, 12_000)) for at in (1024, 2048)
    )
    expected = to_host(x)
    np.testing.assert_array_equal(to_host(clblas.scopy(x, y)), expected)


def test_blocks_of_one_matrix_are_not_copied():
    m = on_device(np.ones((8, 8)), "f")
    with clblas.trace() as launches:
        clblas.sgemm(1, m[:4, :4], m[4:, :4], 1, m[:4, 4:], overwrite_c=1)
    assert len(launches) == 1


@pytest.mark.parametrize("place", [on_device, np.array], ids=["device", "host"])
def test_swap_within_one_array(place):
    x = place(np.arange(4, dtype="f"))
    clblas.sswap(x, x, n=2, offy=2)
    clblas.sswap(x, x)
    assert to_host(x).tolist() == [2, 3, 0, 1]


def test_two_outputs_may_not_overlap():
    x = on_device(np.arange(4), "f")
    with pytest.raises(clblas.Error, match="x and y share memory"):
        clblas.sswap(x, x, n=3, offy=1)


@pytest.mark.parametrize("strides", [(0, 8, 4), (16, 4, 4), (8, 8, 4)])
def test_an_output_may_not_overlap_itself(queue, strides):
    stack = on_device(np.ones((3, 2, 2)), "f")
    c = Array(queue, (3, 2, 2), "f", data=stack.copy().base_data, strides=strides)
    with pytest.raises(ValueError, match=r"c is written to, but .* overlaps itself"):
        clblas.gemm_strided_batched(1, stack, stack, 0, c, overwrite_c=1)


def test_members_of_a_batch_overlap_exactly_when_they_share_an_entry(rng):
    for _ in range(1500):
        rows, columns, count = rng.integers(1, 5, 3).tolist()
        gap, offsets = rows + int(rng.integers(6)), rng.integers(60, size=count + 1)
        batch, steps = members.matrices("c", offsets, (rows, columns), gap), np.arange(rows)
        if rng.random() < 0.3:
            batch, steps = members.vectors("c", offsets, columns, -gap), np.zeros(1, int)
        entries = offsets[:, None, None] + gap * np.arange(columns)[:, None] + steps
        is_apart = len(np.unique(entries)) == entries.size
        with contextlib.nullcontext() if is_apart else pytest.raises(ValueError, match="overlap"):
            batch._check_apart()
