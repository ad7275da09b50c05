"""`gemm` and `matmul` on host arrays that the device cannot hold."""

import threading

import numpy as np
import pyopencl as cl
import pytest
from numpy.lib.stride_tricks import as_strided

import clblas
from clblas.core.elements import BFLOAT16, COMPLEX64, ELEMENTS, FLOAT16, FLOAT32
from clblas.errors import OutOfMemoryError, RecordingError
from tests.support import HOST_LAYOUTS, Placed, assert_close, check_call, exact, random_array

M, N, K = 150, 130, 420


@pytest.fixture(autouse=True)
def _small_buffers(pretend):
    pretend(max_buffer_bytes=2**15)


def operands(rng, element, *shapes):
    return (random_array(rng, shape, element) for shape in shapes or ((M, K), (K, N), (M, N)))


@pytest.mark.parametrize(
    "element",
    [
        pytest.param(each, marks=[] if each in (FLOAT32, FLOAT16) else [pytest.mark.slow])
        for each in ELEMENTS
    ],
    ids=str,
)
@pytest.mark.parametrize("overwrite", [0, 1])
def test_gemm_with_any_layouts_and_flags(element, overwrite, either_memory, teams, rng):
    a, b, c = operands(rng, element)
    alpha, beta = (0.5 - 1j, 2j) if element.is_complex else (0.5, -2.0)
    expected = alpha * exact(a) @ exact(b) + beta * exact(c)
    for trans_a, trans_b in (0, 1), (2, 0), (1, 2):
        arguments = {
            "alpha": alpha,
            "a": (a, a.T, a.conj().T)[trans_a],
            "b": (b, b.T, b.conj().T)[trans_b],
            "beta": beta,
            "c": c,
            "trans_a": trans_a,
            "trans_b": trans_b,
            "overwrite_c": overwrite,
        }
        check_call(clblas.gemm, arguments, expected, rng, K, HOST_LAYOUTS, ["c"][:overwrite])
    assert len(teams) == 3
    assert teams[0].tile[0] < M
    assert teams[0].workers[0].depth < K


def test_gemm_keeps_scipys_conventions(teams, rng):
    a, b = rng.integers(-9, 9, (M, K)), rng.integers(-9, 9, (K, N))
    nans = np.full((M, N), np.nan, "f")
    result = clblas.sgemm(1.0, a, b, 0.0, nans)
    np.testing.assert_array_equal(result, a @ b)
    assert (result.dtype, result.flags.f_contiguous, np.isnan(nans).all()) == ("f", True, True)
    np.testing.assert_array_equal(clblas.sgemm(0.0, a * np.nan, b, 2.0, result), 2 * result)
    np.testing.assert_array_equal(clblas.sgemm(1.0, a[:, :0], b[:0], 2.0, result), 2 * result)
    np.testing.assert_array_equal(clblas.sgemm(1.0, a, b[:, 0]), a @ b[:, :1])
    assert len(teams) == 4


@pytest.mark.parametrize("element", [FLOAT16, pytest.param(BFLOAT16, marks=pytest.mark.slow)])
def test_a_narrow_sum_is_rounded_once(element, teams):
    # Each step adds less than half of the spacing of the narrow type at the total.
    a, b = np.ones((128, 4097), element.dtype), np.full((4097, 128), 2**-9, element.dtype)
    b[0] = 2048
    expected = np.full((128, 128), 2056, "f")
    np.testing.assert_array_equal(clblas.matmul(a, b), expected.astype(element.dtype))
    np.testing.assert_array_equal(clblas.matmul(a, b, np.empty_like(expected)), expected)
    assert teams[0].workers[0].depth < 512


@pytest.mark.parametrize(
    "shapes",
    [
        ((M, K), (K,)),
        ((K,), (K, N)),
        ((9000,), (9000,)),
        ((700, 5, 6), (700, 6, 7)),
        ((3, 1, 40, 50), (4, 50, 30)),
        ((30, 20, 5, 6), (6, 7)),
        ((6,), (30, 70, 6, 7)),
        ((2, M, K), (K, N)),
    ],
    ids=str,
)
def test_matmul_with_vectors_and_stacks(shapes, either_memory, teams, rng):
    a, b = operands(rng, FLOAT32, *shapes)
    result = clblas.matmul(Placed(a, rng.choice(HOST_LAYOUTS)).array, b)
    assert_close(result, exact(a) @ exact(b), FLOAT32, a.shape[-1])
    assert len(teams) == 1
    assert isinstance(result, float) or result.flags.c_contiguous


