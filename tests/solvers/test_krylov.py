import gc
import inspect
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest
import scipy.sparse as sp
from scipy.sparse import linalg

import clblas
from clblas import sparse
from clblas.core.elements import BY_DTYPE
from clblas.runtime.memory import BufferPool
from clblas.runtime.recorder import Recorder
from clblas.runtime.workspaces import workspace_of
from clblas.solvers import run
from clblas.workloads.patterns import pattern_of
from tests.solvers.systems import diffusion, relative_residual, tridiagonal
from tests.support import random_array

NAMES = ["cg", "bicgstab", "gmres"]
every_solver = pytest.mark.parametrize("name", NAMES)


def system_for(name, rng, dtype="d", side=20):
    a = diffusion(side, 0 if name == "cg" else 0.3, dtype)
    return a, random_array(rng, side * side, BY_DTYPE[np.dtype(dtype)])


def counted(solve, *arguments, **options):
    """x, info, and what the callback got at each iteration."""
    seen = []
    options |= {"callback_type": "pr_norm"} if solve.__name__ == "gmres" else {}
    return *solve(*arguments, callback=lambda x: seen.append(np.array(x)), **options), seen


@every_solver
def test_scipys_signature(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (sparse, linalg))
    for own, other in zip(ours.values(), theirs.values(), strict=False):
        assert (own.name, own.kind, own.default) == (other.name, other.kind, other.default)
    assert list(ours)[len(theirs) :] == ["queue", "wait_for"]


@pytest.mark.parametrize(
    "dtype", ["d", *(pytest.param(each, marks=pytest.mark.slow) for each in "fFD")]
)
@pytest.mark.parametrize("make", [lambda a: None, sparse.jacobi, sparse.ilu0], ids="-ji")
@every_solver
def test_it_follows_scipy(name, make, dtype, rng):
    (a, b), rtol = system_for(name, rng, dtype), 1e-9 if dtype in "dD" else 1e-4
    options = {"x0": b / 7, "rtol": rtol, "M": make(a)}
    x, info, ours = counted(getattr(sparse, name), sparse.asarray(a), b, **options)
    _, _, theirs = counted(getattr(linalg, name), a, b, **options)
    assert (info, x.dtype) == (0, dtype)
    assert relative_residual(a, x, b) <= rtol
    assert abs(len(ours) - len(theirs)) <= 3
    np.testing.assert_allclose(ours[:3], theirs[:3], rtol=0, atol=rtol)
    # With no callback, iterations are recorded and run past the end. That changes no bit.
    assert np.array_equal(getattr(sparse, name)(a, b, **options)[0], x)


@every_solver
def test_the_host_checks_convergence_only_now_and_then(name, rng, monkeypatch):
    a, b = system_for(name, rng)
    x, _, iterations = counted(getattr(sparse, name), a, b, rtol=1e-10)
    monkeypatch.setattr(run, "_SECONDS_BETWEEN_CHECKS", 1e6)
    fetched, get = [], clblas.Array.get
    monkeypatch.setattr(clblas.Array, "get", lambda array: fetched.append(1) or get(array))
    assert np.array_equal(getattr(sparse, name)(a, b, rtol=1e-10)[0], x)
    assert len(fetched) < len(iterations) / 3


class Doubled:
    def __init__(self, a):
        self.a = sparse.asarray(a / 2)

    def matvec(self, x):
        assert isinstance(x, clblas.Array)
        return 2 * (self.a @ x)


@every_solver
def test_every_kind_of_matrix(name, rng):
    a, b = system_for(name, rng, side=6)
    on_host = a.tocoo(), a.toarray(), Doubled(a), linalg.aslinearoperator(a)
    for given in *on_host, sparse.asarray(a), clblas.asarray(a.toarray()):
        for m in None, sp.diags_array(1 / a.diagonal()):
            x, info = getattr(sparse, name)(given, b[:, None], M=m, rtol=1e-10)
            assert (info, x.shape) == (0, b.shape)
            assert isinstance(x, np.ndarray) == any(given is each for each in on_host)
            assert relative_residual(a, x, b) <= 1e-10


@every_solver
def test_what_needs_no_iteration(name, rng):
    solve, (a, b) = getattr(sparse, name), system_for(name, rng, side=4)
    solution = linalg.spsolve(a, b)
    for matrix, right_side, options, expected in [
        (a, 0 * b, {"x0": b}, 0 * b),
        (a, b, {"x0": solution}, solution),
        (a, b, {"atol": 100}, 0 * b),
        (a, b, {"x0": "Mb", "M": np.linalg.inv(a.toarray())}, solution),
        (sp.csr_array((0, 0)), np.empty(0), {}, np.empty(0)),
    ]:
        x, info, seen = counted(solve, matrix, right_side, **options)
        assert (info, seen) == (0, [])
        np.testing.assert_allclose(x, expected, atol=1e-13)


