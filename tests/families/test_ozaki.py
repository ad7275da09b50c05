"""`precision="int8"`: more accurate than the strict product, or else its very bits."""

import numpy as np
import pytest

import clblas
from clblas import lapack, linalg
from clblas.core.elements import COMPLEX128, FLOAT32, FLOAT64
from clblas.families.gemm import moduli, ozaki
from clblas.families.gemm.multiply import GEMM_INT8
from clblas.runtime.plan import Plan
from clblas.workloads.case import Case
from tests.families.forcing import forced
from tests.families.real_devices import CARDS, planned
from tests.support import check_call, on_device, random_array, skip_unless_supported

M, N, K = 150, 140, 400
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def _has_float64():
    skip_unless_supported(FLOAT64)


def by_int8(a, b):
    with forced("gemm_ozaki"):
        return clblas.matmul(a, b, precision="int8")


def errors(c, a, b):
    """In roundings of each entry's sum of magnitudes."""
    if np.finfo(np.longdouble).nmant < 63:
        pytest.skip("numpy has no type with more digits than float64")
    longer = np.clongdouble if c.dtype.kind == "c" else np.longdouble
    return abs(c - a.astype(longer) @ b.astype(longer)) / (abs(a) @ abs(b)) * 2.0**53


def assert_better_than_strict(a, b):
    ours, strict = errors(by_int8(a, b), a, b), errors(clblas.matmul(a, b), a, b)
    assert ours.max() < strict.max()
    assert ours.mean() < strict.mean()


def spread(rng, shape, width):
    return rng.standard_normal(shape) * np.exp(width * rng.standard_normal(shape))


@pytest.mark.parametrize("width", [0, 1])
def test_it_is_more_accurate_than_the_strict_product(width, rng):
    assert_better_than_strict(spread(rng, (M, K), width), spread(rng, (K, N), width))


@pytest.mark.parametrize("bits", [0, 4, 7, 9])
def test_a_wide_span_of_exponents_takes_more_moduli(bits, rng):
    # Each line's one large entry takes so many of its bits, and meets a small one.
    terms = 2**13 if bits > 4 else 2**9
    a, b = rng.uniform(-1, 1, (20, terms)), rng.uniform(-1, 1, (terms, 24))
    a[:, 0] = b[1] = 2 ** (bits / 2) * terms**0.5 / 2 if bits else 1
    a[:, 1] = b[0] = 0
    assert_better_than_strict(a, b)


def test_the_roundings_of_equal_entries_do_not_add_up(rng):
    a, b = np.repeat(rng.uniform(1, 2, (24, 1)), 16000, 1), rng.uniform(0, 1, (16000, 24))
    # The reference must be summed in pairs, to be this accurate itself.
    right = a[:, :1] * np.ascontiguousarray(b.T, np.longdouble).sum(1)
    assert (abs(by_int8(a, b) - right) <= 0.75 * np.spacing(a @ b)).all()


def test_rows_and_columns_may_have_any_scales(rng):
    a = rng.standard_normal((M, K)) * 2.0 ** rng.integers(-450, 450, (M, 1))
    b = rng.standard_normal((K, N)) * 2.0 ** rng.integers(-450, 450, N)
    assert_better_than_strict(a, b)


def test_lines_of_zeros_do_not_fail_the_check(rng):
    a, b = rng.standard_normal((M, K)), rng.standard_normal((K, N))
    whole = by_int8(a, b)
    a[3] = b[:, 7] = whole[3] = whole[:, 7] = 0
    assert np.array_equal(by_int8(a, b), whole)


