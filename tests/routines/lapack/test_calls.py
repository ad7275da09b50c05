"""How LAPACK's routines are called: stacks, recordings, work space and bad input."""

import numpy as np
import pytest
import scipy.linalg

import clblas
from clblas import lapack
from clblas.calls.registry import ROUTINES
from clblas.core.elements import FLOAT32, FLOAT64
from clblas.dispatch.self_check import SelfCheck
from clblas.runtime.plan import Plan
from clblas.runtime.programs import Programs
from clblas.workloads.recipes.lapack import lu_ratio, solution_ratio
from tests.families.real_devices import NO_KERNEL
from tests.families.test_any_parameters import as_gpu
from tests.routines.lapack.matrices import definite
from tests.support import assert_close, exact, on_device, random_array, skip_unless_supported


@pytest.mark.parametrize("layout", ["C", "padded F", "reversed"])
@pytest.mark.parametrize("n", [6, 70])
def test_a_stack_gives_what_its_members_do(n, layout, rng):
    a, b = definite(rng, (3, 3, n, n), FLOAT64), random_array(rng, (3, 3, n, 2), FLOAT64)
    a[1, 2, 4] = a[1, 2, :, 4] = 0
    for routine, operands in (
        (lapack.posv, (a, b)),
        (lapack.gesv, (a, b)),
        (lapack.trtri, (a,)),
        (lapack.trtrs, (a, b)),
        (lapack.potri, (a,)),
    ):
        flag = {lapack.trtri: "c", lapack.potri: "c", lapack.trtrs: "b"}.get(routine, "a")
        given = [on_device(each, layout=layout) for each in operands]
        *_, x, info = routine(*given, **{f"overwrite_{flag}": 1})
        for index in np.ndindex(3, 3):
            *_, own_x, own_info = routine(*(each[index] for each in operands))
            assert int(info[index]) == own_info == 5 * (index == (1, 2))
            assert_close(x[index], own_x, FLOAT64, n * n)


@pytest.mark.parametrize("name", ["potrf", "getrf", "linalg.solve", "linalg.qr"])
def test_a_stack_of_small_matrices_is_one_launch(name, rng):
    a = on_device(definite(rng, (2, 19, 16, 16), FLOAT64))
    arguments = {"linalg.solve": (a, a), "linalg.qr": (a, "reduced", "strict")}.get(name, (a,))
    with clblas.trace() as launches:
        ROUTINES[name if "." in name else f"lapack.{name}"](*arguments)
    assert [launch.family for launch in launches] == ["factor_stack"]


@pytest.mark.parametrize("n", [5, 100])
def test_a_recording_factors_and_solves_afresh(n, rng):
    a, b = clblas.zeros((n, n), "d"), on_device(random_array(rng, (n, 2), FLOAT64))
    with clblas.record() as recording:
        lu, pivots, info = lapack.dgetrf(a)
        solutions = [lapack.dgetrs(lu, pivots, b)[0], lapack.dposv(a, b)[1], lapack.dgels(a, b)[1]]
    recording.run()
    assert int(info) == 1
    a.set(values := definite(rng, (n, n), FLOAT64))
    recording.run()
    assert int(info) == 0
    for x in solutions:
        assert_close(x, np.linalg.solve(values, b.get()), FLOAT64, n * n)


