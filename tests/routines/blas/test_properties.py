"""Properties over shapes, strides, offsets, flags and special values."""

import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import clblas
from clblas.core.elements import FLOAT32
from clblas.core.overlap import overlap, overlaps_itself
from clblas.core.views import Memory, View
from tests.support import DEVICE_LAYOUTS, Placed, exact, to_host

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
# Small whole numbers make every sum exact, so results must be equal, and not only close.
entries = st.sampled_from([*range(-3, 4)] * 6 + [np.nan, np.inf, -np.inf, -0.0])
lengths, layouts = st.integers(0, 20), st.sampled_from(DEVICE_LAYOUTS)


def draw_placed(data, *shape):
    return Placed(data.draw(arrays("f", shape, elements=entries)), data.draw(layouts))


def product_of(a, b):
    with np.errstate(invalid="ignore"):
        return (exact(a)[:, :, None] * exact(b)).sum(axis=1)


@quick
@given(st.data(), lengths, lengths, lengths, st.booleans(), st.sampled_from([0, 1, -2]))
def test_gemm_is_exact_and_spreads_special_values_no_further(data, m, n, k, trans, beta):
    a = draw_placed(data, *((k, m) if trans else (m, k)))
    b, c = draw_placed(data, k, n), draw_placed(data, m, n)
    clblas.sgemm(1, a.array, b.array, beta, c.array, trans, overwrite_c=1)
    expected = product_of(a.original.T if trans else a.original, b.original)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(c.values(), expected + (beta and beta * c.original))


@quick
@given(
    st.data(), st.integers(1, 40), st.integers(0, 3), st.sampled_from([1, 2, -1, -3]), st.booleans()
)
def test_symv_reads_one_triangle_and_its_own_entries_of_x(data, n, offset, increment, lower):
    a, x = draw_placed(data, n, n), draw_placed(data, offset + (n - 1) * abs(increment) + 1)
    y = clblas.ssymv(1, a.array, x.array, offx=offset, incx=increment, lower=lower)
    full = np.where(np.tri(n, dtype=bool) == lower, a.original, a.original.T)
    chosen = x.original[offset :: abs(increment)][:: np.sign(increment)]
    np.testing.assert_array_equal(to_host(y), product_of(full, chosen[:, None])[:, 0])


@quick
@given(st.data(), st.integers(1, 300))
def test_iamax_agrees_with_numpy(data, n):
    x = draw_placed(data, n)
    assert clblas.isamax(x.array).get() == abs(x.original).argmax()


@st.composite
def views(draw):
    axes = draw(st.lists(st.tuples(st.integers(1, 4), st.integers(-9, 9)), min_size=1, max_size=3))
    return View(Memory(0, "root"), FLOAT32, draw(st.integers(90, 110)), *zip(*axes, strict=True))


def addresses(view):
    indices = itertools.product(*map(range, view.shape))
    return [view.offset + np.dot(index, view.strides) for index in indices]


@settings(quick, max_examples=300)
@given(views(), views())
def test_overlap_is_exact(first, second):
    assert overlap(first, second) == bool(set(addresses(first)) & set(addresses(second)))
    assert overlaps_itself(first) == (len(set(addresses(first))) < first.size)
