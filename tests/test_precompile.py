"""After `precompile`, the calls that it was told of build nothing."""

import json
import runpy
import sys

import numpy as np
import pyopencl as cl
import pytest

import clblas
import clblas.numpy as xp
from clblas import nn
from clblas.runtime.programs import Programs
from clblas.tuning.program import read_calls, run_program

PROGRAM = """
import clblas, numpy as np
from clblas import nn
queue = globals().get("queue")
words = clblas.asarray(np.full((40, 32), 0.125, "f"), queue=queue)
x = words[clblas.asarray([3, 1, 2], queue=queue)]
with clblas.record() as step:
    y = nn.linear(x, words[::-1], words[:, 0], "relu")
    y *= np.float32(2)
step.run()
assert (y.get() == 1.25).all()
assert clblas.elementwise.add([1.5, 2.5], 1, queue=queue).tolist() == [2.5, 3.5]
"""


@pytest.fixture
def fresh(queue):
    """A queue whose context has no kernels yet."""
    return cl.CommandQueue(cl.Context([queue.device]))


def test_a_programs_list_has_all_its_kernels_and_none_of_its_data(fresh, tmp_path, monkeypatch):
    (script := tmp_path / "program.py").write_text(PROGRAM)
    status, calls = run_program([sys.executable, str(script)], {})
    assert (status, b"0.125" in calls, b"2.5" in calls) == (0, False, False)
    (path := tmp_path / "my.calls").write_bytes(calls)
    assert read_calls(path)
    clblas.precompile(path, queue=fresh)
    monkeypatch.setattr(Programs, "_build", None)
    runpy.run_path(script, {"queue": fresh})


def test_a_list_that_was_written_by_hand(fresh, tmp_path, monkeypatch):
    row = {"routine": "axpy", "dtype": "float32", "size": [5000], "flags": [""], "count": 1}
    (path := tmp_path / "my.calls").write_text(json.dumps({"format": 1, "calls": [row]}))
    clblas.precompile(str(path), queue=fresh)
    monkeypatch.setattr(Programs, "_build", None)
    assert (clblas.saxpy(np.ones(5000), np.ones(5000), queue=fresh) == 2).all()


def test_public_functions_and_their_names(fresh, monkeypatch):
    x = clblas.asarray(np.full((256, 256), 2, np.float32), queue=fresh)
    clblas.precompile(["multiply", clblas.reductions.sum, xp.sqrt], queue=fresh)
    monkeypatch.setattr(Programs, "_build", None)
    assert (clblas.reductions.sum(xp.sqrt(x * x) * x[0] * 2, axis=0).get() == 2048).all()


@pytest.mark.parametrize(("dtype", "size"), [("int32", 500), ("float32", (2, 3, 40))])
def test_a_function_takes_more_dtypes_and_shapes_than_its_benchmark(
    dtype, size, fresh, monkeypatch
):
    x = clblas.asarray(np.ones(size, dtype), queue=fresh)
    clblas.precompile("add", dtype, size, queue=fresh)
    monkeypatch.setattr(Programs, "_build", None)
    assert ((x + x).get() == 2).all()


@pytest.mark.parametrize(
    ("wanted", "message"),
    [(nn.col2im, "col2im does not take arrays"), (3, "is no function"), ("nn.gemm", "no routine")],
)
def test_what_cannot_be_built_is_refused(wanted, message):
    with pytest.raises(clblas.Error, match=message):
        clblas.precompile(wanted)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"function": "os.system"}, "no function 'os.system'"),
        ({"args": [{"device": ["float32", [4], [-1], 0, 0]}]}, "starts before its memory"),
        ({"args": [{"device": ["float32", [-4], [1], 0, 0]}]}, "no array has the shape"),
        ({"args": [{"host": ["float31", [4], [4]]}]}, "it must be"),
    ],
)
def test_a_damaged_list_is_refused(call, message, tmp_path):
    builds = [{"function": "elementwise.exp", "args": [], "kwargs": {}} | call]
    (path := tmp_path / "my.calls").write_text(json.dumps({"format": 1, "builds": builds}))
    with pytest.raises(clblas.Error, match=f"precompile: .*my.calls.*{message}"):
        clblas.precompile(path)
