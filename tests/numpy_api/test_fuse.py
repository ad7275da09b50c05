import contextvars
import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clblas
import clblas.numpy as xp
from clblas.array import graph
from tests.numpy_api.support import assert_same, on_both, outcome
from tests.routines.arrays.strategies import examples, generators, shapes
from tests.support import DEVICE_LAYOUTS, on_device

_rng = np.random.default_rng(1)
ARRAYS = {
    "u": _rng.random((21, 37), np.float32),
    "v": _rng.random(37, np.float32),
    "k": _rng.integers(0, 9, (21, 1)),
    "z": _rng.random(37) + 1j,
}
SMALL = {name: each[:3, :5] if each.ndim > 1 else each[:5] for name, each in ARRAYS.items()}
slow = pytest.mark.slow


def launches_of(text, arrays=ARRAYS):
    traces = []

    def run(text, names):
        with clblas.trace() as launches:
            traces.append(launches)
            # Only the results are left when the copy of the names goes.
            return clblas.fuse(lambda: outcome(text, dict(names)))()

    assert_same(*on_both(text, arrays, run=run))
    return len(traces[0])


@pytest.mark.parametrize(
    ("text", "launches"),
    [
        ("a = np.exp(-u) * v; a + 1, np.where(a > 0.2, k, 0)", 1),
        ("u[1:-1, 1:-1] - (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4", 1),
        ("d = v - v[:, None]; p = (d**2 + 1) ** -1.5; (d * p).sum(1), p.max(1), d", 1),
        pytest.param("u[1:] = v * k[1:] + 2; u", 1, marks=slow),
        pytest.param("a = u * 2; a += v; a *= a; a", 1, marks=slow),
        pytest.param("abs(z * z.astype('F') + u).astype('f').clip(0, 2).sum(0)", 1, marks=slow),
        pytest.param("e = np.exp(u); e / e.sum(1, keepdims=True)", 2, marks=slow),
        pytest.param("(u * u).mean(1), (u + v).mean(1)", 2, marks=slow),
        pytest.param("(u.T + 1).T @ (v * 2)", 3, marks=slow),
    ],
)
def test_launches(text, launches):
    assert launches_of(text) == launches


@pytest.mark.parametrize(
    "text",
    [
        "a = u * 2; u[0] = 9; a, u",
        "u[1:] = u[:-1] + 1; u",
        "a = u + 1; b = a * 2; a[0] = 9; a, b",
        "a = u + 1; b = a * 2; a += 1; a, b",
        "a = u + 1; u += a; a, u",
        "a = u + 1; a[1:][:] = 9; a",
        "s = (u * 2).sum(); t = s; s += 1; s, t",
        "a = u + 1; (1 if a.max() > 1 else 0), a",
    ],
)
def test_writes_and_branches_mean_what_they_do_outside(text):
    launches_of(text, SMALL)


@pytest.mark.parametrize(
    "write",
    [lambda y: clblas.sscal(0, y), lambda y: y.set(np.zeros(5, "f")), lambda y: y.fill(0)],
)
def test_any_write_to_a_global_comes_after_what_read_it(write):
    y = xp.asarray(SMALL["v"])

    @clblas.fuse
    def function():
        doubled = y * 2
        write(y)
        return doubled

    assert_same(function(), SMALL["v"] * 2)


def test_numbers_are_pythons_own_at_every_call_and_build_no_kernel():
    x, settings = xp.asarray(SMALL["v"]), {"rate": 0.5}
    function = clblas.fuse(lambda t: x * math.sqrt(t) + settings["rate"])
    function(2.0)
    programs = clblas.runtime.workspaces.workspace_of(x.queue).programs._programs
    built, settings["rate"] = len(programs), 0.0
    assert_same(function(1.0), SMALL["v"])
    assert len(programs) == built


