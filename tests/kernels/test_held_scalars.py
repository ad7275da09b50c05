"""A scalar that lies on the device gives what the same one gives from the host."""

import numpy as np
import pytest

import clblas
from clblas.core.elements import COMPLEX64, FLOAT16, FLOAT32, FLOAT64
from clblas.core.functions import FUNCTIONS
from clblas.core.lines import Lines
from clblas.core.views import LOWER, MIRRORED
from clblas.families.arrays.apply_function import apply_function
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.gemm.multiply import multiply
from clblas.families.gemm.pieces import tiles_in
from clblas.families.gemm.product import Product
from clblas.families.gemm.rounds import Model
from clblas.families.gemm.solve_matrix import solve_matrix
from clblas.families.level1.map import Map, map_vectors
from clblas.families.level2.matvec import multiply_vector
from clblas.families.level2.matvec_problem import Matvec
from clblas.families.level2.rank_update import Term, update_rank
from clblas.families.nn.attention import attend
from clblas.families.nn.attention_problem import Attention
from tests.kernels.support import Bench, skip_unless_present
from tests.support import assert_close, exact, random_array

slow = pytest.mark.slow


def check_update(update, inputs, old, element, formula, terms=1):
    """Check `update(plan, alpha, *inputs, beta, output)` against alpha formula + beta output.

    What a zero multiplies is all NaN. The families of each run are returned.
    """
    term, families = formula(*map(exact, inputs)), []
    for alpha, beta, (holds_alpha, holds_beta) in [
        (0.5, -2, (True, True)),
        (0.5, 0, (False, True)),
        (0.5, 0, (True, False)),
        (0, -2, (True, False)),
        (0, 0, (True, True)),
        (0, 1, (True, True)),
    ]:
        bench, before = Bench(), old.copy() if beta else np.full_like(old, np.nan)
        if (alpha, beta) == (0, 1):
            before.flat[:2] = before.flat[-2:] = -0.0, np.inf
        views = [bench.view(each if alpha else np.full_like(each, np.nan)) for each in inputs]
        output = bench.view(before)
        update(
            bench.plan,
            bench.scalar(alpha, element, held=holds_alpha),
            *views,
            bench.scalar(beta, element, held=holds_beta),
            output,
        )
        result = bench.result(output)
        if (alpha, beta) == (0, 1):
            assert result.tobytes() == before.tobytes()
        else:
            assert_close(result, alpha * term + beta * exact(old), element, terms)
        families.append(bench.families)
    return families


def check_gemm(family, element, size, launches, device, rng):
    skip_unless_present(family, device, element)
    m, n, k = size
    a, b, c = (random_array(rng, shape, element) for shape in ((m, k), (k, n), (m, n)))

    def update(plan, *operands):
        multiply(plan, Product(*operands))

    with clblas.override_parameters(family, {"split": 8} if family == "gemm_tiled" else {}):
        for families in check_update(update, (a, b), c, element, np.matmul, k):
            assert families == [family] * launches


@pytest.mark.parametrize(
    ("family", "element", "size", "launches"),
    [
        ("gemm_direct", COMPLEX64, (21, 19, 7), 1),
        ("gemm_packed", FLOAT32, (70, 50, 40), 1),
        ("gemm_tiled", FLOAT32, (20, 24, 4100), 2),
        pytest.param("gemm_tiled", FLOAT16, (150, 140, 40), 1, marks=slow),
        ("gemm_mma", FLOAT64, (296, 280, 72), 1),
        ("gemm_mma", FLOAT16, (295, 281, 72), 1),
        ("gemm_hopper", FLOAT16, (296, 280, 328), 1),
    ],
    ids=str,
)
def test_gemm_whole_and_with_split_k(family, element, size, launches, device, rng):
    check_gemm(family, element, size, launches, device, rng)


@pytest.mark.parametrize(
    ("family", "size"), [("gemm_mma", (40, 72, 20000)), ("gemm_hopper", (128, 128, 20000))], ids=str
)
@pytest.mark.parametrize("launches", [1, 2], ids=["joined by the kernel", "by a second launch"])
def test_both_kinds_of_split_k_on_tensor_cores(family, size, launches, device, rng, monkeypatch):
    # The cost model's own choice differs from card to card.
    def one_way(model, paces, *_):
        tile = next(iter(paces))
        return [(0, tile, 8, tiles_in(model._m, model._n, tile) if launches == 1 else 0)]

    monkeypatch.setattr(Model, "_candidates", one_way)
    check_gemm(family, FLOAT16, size, launches, device, rng)