@pytest.mark.parametrize("dtypes", ["bb", "Bh", "fb", "bf", "f?", "fe"])
@every_solver
def test_small_integers_are_solved_in_float64(name, dtypes):
    a, b = sp.csr_array(np.array([[4, 1], [1, 3]], dtypes[0])), np.array([1, 0], dtypes[1])
    x, info = getattr(sparse, name)(a, b, rtol=1e-12)
    assert (info, x.dtype) == (0, "d")
    np.testing.assert_allclose(x, [3 / 11, -1 / 11], rtol=1e-12)


@every_solver
def test_maxiter(name, rng):
    a, b = system_for(name, rng)
    (x, info), (theirs, _) = (getattr(m, name)(a, b, rtol=0, maxiter=3) for m in (sparse, linalg))
    assert info == 3
    np.testing.assert_allclose(x, theirs, atol=1e-10)


@pytest.mark.parametrize("kind", ["x", "pr_norm", "legacy"])
def test_the_callbacks_of_gmres(kind, rng):
    a, b = system_for("gmres", rng)
    ours, theirs, options = [], [], {"restart": 5, "maxiter": 7, "callback_type": kind}
    x, info = sparse.gmres(a, b, callback=ours.append, **options)
    expected = linalg.gmres(a, b, callback=lambda x: theirs.append(np.array(x)), **options)
    np.testing.assert_allclose(ours, theirs, atol=1e-12)
    np.testing.assert_allclose(x, expected[0], atol=1e-12)
    assert info == expected[1] == 7


def test_gmres_on_a_rotation_and_on_a_singular_matrix():
    x, info = sparse.gmres(sp.csr_array([[0.0, 1], [-1, 0]]), [1.0, 0])
    assert (x.tolist(), info) == ([0, 1], 0)
    x, info, seen = counted(sparse.gmres, sp.diags_array([2.0, 0]), [1.0, 1], maxiter=1000)
    assert info > 0
    assert x[0] == pytest.approx(0.5)
    assert np.abs(x).max() < 10
    assert len(seen) < 10


