"""Each refusal names the routine and the argument, and comes before anything is written."""

import numpy as np
import pyopencl as cl
import pytest
from pyopencl.array import Array

import clblas
from clblas.runtime import programs
from tests.support import Placed, on_device, to_host

# Arguments that work. A tuple stands for a device array of ones of that shape.
GOOD = {
    "sgemm": {"alpha": 1, "a": (2, 3), "b": (3, 4), "c": (2, 4), "overwrite_c": 1},
    "saxpy": {"x": (6,), "y": (6,)},
    "snrm2": {"x": (6,)},
    "srotm": {"x": (6,), "y": (6,), "param": (5,), "overwrite_x": 1},
    "sgemv": {"alpha": 1, "a": (2, 3), "x": (3,), "y": (2,), "overwrite_y": 1},
    "sgbmv": {"m": 3, "n": 3, "kl": 1, "ku": 1, "alpha": 1, "a": (3, 3), "x": (3,)},
    "ssbmv": {"k": 1, "alpha": 1, "a": (2, 3), "x": (3,)},
    "sspmv": {"n": 3, "alpha": 1, "ap": (6,), "x": (3,)},
    "sger": {"alpha": 1, "x": (2,), "y": (3,), "a": (2, 3), "overwrite_a": 1},
    "ssyr": {"alpha": 1, "x": (3,), "a": (3, 3), "overwrite_a": 1},
    "strsv": {"a": (3, 3), "x": (3,), "overwrite_x": 1},
    "ssymm": {"alpha": 1, "a": (2, 2), "b": (2, 3)},
    "ssyr2k": {"alpha": 1, "a": (2, 3), "b": (2, 3)},
    "strsm": {"alpha": 1, "a": (2, 2), "b": (2, 3), "overwrite_b": 1},
    "strmm": {"alpha": 1, "a": (2, 2), "b": (2, 3), "overwrite_b": 1},
    "matmul": {"a": (2, 2, 3), "b": (3, 4), "out": (2, 2, 4)},
    "saxpy_batched": {"x": (6,), "y": (6,), "n": 2, "a": 1, "offx": [0, 2], "offy": [0, 2]},
}
BAD = [
    ("sgemm", {"b": (2, 4)}, ValueError, r"op\(a\) is \(2, 3\) and op\(b\) is \(2, 4\)"),
    ("sgemm", {"c": (4, 2)}, ValueError, r"c has shape \(4, 2\), but must be \(2, 4\)"),
    ("sgemm", {"a": (2, 3, 2)}, ValueError, "a has shape .* must be a matrix"),
    ("sgemm", {"trans_a": 3}, ValueError, "trans_a is 3, but must be 0"),
    ("sgemm", {"trans_b": "T"}, TypeError, "trans_b is 'T', but must be 0"),
    ("sgemm", {"alpha": "2"}, TypeError, "alpha is '2', but must be a number"),
    ("sgemm", {"alpha": [[1], [1, 2]]}, TypeError, "alpha is .* but must be a number"),
    ("sgemm", {"alpha": None}, TypeError, "alpha is None"),
    ("sgemm", {"beta": 1j}, TypeError, "beta is 1j, but must be real"),
    ("sgemm", {"a": None}, TypeError, "a is None"),
    ("sgemm", {"a": "matrix"}, TypeError, "a is 'matrix', but must be an array"),
    ("sgemm", {"a": [[1, 2], [3]]}, TypeError, "a cannot be read"),
    ("sgemm", {"precision": "fast"}, ValueError, "precision is 'fast'.*tf32"),
    ("sgemm", {"queue": 0}, TypeError, "queue is 0"),
    ("sgemm", {"wait_for": [1]}, TypeError, "wait_for has 1"),
    ("sgemm", {"transa": 1}, TypeError, "unexpected keyword argument 'transa'.*trans_a"),
    ("saxpy", {"n": 7}, ValueError, "too few for n = 7"),
    ("saxpy", {"n": 2.5}, TypeError, "n is 2.5"),
    ("saxpy", {"n": 2**70}, ValueError, "too few for n"),
    ("saxpy", {"incx": 0}, ValueError, "incx is 0"),
    ("saxpy", {"incy": -2}, ValueError, "y has 6 entries.*incy = -2"),
    ("saxpy", {"offx": -1}, ValueError, "offx is -1"),
    ("saxpy", {"offy": 6}, ValueError, "offy is 6"),
    ("saxpy", {"a": (2,)}, ValueError, "a is an array .* must be one number"),
    ("snrm2", {"incx": -1}, ValueError, "incx is -1"),
    ("srotm", {"param": (4,)}, ValueError, "param has 4 entries"),
    ("sgemv", {"x": (2,)}, ValueError, "x has 2 entries"),
    ("sgemv", {"offy": 1}, ValueError, "y has 2 entries"),
    ("sgbmv", {"kl": -1}, ValueError, "kl is -1"),
    ("sgbmv", {"ku": 2}, ValueError, "a has shape .* 4 diagonals"),
    ("sgbmv", {"n": 2}, ValueError, "a has 3 columns"),
    ("ssbmv", {"k": 2}, ValueError, "3 diagonals"),
    ("ssbmv", {"lower": 2}, ValueError, "lower is 2"),
    ("sspmv", {"ap": (5,)}, ValueError, "ap has 5 entries"),
    ("sger", {"incx": 2}, ValueError, "incx is 2"),
    ("ssyr", {"n": 4}, ValueError, "too few for n = 4"),
    ("strsv", {"a": (3, 2)}, ValueError, "must be square"),
    ("strsv", {"diag": 2}, ValueError, "diag is 2"),
    ("strsv", {"trans": -1}, ValueError, "trans is -1"),
    ("ssymm", {"side": 1}, ValueError, "b must have 2 columns"),
    ("ssyr2k", {"b": (2, 4)}, ValueError, "one shape"),
    ("strsm", {"side": 2}, ValueError, "side is 2"),
    ("strsm", {"a": (3, 3)}, ValueError, "b must have 3 rows"),
    ("strmm", {"side": 1}, ValueError, r"a must be \(3, 3\)"),
    ("matmul", {"b": (4, 4)}, ValueError, "3 and 4 must be equal"),
    ("matmul", {"b": (3, 3, 4)}, ValueError, "do not broadcast"),
    ("matmul", {"b": ()}, ValueError, "scalar"),
    ("matmul", {"out": (2, 4)}, ValueError, "out has shape"),
    ("saxpy_batched", {"offx": [0, 5]}, ValueError, "offx = 5 needs 7"),
    ("saxpy_batched", {"offx": [0, -1]}, ValueError, "offx has -1"),
    ("saxpy_batched", {"offy": [0.5, 2]}, TypeError, "offy .* integers"),
    ("saxpy_batched", {"a": [1, 2, 3]}, ValueError, "one length"),
]