def test_copy_matrix(rng):
    a, b = (random_array(rng, (37, 41), COMPLEX64) for _ in range(2))

    def update(plan, alpha, a, beta, b):
        copy_matrix(plan, a, b, alpha, beta)

    check_update(update, (a,), b, COMPLEX64, lambda a: a)


@pytest.mark.parametrize(
    ("family", "structure"),
    [
        ("matvec_direct", 0),
        ("matvec_streamed", LOWER | MIRRORED),
        pytest.param("matvec_streamed", 0, marks=slow),
        pytest.param("matvec_tiled", LOWER | MIRRORED, marks=slow),
    ],
)
def test_matvec(family, structure, rng):
    a, x, y = (random_array(rng, shape, FLOAT32) for shape in ((72, 72), 72, 72))

    def update(plan, alpha, a, x, beta, y):
        multiply_vector(plan, Matvec(alpha, Lines.full(a.structured(structure)), x, beta, y))

    with clblas.override_parameters(family):
        runs = check_update(update, ((a + a.T) / 2, x), y, FLOAT32, np.matmul, 72)
    assert all(set(families) == {family} for families in runs)


def test_had(rng):
    x, y, z = (random_array(rng, 5000, FLOAT32) for _ in range(3))

    for alpha, beta in (0.5, -2), (0, 3), (2, 0):
        bench = Bench()
        views = [
            bench.view(each if factor else np.full_like(each, np.nan))
            for each, factor in ((x, alpha), (y, alpha), (z, beta))
        ]
        scalars = (bench.scalar(value, FLOAT32, held=True) for value in (alpha, beta))
        map_vectors(bench.plan, Map("hadamard", tuple(views), *scalars))
        assert_close(bench.result(views[2]), alpha * exact(x) * y + beta * exact(z), FLOAT32)


@pytest.mark.parametrize("alpha", [0, 0.5])
def test_axpy_and_a_rank_two_update(alpha, rng):
    x, y, a = (random_array(rng, shape, FLOAT16) for shape in (50, 50, (50, 50)))
    given = x if alpha else np.full_like(x, np.nan)

    bench = Bench()
    target, factor = bench.view(y), bench.scalar(alpha, FLOAT16, held=True)
    map_vectors(bench.plan, Map("axpy", (bench.view(given), target), factor))
    assert_close(bench.result(target), alpha * exact(x) + y, FLOAT16)

    bench = Bench()
    target, factor = bench.view(a), bench.scalar(alpha, FLOAT16, held=True)
    u, v = bench.view(given), bench.view(y)
    update_rank(bench.plan, Lines.full(target), Term(factor, u, v), Term(factor, v, u))
    outer = np.outer(exact(x), y)
    assert_close(bench.result(target), a + alpha * (outer + outer.T), FLOAT16, 2)


def test_scaling_by_one_keeps_an_infinity():
    x = np.array([complex(np.inf, 1), 2j], np.complex64)
    for factor, given, expected in (1, x, x), (2j, x[1:], [-4]):
        bench = Bench()
        view = bench.view(given)
        map_vectors(bench.plan, Map("scale", (view,), bench.scalar(factor, COMPLEX64, held=True)))
        np.testing.assert_array_equal(bench.result(view), expected)


def test_the_arguments_of_a_function():
    bench = Bench()
    x = bench.view(np.array([np.nan, np.inf, -np.inf, 4], "f"))
    given = (bench.scalar(value, FLOAT32, held=value != 2) for value in (1, 2, 3))
    apply_function(bench.plan, FUNCTIONS["nan_to_num"], x, x, *given)
    assert bench.result(x).tolist() == [1, 2, 3, 4]


@slow
def test_a_triangular_solve(rng):
    a = np.tril(random_array(rng, (150, 150), FLOAT32)) / 150 + np.eye(150, dtype="f")
    b, bench = random_array(rng, (150, 9), FLOAT32), Bench()
    alpha, target = bench.scalar(3, FLOAT32, held=True), bench.view(b)
    solve_matrix(bench.plan, alpha, bench.view(a).structured(LOWER), target)
    assert_close(bench.result(target), np.linalg.solve(exact(a), 3 * exact(b)), FLOAT32, 150)


def test_the_scale_of_attention(rng):
    q, k, v = (random_array(rng, (1, 2, 150, 64), FLOAT16) for _ in range(3))
    bench = Bench()
    out, scale = bench.view(np.zeros_like(v)), bench.scalar(0.75, FLOAT16, held=True)
    attend(bench.plan, Attention(*map(bench.view, (q, k, v)), None, out, scale, False))
    weights = np.exp(0.75 * exact(q) @ exact(k).swapaxes(2, 3))
    assert_close(bench.result(out), weights @ v / weights.sum(3, keepdims=True), FLOAT16, 64)