def test_new_sizes_give_right_results_from_kept_plans(rng):
    for n in [*range(3, 30, 2), 66, 67, 69, 70]:
        a, b = definite(rng, (n + 5, n, n), FLOAT64), random_array(rng, (n + 5, n, 3), FLOAT64)
        for x in (
            lapack.gesv(on_device(a), on_device(b))[2],
            lapack.posv(on_device(a), on_device(b))[1],
        ):
            assert_close(x, np.linalg.solve(a, b), FLOAT64, n * n)
        q, r = clblas.linalg.qr(on_device(b))
        assert_close(q @ r, b, FLOAT64, n * n)


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["F", "C", "padded F"])
@pytest.mark.parametrize("overwrite", [0, 1])
def test_a_gpu_solves_with_the_factors_that_it_has_turned_back(
    overwrite, layout, device, pretend, rng
):
    """It factors a large square matrix by rows, whatever the order of its result."""
    pretend(**as_gpu(device))
    a, b = (random_array(rng, (1030, columns), FLOAT64) for columns in (1030, 2))
    lu, pivots, x, _ = map(np.asarray, lapack.dgesv(on_device(a, layout=layout), b, overwrite))
    assert lu_ratio(a, lu, pivots) < 1
    assert solution_ratio(a, b, x) < 1


class _PlannedError(Exception):
    pass


@pytest.mark.parametrize("shape", [(1000, 1000), (3162, 3162), (300_000, 33)])
@pytest.mark.parametrize("name", ["potrf", "getrf", "geqrf"])
def test_work_space_is_less_than_the_matrix(name, shape, monkeypatch):
    def submit(plan, *_, **__):
        raise _PlannedError(sum(plan.scratch_needs))

    a = clblas.empty((shape[1],) * 2 if name == "potrf" else shape, "f")
    monkeypatch.setattr(Plan, "submit", submit)
    # A plan knows its needs without any kernel being built.
    monkeypatch.setattr(SelfCheck, "failure", lambda *_: None)
    monkeypatch.setattr(Programs, "kernel", lambda *_: NO_KERNEL)
    monkeypatch.setattr(Programs, "lacks", lambda *_: False)
    with pytest.raises(_PlannedError) as raised:
        getattr(lapack, name)(a)
    assert raised.value.args[0] <= max(a.nbytes, 2**16)


def test_a_query_for_work_space_changes_nothing(rng):
    a = on_device(values := random_array(rng, (7, 5), FLOAT32))
    _, tau, work, _ = lapack.sgeqrf(a, lwork=-1, overwrite_a=1)
    lapack.sorgqr(a, tau, lwork=-1, overwrite_a=1)
    np.testing.assert_array_equal(a.get(), values)
    assert scipy.linalg.lapack.sgeqrf(values, lwork=int(work[0]))[-1] == 0


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0)])
def test_empty_operands(shape):
    for a in np.zeros(shape, "f"), clblas.zeros(shape, "f"):
        lu, pivots, info = lapack.getrf(a)
        qr, tau, *_ = lapack.geqrf(a)
        assert (pivots.shape, np.shape(info)) == (shape[:-1], shape[:-2])
        for *results, info in (
            lapack.posv(a, a),
            lapack.getrs(lu, pivots, a),
            lapack.getri(lu, pivots),
            lapack.potri(a),
            lapack.trtrs(a, a),
            lapack.orgqr(qr, tau),
            lapack.ormqr("L", "N", qr, tau, a, 1),
        ):
            assert results[0].shape == shape
            assert not np.asarray(info).any()


@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_empty_pivots_may_have_any_dtype(dtype):
    a, pivots = clblas.zeros((0, 0), "f"), clblas.zeros(0, dtype)
    assert lapack.getrs(a, pivots, a)[0].shape == lapack.getri(a, pivots)[0].shape == (0, 0)


def test_a_number_is_a_matrix_of_one_entry():
    skip_unless_supported(FLOAT64)
    for place in np.float64, on_device:
        a, b = place(4.0), place(8.0)
        for *_, x, _ in lapack.dgesv(a, b), lapack.dposv(a, b), lapack.dgetrs(a, [0], b):
            assert np.asarray(x).tolist() == 2
        assert np.asarray(clblas.linalg.cho_factor(a)[0]).tolist() == [[2]]