def test_an_exact_product_is_rounded_once(rng):
    a, b = rng.integers(-(2**27), 2**27, (M, K)), rng.integers(-(2**27), 2**27, (K, N))
    a[:, K // 2 :], b[K // 2 :, :5] = a[:, : K // 2], -b[: K // 2, :5]
    assert np.array_equal(by_int8(a.astype(float), b.astype(float)), (a @ b).astype(float))


@pytest.mark.parametrize(("terms", "bits"), [(ozaki.MOST_TERMS, 23), (3 * ozaki.MOST_TERMS, 17)])
def test_the_largest_sums_do_not_wrap(terms, bits, rng):
    # Parallel lines reach the bound of Cauchy and Schwarz, and have one residue in every term.
    a = np.repeat(rng.integers(2**bits // 2, 2**bits, (32, 1)), terms, 1)
    b = -a[:16].T
    assert np.array_equal(by_int8(a.astype(float), b.astype(float)), (a @ b).astype(float))


def opposed_scales(a, b, rng):
    scales = 2.0 ** rng.integers(-40, 40, K)
    return a * scales, b / scales[:, None]


def one_small_entry_of_c(a, b, rng):
    a[-1, ::2] *= 1e-9
    b[1::2, -1] *= 1e-9
    return a, b


def with_entry(value):
    def change(a, b, rng):
        a[5, 9] = value
        return a, b

    return change


@pytest.mark.parametrize(
    "change",
    [
        opposed_scales,
        one_small_entry_of_c,
        *map(with_entry, (np.nan, np.inf, 1e300)),
        lambda a, b, rng: (a, b * 1e-310),
        lambda a, b, rng: (a, np.eye(K, N)),
    ],
    ids=["opposed scales", "one entry", "NaN", "infinity", "huge", "subnormal", "identity"],
)
def test_the_strict_product_serves_where_rounding_would_harm(change, rng):
    a, b = change(rng.standard_normal((M, K)), rng.standard_normal((K, N)), rng)
    c = rng.standard_normal((M, N))
    with forced("gemm_ozaki"):
        ours = clblas.dgemm(0.5, a, b, 2.0, c, precision="int8")
    np.testing.assert_array_equal(ours, clblas.dgemm(0.5, a, b, 2.0, c))


def test_a_recording_decides_at_each_replay(rng):
    a, b = rng.standard_normal((M, K)), rng.standard_normal((K, N))
    x, y, out = on_device(a), on_device(b), on_device(np.zeros((M, N)))
    with forced("gemm_ozaki"):
        with clblas.record() as recording:
            clblas.matmul(x, y, out, precision="int8")
        for values, expected in (b, by_int8(a, b)), (np.eye(K, N), a[:, :N]), (b, by_int8(a, b)):
            y.set(values)
            recording.run()
            assert np.array_equal(out.get(), expected)


@pytest.mark.parametrize("name", [family.name for family in GEMM_INT8.families])
def test_every_int8_family_gives_the_same_bits(name, device, rng):
    family = next(family for family in GEMM_INT8.families if family.name == name)
    if missing := family.missing(device, FLOAT32):
        pytest.skip(f"{name} needs {missing}")
    a, b = (rng.integers(-(2**26), 2**26, shape) for shape in ((300, 700), (700, 530)))
    with forced(name):
        assert np.array_equal(by_int8(a.astype(float), b.astype(float)), (a @ b).astype(float))


@pytest.mark.parametrize("element", [FLOAT64, pytest.param(COMPLEX128, marks=slow)], ids=str)
def test_layouts_flags_and_blocks(element, rng, pretend):
    # This leaves room for blocks of 128 x 128 x 256.
    pretend(memory_bytes=2**24)
    a, b, c = (random_array(rng, shape, element) for shape in ((600, 260), (270, 600), (260, 270)))
    arguments = {"alpha": 0.5, "a": a, "b": b, "beta": -2, "c": c, "precision": "int8"}
    with forced("gemm_ozaki") as launches:
        flags = {"trans_a": 2, "trans_b": 1}
        check_call(clblas.gemm, arguments | flags, a.conj().T @ b.T / 2 - 2 * c, rng, 600)
    assert [launch.family for launch in launches].count("gemm_ozaki") > 8 * 8

    square, update = c[:, :260], clblas.herk if element.is_complex else clblas.syrk
    square[np.diag_indices(260)] = square.diagonal().real
    for lower in 0, 1:
        inside = np.tri(260, dtype=bool) if lower else np.tri(260, dtype=bool).T
        expected = np.where(inside, a.conj().T @ a + square, square)
        arguments = {"a": a, "c": square, "alpha": 1, "beta": 1, "trans": 2, "lower": lower}
        with forced("gemm_ozaki"):
            check_call(update, arguments | {"precision": "int8"}, expected, rng, 600)


@slow
def test_a_complex_product_is_more_accurate_too(rng):
    assert_better_than_strict(*(random_array(rng, s, COMPLEX128) for s in ((M, K), (K, N))))


@slow
def test_stacks_epilogues_symmetry_and_scalars_on_the_device(rng, pretend):
    pretend(memory_bytes=2**24)
    a, b, bias = (random_array(rng, shape, FLOAT64) for shape in ((2, M, 600), (2, 600, N), N))
    arguments = {"a": a, "b": b, "bias": bias, "activation": "relu", "precision": "int8"}
    with forced("gemm_ozaki"):
        check_call(clblas.matmul, arguments, np.maximum(a @ b + bias, 0), rng, 600)
    square, right = a[0, :, :M], b[0, :M]
    arguments = {"a": square, "b": right, "alpha": on_device(3.0), "precision": "int8"}
    full = np.triu(square) + np.triu(square, 1).T
    with forced("gemm_ozaki"):
        check_call(clblas.symm, arguments, 3 * full @ right, rng, M, layouts=["C", "F"])


@slow
@pytest.mark.parametrize("name", ["cholesky", "inv", "qr"])
def test_a_factorisation_hands_on_its_precision(name, rng):
    side = 400
    x = rng.standard_normal((side, side))
    a, function = x @ x.T + side * np.eye(side), getattr(linalg, name)
    with forced("gemm_ozaki"), clblas.override_parameters("cholesky_recursive"):
        ours = function(a, precision="int8")
    np.testing.assert_allclose(ours, function(a), rtol=0, atol=1e-14 * np.abs(ours).max())


@slow
@pytest.mark.parametrize("name", ["potrf", "posv", "getrf", "gesv", "geqrf", "gels"])
def test_lapack_hands_on_its_precision(name, rng):
    x = rng.standard_normal((400, 400))
    operands = (x @ x.T + 400 * np.eye(400), x)[: 1 + (name in ("posv", "gesv", "gels"))]
    with forced("gemm_ozaki"), clblas.override_parameters("cholesky_recursive"):
        ours = getattr(lapack, name)(*operands, precision="int8")
    for got, expected in zip(ours, getattr(lapack, name)(*operands), strict=True):
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-13 * np.abs(expected).max())


def test_a_factorisation_refuses_an_unknown_precision():
    with pytest.raises(ValueError, match=r"solve: precision is 'fast'.*int8"):
        linalg.solve(np.eye(2), np.ones(2), precision="fast")


@pytest.mark.parametrize(
    ("name", "side", "family"),
    [
        ("H100", 1024, None),
        ("H100", 4096, "gemm_hopper_int8"),
        ("RTX 4090", 256, None),
        ("RTX 4090", 1024, "gemm_mma_int8"),
    ],
)
def test_a_card_takes_int8_from_a_size_on(name, side, family, pretend):
    pretend(**CARDS[name].properties())
    launches = planned(Case("gemm", FLOAT64, (side,) * 3, "nn int8"))
    assert {each.record.family for each in launches if "int8" in each.record.family} == (
        {family} if family else set()
    )


def test_scratch_memory_is_bounded(pretend, monkeypatch):
    sizes, take = {}, Plan.scratch_bytes

    def note(plan, size):
        memory = take(plan, size)
        sizes[memory.slot] = max(size, sizes.get(memory.slot, 0))
        return memory

    monkeypatch.setattr(Plan, "scratch_bytes", note)
    pretend(**CARDS["RTX 4090"].properties() | {"memory_bytes": 2**31})
    planned(Case("gemm", FLOAT64, (5000, 4000, 6000), "nn int8"))
    assert 2**26 < sum(sizes.values()) <= 1.05 * 2**28


def test_the_moduli_are_coprime():
    assert np.array_equal(np.gcd.outer(moduli.MODULI, moduli.MODULI) > 1, np.eye(18, dtype=bool))