def refuse(name, changes, kind, message):
    given = GOOD[name] | changes
    placed = {
        key: Placed(np.ones(value, "f")) for key, value in given.items() if type(value) is tuple
    }
    with pytest.raises(clblas.Error, match=f"(?s)^{name}: .*{message}") as caught:
        getattr(clblas, name)(**given | {key: each.array for key, each in placed.items()})
    assert isinstance(caught.value, kind)
    for each in placed.values():
        each.assert_unchanged()


@pytest.mark.parametrize(("name", "changes", "kind", "message"), BAD)
def test_bad_argument(name, changes, kind, message):
    refuse(name, changes, kind, message)


@pytest.mark.parametrize(("name", "trans"), [("cherk", 1), ("csyrk", 2)])
def test_a_transpose_that_makes_no_sense(name, trans):
    with pytest.raises(clblas.Error, match=f"trans is {trans}"):
        getattr(clblas, name)(1, np.eye(2), trans=trans)


def test_a_device_array_is_never_converted():
    half = on_device(np.ones((3, 4)), "e")
    refuse("sgemm", {"b": half}, TypeError, "b is a device array of float16, but must be float32")
    whole = on_device(np.ones((3, 4)), "i")
    refuse("matmul", {"b": whole}, TypeError, "int32, but must be float32, like the others")
    with pytest.raises(TypeError, match="int32"):
        clblas.nrm2(on_device([1], "i"))


def test_operands_from_different_contexts(queue):
    context = cl.Context([queue.device])
    other = cl.CommandQueue(context)
    refuse(
        "sgemm",
        {"b": on_device(np.ones((3, 4)), "f", queue=other)},
        ValueError,
        "different OpenCL contexts",
    )
    refuse("sgemm", {"queue": other}, ValueError, "different OpenCL contexts")


def test_a_view_that_leaves_its_buffer(queue):
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 24)
    refuse(
        "saxpy",
        {"x": Array(queue, (6,), "f", data=buffer, offset=4)},
        ValueError,
        "outside its buffer",
    )
    refuse(
        "saxpy",
        {"x": Array(queue, (5,), "f", data=buffer, offset=2)},
        ValueError,
        "multiples of its item size",
    )


def test_float64_on_a_device_without_it(pretend):
    pretend(has_float64=False)
    with pytest.raises(clblas.Error, match=r"zgemm: .* cannot compute in complex128; use single"):
        clblas.zgemm(1, np.eye(2), np.eye(2))


def test_a_result_too_large_for_the_device():
    with pytest.raises(MemoryError, match=r"ssyrk: needs a buffer of .* split the problem"):
        clblas.ssyrk(1, np.ones((2**20, 1), "f"))


def test_running_out_of_memory_for_scratch(queue, monkeypatch):
    def fail(self, level, size):
        # Every driver refuses this at once, and with the code for a buffer that is too large.
        cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 0)

    monkeypatch.setattr("clblas.runtime.workspaces.Scratch.at_least", fail)
    refuse("strmm", {}, MemoryError, "out of memory.*clear_cache")


def test_a_failed_build_of_a_later_kernel(queue, monkeypatch):
    real_render = programs.render

    def is_gemm(template):
        return "gemm" in template and "solve" not in template

    def render(source):
        return real_render(source) + ("syntax error" if is_gemm(source.template) else "")

    monkeypatch.setattr(programs, "render", render)
    context = cl.Context([queue.device])
    own = cl.CommandQueue(context)
    a, b = Placed(np.eye(600, dtype="f") * 2, queue=own), Placed(np.ones((600, 4), "f"), queue=own)
    with pytest.raises(
        clblas.Error,
        match=r"(?s)strsm: .*no kernel for gemm.*newer driver.*failed to build gemm.*error",
    ):
        clblas.strsm(1, a.array, b.array, overwrite_b=1)
    b.assert_unchanged()


@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
def test_a_mask_of_integers_is_boolean_or_refused():
    q, v = np.ones((1, 1, 2, 2), "f"), np.array([[[[3, 4], [5, 6]]]], "f")
    for mask in on_device([1, 0], "f") > 0, np.array([1, 0], np.int8), np.array([1, 0]) != 0:
        assert to_host(clblas.nn.attention(q, q, v, mask)).ravel().tolist() == [3, 4, 3, 4]
    for mask in [1, 0], on_device([1, 0], np.int32), np.array([1, 0], np.uint8):
        with pytest.raises(TypeError, match=r"attention: mask is of .*int.*must be of bool"):
            clblas.nn.attention(q, q, v, mask)
