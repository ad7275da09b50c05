import numpy as np
import pytest
import scipy.sparse as sp

import clblas
from clblas import sparse
from clblas.core.elements import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64
from clblas.workloads.case import Case
from tests.families.forcing import forced
from tests.families.real_devices import CARDS, planned
from tests.families.test_any_parameters import as_gpu
from tests.support import LAYOUTS, Placed, assert_close, exact, random_array

GPU_FAMILIES = ["sparse_rows", "sparse_tiled"]


def with_rows(rng, lengths, columns, element=FLOAT32):
    """Small integers, whose sums are exact in any order."""
    indices = np.concatenate([rng.choice(columns, n, replace=False) for n in lengths])
    values = rng.integers(-3, 4, len(indices)).astype(element.dtype)
    return sp.csr_array(
        (values, indices, np.append(0, np.cumsum(lengths))), (len(lengths), columns)
    )


@pytest.mark.parametrize(
    "element",
    [FLOAT32, COMPLEX64, *(pytest.param(e, marks=pytest.mark.slow) for e in (FLOAT64, COMPLEX128))],
    ids=str,
)
@pytest.mark.parametrize("columns", [(), (5,)], ids=["vector", "matrix"])
def test_every_form_in_every_layout(element, columns, rng):
    dense = random_array(rng, (70, 50), element) * (rng.random((70, 50)) < 0.2)
    a = sparse.asarray(sp.coo_array(dense))
    forms = (a, dense), (a.T, dense.T), (a.conj(), dense.conj()), (a.H, dense.conj().T)
    for turn, layout in enumerate(dict.fromkeys(LAYOUTS)):
        ours, matrix = forms[turn % 4]
        x = Placed(random_array(rng, (matrix.shape[1], *columns), element), layout)
        out = Placed(random_array(rng, (len(matrix), *columns), element), rng.choice(LAYOUTS))
        product = exact(matrix) @ x.original
        assert_close(ours @ x.array, product, element, 20)
        result = sparse.matmul(ours, x.array, out.array, alpha=0.5, beta=-2)
        assert isinstance(result, clblas.Array) or result is out.array
        assert_close(out.values(), 0.5 * product - 2 * out.original, element, 20)
        x.assert_unchanged()


@pytest.mark.parametrize("family", ["sparse_serial", "sparse_matmul", *GPU_FAMILIES])
def test_rows_of_any_lengths(family, rng, device, pretend):
    if family != "sparse_serial":
        pretend(**as_gpu(device))
    parameters = {"piece_steps": 64} if family == "sparse_serial" else {}
    for lengths in (
        [0] * 3000,
        [20_000],
        [0] * 1500 + [9000, 0, 1, 2100] + [0] * 1500,
        # Rows end at, just before and just after the ends of pieces.
        [1023, 63, 64, 65, 1024, 2047, 127, 128, 129] * 3,
        np.minimum(rng.zipf(1.6, 2000), 5000),
    ):
        matrix = with_rows(rng, lengths, 20_000)
        columns = (3,) if family == "sparse_matmul" else ()
        x, out = (rng.integers(-3, 4, (n, *columns)).astype("f") for n in matrix.shape[::-1])
        a = sparse.asarray(matrix)
        with forced(family, parameters):
            assert np.array_equal(a @ x, matrix @ x)
            assert np.array_equal(
                sparse.matmul(a, x, out.copy(), alpha=2, beta=3), 2 * (matrix @ x) + 3 * out
            )


@pytest.mark.parametrize("family", ["sparse_serial", *GPU_FAMILIES])
def test_the_same_bits_each_time_and_nan_only_in_its_rows(family, rng, device, pretend):
    if family != "sparse_serial":
        pretend(**as_gpu(device))
    matrix = with_rows(rng, np.minimum(rng.zipf(1.5, 3000), 4000), 5000)
    a, x = sparse.asarray(matrix), random_array(rng, 5000, FLOAT32)
    x[0] = np.nan
    with forced(family):
        assert len({(a @ x).get().tobytes() for _ in range(10)}) == 1
        assert np.array_equal(np.isnan((a @ x).get()), np.isnan(matrix @ x))


@pytest.mark.parametrize("columns", [(), (1,), (3,), (0,)])
@pytest.mark.parametrize("shape", [(2, 0), (0, 2), (0, 0), (3, 4)])
def test_a_matrix_with_no_entries_writes_zeros(shape, columns):
    a = sparse.asarray(sp.csr_array(shape, dtype="f"))
    for each in a, a.T:
        out = clblas.asarray(np.full((each.shape[0], *columns), np.nan, "f"))
        sparse.matmul(each, np.ones((each.shape[1], *columns), "f"), out)
        assert np.array_equal(out.get(), np.zeros(out.shape))


def test_zeros_for_alpha_and_beta_hide_nan_even_from_the_device():
    a, nan = sparse.asarray(np.float32([[1, 2], [0, 3]])), np.full(2, np.nan, "f")
    for zero in 0.0, clblas.asarray(0, "f"):
        assert sparse.matmul(a, np.ones(2, "f"), nan.copy(), beta=zero).tolist() == [3, 3]
        assert sparse.matmul(a, nan, np.ones(2, "f"), alpha=zero, beta=2).tolist() == [2, 2]


def test_out_may_be_x():
    a, x = sparse.asarray(np.float32([[0, 1], [1, 1]])), clblas.asarray([1, 1], "f")
    for _ in range(5):
        sparse.matmul(a, x, x)
    assert x.tolist() == [8, 13]


def test_promotion_and_a_dense_operand_on_the_left():
    dense = np.float32([[1, 2, 0], [0, 3, 4]])
    a = sparse.asarray(dense)
    assert (a @ np.complex64([1j, 1, 0])).tolist() == [2 + 1j, 3]
    assert (a @ np.int8([1, 1, 1])).dtype == np.float32
    for x in np.float32([1, 10]), dense.T, clblas.asarray(dense.T):
        assert np.array_equal(x @ a, np.asarray(x) @ dense)


@pytest.mark.parametrize("card", ["RTX 3080", "Radeon RX 580"])
def test_a_gpu_balances_the_load_where_rows_differ(card, pretend):
    pretend(**CARDS[card].properties())
    for kind, family in ("stencil", "sparse_rows"), ("powerlaw", "sparse_tiled"):
        assert planned(Case("csrmv", FLOAT32, (50_000, 7), kind))[0].record.family == family
