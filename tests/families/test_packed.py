"""The micro-kernel has its own code for each width of panel, and may read A where it lies."""

import pytest

import clblas
from clblas.core.elements import COMPLEX64, FLOAT32
from tests.families.forcing import forced
from tests.support import Placed, assert_close, exact, random_array

PARAMETERS = {"vector_width": 4, "vectors_n": 3, "unroll": 4, "block_k": 32, "panels_m": 2}


@pytest.mark.parametrize(
    ("element", "items_m"),
    [
        (FLOAT32, 4),
        pytest.param(FLOAT32, 12, marks=pytest.mark.slow),
        pytest.param(COMPLEX64, 2, marks=pytest.mark.slow),
    ],
    ids=str,
)
@pytest.mark.parametrize("beta", [0, 0.5])
def test_every_edge_of_a_register_block(element, items_m, beta, rng):
    gemm = clblas.cgemm if element.is_complex else clblas.sgemm
    # The columns end at each place in a panel, and the sums at each place in an unrolled loop.
    for n in range(12, 25):
        m, k = 3 * items_m + n % 5, 7 * (n - 11)
        a, b, c = (random_array(rng, shape, element) for shape in ((m, k), (k, n), (m, n)))
        for layout in "padded C", "padded F", "reversed":
            output = Placed(c, "padded C")
            factors = Placed(a, layout).array, Placed(b).array
            with forced("gemm_packed", PARAMETERS | {"items_m": items_m}):
                gemm(-1, *factors, beta, output.array, overwrite_c=True)
            assert_close(output.values(), beta * exact(c) - exact(a) @ exact(b), element, k)


@pytest.mark.parametrize("beta", [0, 0.5])
@pytest.mark.parametrize("layout", ["padded C", "padded F"])
def test_a_last_tile_narrower_than_a_vector(beta, layout, rng):
    # Six tiles of 60 columns leave less than a vector, which slides back into the sixth.
    for n in 361, 363:
        a, b, c = (random_array(rng, shape, FLOAT32) for shape in ((9, 70), (70, n), (9, n)))
        output = Placed(c, "padded C")
        factors = Placed(a).array, Placed(b, layout).array
        with forced("gemm_packed", PARAMETERS | {"items_m": 4, "tile_n": 64}):
            clblas.sgemm(1, *factors, beta, output.array, overwrite_c=True)
        assert_close(output.values(), beta * exact(c) + exact(a) @ exact(b), FLOAT32, 70)


@pytest.mark.slow
def test_a_conjugated_operand_is_not_read_where_it_lies(rng):
    a, b, c = (random_array(rng, shape, COMPLEX64) for shape in ((40, 9), (40, 13), (9, 13)))
    operands = Placed(a, "F").array, Placed(b).array, 0, Placed(c).array
    with forced("gemm_packed", PARAMETERS | {"items_m": 2}):
        result = clblas.cgemm(1, *operands, trans_a=2, overwrite_c=True)
    assert_close(result, exact(a).conj().T @ exact(b), COMPLEX64, 40)