@pytest.mark.parametrize("b_shape", [(K, N), (K,)])
def test_the_bias_and_the_activation_come_after_the_whole_sum(b_shape, either_memory, teams, rng):
    a, b = operands(rng, FLOAT32, (M, K), b_shape)
    product = exact(a) @ exact(b)
    bias = random_array(rng, product.shape[-1:], FLOAT32)
    out = Placed(np.zeros(product.shape, "f"), "host padded C")
    assert clblas.matmul(a, b, out.array, bias=bias, activation="relu") is out.array
    assert_close(out.values(), np.maximum(product + bias, 0), FLOAT32, K)
    assert len(teams) == 1


def test_an_output_may_overlap_its_inputs(teams, rng):
    a = rng.integers(-9, 9, (M, M)).astype("f")
    square, before, expected = a.copy(), a.copy(), a @ a.T
    clblas.matmul(square, square.T, square)
    np.testing.assert_array_equal(square, expected)
    clblas.sgemm(1.0, a, a, 1.0, a, trans_b=1, overwrite_c=1)
    np.testing.assert_array_equal(a, expected + before)
    assert len(teams) == 2


def test_it_waits_for_events_and_shows_in_a_trace(queue, teams):
    a, event = np.zeros((M, M), "f"), cl.UserEvent(queue.context)

    def fill():
        a[...] = 1
        event.set_status(cl.command_execution_status.COMPLETE)

    threading.Timer(0.1, fill).start()
    with clblas.trace() as launches:
        assert (clblas.sgemm(1.0, a, a, wait_for=[event]) == M).all()
    assert len(launches) > len(teams) == 1


def test_operands_that_fit_one_by_one_but_not_together(pretend, teams):
    pretend(shares_host_memory=False, max_buffer_bytes=2**19, memory_bytes=2**19)
    a, b = np.ones((300, 300), "f"), np.ones((300, 300), "f")
    assert (clblas.sgemm(1.0, a, b) == 300).all()
    assert len(teams) == 1
    with pytest.raises(OutOfMemoryError, match=r"add: needs 1,.* bytes .* has 524,288; split"):
        clblas.elementwise.add(a, b)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"b": np.ones((K + 1, N))}, "as many rows"),
        ({"c": np.ones((N, M))}, r"c has shape \(130, 150\), but must be \(150, 130\)"),
        ({"c": as_strided(np.ones(N, "f"), (M, N), (0, 4)), "overwrite_c": 1}, "overlaps itself"),
        ({"precision": "loose"}, "precision is 'loose'"),
        ({"alpha": 1j}, "must be real"),
    ],
)
def test_gemm_refuses_what_it_refuses_of_small_arrays(arguments, words):
    with pytest.raises(clblas.Error, match=f"sgemm: .*{words}"):
        clblas.sgemm(**{"alpha": 1, "a": np.ones((M, K)), "b": np.ones((K, N))} | arguments)


@pytest.mark.parametrize(
    ("element", "arguments", "words"),
    [
        (FLOAT32, {"bias": np.ones(M, "f")}, r"bias has shape \(150,\), but must be \(130,\)"),
        (FLOAT32, {"out": np.ones((M, N))}, "must be an array of float32"),
        (COMPLEX64, {"activation": "relu"}, "an activation needs"),
    ],
)
def test_matmul_refuses_what_it_refuses_of_small_arrays(element, arguments, words):
    with pytest.raises(clblas.Error, match=f"matmul: .*{words}"):
        clblas.matmul(np.ones((M, K), element.dtype), np.ones((K, N), element.dtype), **arguments)


def test_what_cannot_go_in_tiles_says_what_the_limit_is():
    a, limit = np.ones((M, M), "f"), "needs a buffer of 90,000 bytes, but the largest .* is 32,768"
    with pytest.raises(OutOfMemoryError, match=f"ssyrk: {limit}"):
        clblas.ssyrk(1.0, a)
    with pytest.raises(OutOfMemoryError, match=f"sgemm: {limit}"):
        clblas.sgemm(1.0, a, clblas.zeros((M, 2), "f"))
    with pytest.raises(RecordingError, match="sgemm: a is on the host"), clblas.record():
        clblas.sgemm(1.0, a, a)


def test_a_result_too_large_for_the_host():
    side = np.broadcast_to(np.float32(1), (2**28, 1))
    with pytest.raises(OutOfMemoryError, match=r"sgemm: the host has no memory .* numpy.memmap"):
        clblas.sgemm(1, side, side.T)