def test_a_result_that_escapes_is_computed_even_after_an_error():
    x, kept = xp.asarray(SMALL["v"]), []

    @clblas.fuse
    def function():
        kept.append(x * 2)
        return x + xp.ones(2)

    with pytest.raises(ValueError, match=r"add: .* \(5,\) and \(2,\), which do not broadcast"):
        function()
    x[...] = 0
    assert type(kept[0]) is clblas.Array
    assert_same(kept[0], SMALL["v"] * 2)


@pytest.mark.parametrize("number", [256, -1])
def test_a_number_that_does_not_fit_is_refused_at_its_own_step(number):
    x = xp.asarray([1, 2], "u1")

    @clblas.fuse
    def function():
        with pytest.raises(ValueError, match=f"add: x2 is {number}, which uint8 cannot hold"):
            x + number

    function()


def test_nothing_is_put_off_in_a_context_that_outlives_the_function():
    x, context = xp.asarray(SMALL["v"]), clblas.fuse(contextvars.copy_context)()
    results = context.run(lambda: x * 2), context.run(clblas.fuse(lambda: x * 2))
    x[...] = 0
    assert_same(results, [SMALL["v"] * 2] * 2)


def test_several_threads_may_ask_for_one_result_at_once(monkeypatch):
    x, run_task, tasks = xp.asarray(SMALL["v"]), graph.run_task, []

    def slowly(*args):
        tasks.append(args)
        time.sleep(0.05)
        return run_task(*args)

    monkeypatch.setattr(graph, "run_task", slowly)
    with ThreadPoolExecutor(3) as pool:
        fetched = clblas.fuse(lambda: [*pool.map(np.asarray, [x * 2] * 3)])()
    np.testing.assert_array_equal(fetched, [SMALL["v"] * 2] * 3)
    assert len(tasks) == 1


def test_it_is_recorded_and_may_record():
    x = xp.asarray(SMALL["v"])
    with clblas.record() as outer:
        y = clblas.fuse(lambda: x * 2 + 1)()

    @clblas.fuse
    def function():
        before = x * 2
        with clblas.record() as inner:
            x.__iadd__(1)
        inner.run()
        return before

    assert_same(function(), SMALL["v"] * 2)
    outer.run()
    assert_same(y, (SMALL["v"] + 1) * 2 + 1)


@slow
@pytest.mark.parametrize(
    "text",
    [
        "sum(u[n : n + 2, n % 5 :][:, :30] * (n + 1.5) for n in range(19)).sum(0)",
        "sum(np.cos(v * n) for n in range(150))",
        "[u * n + v for n in range(40)]",
        "a = u.astype('e'); (a * 3.3 + a).astype('f'), (a * a).sum(1, 'f')",
    ],
)
def test_more_than_fits_in_a_kernel_and_narrow_steps(text):
    assert launches_of(text) < 30


def check_reduction(shape, layout, rng):
    x = rng.integers(-9, 9, shape)
    y = rng.integers(-9, 9, [n if rng.integers(2) else 1 for n in shape])
    axes = tuple(np.flatnonzero(rng.integers(0, 2, len(shape))).tolist())
    text = f"d = x - y; (d * d).sum({axes}), d.max({axes}, initial=-3), d"
    run = clblas.fuse(lambda text, names: outcome(text, dict(names)))
    assert_same(*on_both(text, {"x": x, "y": y}, lambda a: on_device(a, layout=layout), run))


@slow
@examples
@given(shapes(longest=19), st.sampled_from(DEVICE_LAYOUTS), generators)
def test_any_reduction(any_device, shape, layout, rng):
    check_reduction(shape, layout, rng)


@slow
@pytest.mark.parametrize("shape", [(1, 300_001), (70_001, 3), (2500, 300), (2,) * 13])
def test_reductions_in_slices_and_of_many_axes(shape, rng, any_device):
    for _ in range(4):
        check_reduction(shape, rng.choice(["C", "F", "reversed"]), rng)