@pytest.mark.parametrize("dtype", ["d", "f", pytest.param("D", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("n", "restart"), [(6, None), (7, None), (30, None), (30, 30)])
def test_gmres_gives_the_least_residual_of_a_singular_system(n, restart, dtype):
    a, b = tridiagonal(n, dtype=dtype), np.eye(n, dtype=dtype)[0]
    a[0, 0] = a[-1, -1] = 1
    for m in None, sp.eye_array(n) / 3:
        x, info = sparse.gmres(a, b, restart=restart, maxiter=60, M=m)
        assert info == 60
        # No product with this matrix changes the mean of the residual.
        assert relative_residual(a, x, b) == pytest.approx(n**-0.5, rel=1e-4)


@pytest.mark.parametrize("dtype", ["d", "f"])
def test_gmres_does_not_take_rounding_errors_for_progress(dtype, rng):
    for n in range(3, 9):
        vectors, b = np.linalg.qr(rng.standard_normal((n, n)))[0], rng.standard_normal(n)
        a = sp.csr_array(vectors * np.arange(n) @ vectors.T, dtype=dtype)
        x, info = sparse.gmres(a, b.astype(dtype))
        assert info > 0
        assert np.linalg.norm(b - a @ x) == pytest.approx(abs(b @ vectors[:, 0]), rel=1e-3)


@pytest.mark.parametrize(
    ("dtype", "factor"),
    [
        *(("f", each) for each in (1e-35, 1e-22, 1e20, 1e35)),
        *(("d", each) for each in (1e-300, 1e300)),
        pytest.param("F", 1e20, marks=pytest.mark.slow),
    ],
)
@every_solver
def test_a_matrix_whose_square_is_out_of_range(name, dtype, factor):
    a = sp.csr_array(factor * np.array([[4, 1, 0], [1, 3, 1], [0, 1, 2]]), dtype=dtype)
    b = np.array([6, 10, 8], dtype)
    for m in None, sparse.jacobi(a), sp.eye_array(3):
        for size in 1, factor:
            x, info = getattr(sparse, name)(a, size * b, M=m)
            assert (info, x.dtype) == (0, dtype)
            np.testing.assert_allclose(x * (factor / size), [1, 2, 3], rtol=1e-5)


@pytest.mark.parametrize(("of_a", "of_m"), [(2.0**-700, 1), (2.0**700, 2.0**-700), (1, 2.0**700)])
@every_solver
def test_a_power_of_two_in_a_or_m_changes_no_bit(name, of_a, of_m, rng):
    (a, b), solve = system_for(name, rng, side=6), getattr(sparse, name)
    m = sp.diags_array(1 / a.diagonal())
    x, info = solve(of_a * a, b, M=of_m * m, rtol=1e-10)
    assert info == 0
    assert np.array_equal(of_a * x, solve(a, b, M=m, rtol=1e-10)[0])


@pytest.mark.parametrize("name", ["cg", "bicgstab"])
def test_a_breakdown(name):
    x, info = getattr(sparse, name)(sp.csr_array([[0.0, 1], [-1, 0]]), [1.0, 0])
    assert (x.tolist(), info) == ([0, 0], -11)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("place", ["a", "b", "x0", "m"])
@every_solver
def test_nan_ends_the_run_at_once(name, place, bad, rng):
    a, b = system_for(name, rng)
    x0, m = np.zeros(len(b)), sp.eye_array(len(b), format="csr")
    {"a": a.data, "b": b, "x0": x0, "m": m.data}[place][7] = bad
    _, info, seen = counted(getattr(sparse, name), a, b, x0, M=m)
    assert (info, seen) == (-1, [])


def test_a_residual_that_has_drifted(rng):
    a, b = tridiagonal(100, dtype="f"), rng.random(100, np.float32)
    x, info = sparse.cg(a, b, rtol=1e-10)
    assert 1e-10 < relative_residual(a, x, b) < 1e-3
    assert 0 < info <= 1000


@pytest.mark.parametrize("size", [1e-250, 1e250])
@every_solver
def test_a_right_side_whose_square_is_out_of_range(name, size, rng):
    a, b = system_for(name, rng, side=6)
    x, info = getattr(sparse, name)(a, size * b, rtol=1e-9)
    assert info == 0
    assert relative_residual(a, x / size, b) <= 1e-9


def test_an_out_of_order_queue_and_events(queue, rng):
    a, b = system_for("cg", rng)
    flags = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    unordered = cl.CommandQueue(queue.context, properties=flags)
    x, info = sparse.cg(a, b, rtol=1e-9, queue=unordered, wait_for=[cl.enqueue_marker(queue)])
    assert info == 0
    assert np.array_equal(x, sparse.cg(a, b, rtol=1e-9)[0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": np.ones((4, 3))}, r"A has shape \(4, 3\), but must be square"),
        ({"b": np.ones(3)}, r"b has shape \(3,\), but must be \(4,\)"),
        ({"x0": np.ones((4, 2))}, "x0 has shape"),
        ({"M": np.eye(3)}, "M has shape"),
        ({"M": "ilu"}, "M is 'ilu'"),
        ({"rtol": -1}, "rtol is -1"),
        ({"atol": np.nan}, "atol is nan"),
        ({"maxiter": 0}, "maxiter is 0"),
        ({"restart": 0}, "restart is 0"),
        ({"callback": 1}, "callback is 1"),
        ({"callback_type": "y"}, "callback_type is 'y'"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(clblas.Error, match=f"gmres: {message}"):
        sparse.gmres(**{"A": tridiagonal(4), "b": np.ones(4)} | changes)


@every_solver
def test_a_solver_gives_its_vectors_back_at_once(name, rng, monkeypatch):
    a, b = system_for(name, rng)
    b, buffers, take = clblas.asarray(b), weakref.WeakSet(), BufferPool.take
    monkeypatch.setattr(BufferPool, "give_back", lambda *_: None)
    monkeypatch.setattr(BufferPool, "take", lambda *size: buffers.add(new := take(*size)) or new)
    gc.disable()
    try:
        x, _ = getattr(sparse, name)(sparse.asarray(a), b)
        assert list(buffers) == [x.storage]
    finally:
        gc.enable()


def test_memory_is_linear_in_the_entries(queue, monkeypatch):
    """Even with a dense row and a dense column, which would fill in exact factors."""
    taken, take = [], BufferPool.take
    monkeypatch.setattr(BufferPool, "take", lambda pool, n: taken.append(n) or take(pool, n))

    def bytes_for_each_entry(n):
        hub = sp.csr_array((np.full(n, 1 / n), np.arange(n), np.append(0, np.full(n, n))))
        matrix = hub + hub.T + 9 * sp.eye_array(n) - pattern_of("stencil", n, 7)
        taken.clear()
        gc.collect()
        tracemalloc.start()
        a = sparse.asarray(matrix)
        assert sparse.cg(a.T, np.ones(n), M=sparse.ilu0(a))[1] == 0
        on_host = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([on_host, sum(taken)]) / matrix.nnz

    bytes_for_each_entry(20_000)
    scratch = sum(buffer.size for buffer in workspace_of(queue).scratch.buffers.values())
    small, large = bytes_for_each_entry(20_000), bytes_for_each_entry(200_000)
    assert (large < 1.1 * small).all()
    assert (large < 100).all()
    assert sum(b.size for b in workspace_of(queue).scratch.buffers.values()) < scratch + 2**20


def test_another_thread_may_use_the_matrix_while_a_solver_records(rng, monkeypatch):
    matrix, b = system_for("cg", rng)
    a, products, finish = sparse.asarray(matrix), [], Recorder.finish

    def multiply_and_finish(recorder):
        with ThreadPoolExecutor() as threads:
            products.append(threads.submit(a.matvec, b).result())
        return finish(recorder)

    monkeypatch.setattr(Recorder, "finish", multiply_and_finish)
    assert sparse.cg(a, b)[1] == 0
    np.testing.assert_allclose(products, [matrix @ b], atol=1e-13)