@pytest.mark.parametrize("n", [6, pytest.param(70, marks=pytest.mark.slow)])
def test_a_solution_may_overwrite_its_own_matrix(n, rng):
    values, pivots = definite(rng, (n, n), FLOAT64), np.arange(n)
    for routine, others in (lapack.gesv, ()), (lapack.potrs, ()), (lapack.getrs, (pivots,)):
        *_, wanted, _ = routine(values, *others, values[:, :2])
        for a in values.copy(), on_device(values):
            routine(a, *others, a[:, :2], overwrite_b=1)
            assert_close(a[:, :2], wanted, FLOAT64, n * n)


def test_pivots_out_of_range_are_refused():
    a = np.eye(3, dtype="f")
    for pivots in [0, 1, 3], [0, -1, 2], np.array([0, 1, 2**32 + 2]):
        with pytest.raises(IndexError, match="sgetrs: piv has"):
            lapack.sgetrs(a, pivots, a)
        x, _ = lapack.sgetrs(on_device(a), on_device(pivots), a)
        with pytest.raises(IndexError, match="pivots"):
            x.get()


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("potrf", [(2, 3)], "must be square"),
        ("potrf", [(2, 2), 2], "lower is 2"),
        ("posv", [(2, 2), (3,)], r"b has shape \(3,\)"),
        ("gesv", [(3, 2, 2), (4, 2, 2)], "broadcast"),
        ("getrs", [(2, 2), [0], (2,)], r"piv has shape \(1,\)"),
        ("getrs", [(2, 2), (2,), (2,)], "piv is of float32"),
        ("laswp", [(2, 2), [0, 1, 1]], "k1, k2, off and inc"),
        ("laswp", [(2, 2), [0, 1], 0, 1, 0, 0], "other than 0"),
        ("trtrs", [(2, 2), (2,), 0, 0, 0, 5], "lda is 5"),
        ("orgqr", [(2, 3), (2,)], "no more columns than rows"),
        ("orgqr", [(3, 2), (3,)], "at most 2 entries"),
        ("ormqr", ["L", "C", (3, 2), (2,), (3, 3), 9], "'N' or 'T'"),
        ("ormqr", ["R", "N", (3, 2), (2,), (3, 2), 9], "3 columns"),
        ("gels", [(2, 3), (2,)], "must have 3"),
    ],
)
def test_bad_input_is_named(name, arguments, message):
    given = [np.ones(each, "f") if isinstance(each, tuple) else each for each in arguments]
    with pytest.raises(clblas.Error, match=f"^s{name}: .*{message}"):
        getattr(lapack, "s" + name)(*given)


def test_routines_are_found_by_dtype():
    assert lapack.get_lapack_funcs(["getrf", "orgqr"], [np.ones(1, "F")]) == [
        lapack.cgetrf,
        lapack.cungqr,
    ]
    assert lapack.get_lapack_funcs("potrf", [np.ones(1, "e")]) is lapack.spotrf
    with pytest.raises(ValueError, match="no routine 'gemm'"):
        lapack.get_lapack_funcs("gemm")


@pytest.mark.parametrize("name", ["getrf", "lapack.getrf", "linalg.solve"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_they_are_not_found_among_the_blas(name, dtype):
    with pytest.raises(ValueError, match="no routine"):
        clblas.get_blas_funcs(name, dtype=dtype)


@pytest.mark.parametrize(("n", "columns"), [(5, 3), (5, 80), (90, 7)])
@pytest.mark.parametrize("side", [0, 1])
def test_trsm_takes_a_batch(side, n, columns, rng):
    a = definite(rng, (11, n, n), FLOAT64)
    b = random_array(rng, (11, columns, n) if side else (11, n, columns), FLOAT64)
    for matrices in a, a[0]:
        x = clblas.trsm_strided_batched(0.5, matrices, b, side, lower=1, trans_a=1)
        upper = np.tril(exact(matrices)).swapaxes(-1, -2)
        assert_close(x @ upper if side else upper @ x, b / 2, FLOAT64, n)
    with pytest.raises(ValueError, match="as many"):
        clblas.trsm_strided_batched(1, a[:2], b)
