import math
import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from scipy import special

import clblas
from clblas import reductions
from clblas.core.elements import BY_DTYPE, FLOAT16, FLOAT32, FLOAT64
from clblas.runtime.plan import Plan
from clblas.runtime.programs import Programs
from tests.support import (
    LAYOUTS,
    Placed,
    assert_close,
    exact,
    on_device,
    random_array,
    skip_unless_supported,
    to_host,
)

SCANS, INDICES = ("cumulative_sum", "cumulative_prod"), ("argmin", "argmax")
SOFTMAXES = "softmax", "log_softmax"
EXTREMES = ("min", "max", *INDICES)
slow = pytest.mark.slow


def with_slow_rest(quick, dtypes):
    """Every function with every dtype, of which only some build kernels in the default run."""
    return [
        pytest.param(name, dtype, marks=() if quick.get(name) == dtype else slow)
        for name in reductions.__all__
        for dtype in dtypes
        if name not in (*SOFTMAXES, "logsumexp") or "float" in dtype
    ]


def reference(name, x, **options):
    x = exact(x) if x.dtype in BY_DTYPE else x
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if name in SOFTMAXES:
            return getattr(special, name)(x.astype(np.longdouble), **options) if x.size else x
        if name == "logsumexp":
            return np.asarray(np.log(np.exp(x.astype(np.longdouble)).sum(**options)))
        if name in SCANS:
            axis, x = options.get("axis") or 0, np.atleast_1d(x)
            if options.get("include_initial"):
                x = np.insert(x, 0, name == "cumulative_prod", axis)
            return (np.cumsum if name == "cumulative_sum" else np.cumprod)(x, axis)
        if name == "var":
            # Across memory numpy adds term by term, and in float64 loses more digits than we do.
            ddof = options.pop("correction", 0)
            return np.asarray(np.var(x.astype(np.longdouble), ddof=ddof, **options), np.float64)
        return np.asarray(getattr(np, name)(x, **options))


def check(name, x, layout="C", out_layout=None, **options):
    expected, placed = reference(name, x, **options), Placed(x, layout)
    dtype = x.dtype if x.dtype in BY_DTYPE and name not in INDICES else expected.dtype
    if dtype == np.float64:
        skip_unless_supported(FLOAT64)
    out = Placed(np.zeros(expected.shape, dtype), out_layout) if out_layout else None
    result = getattr(reductions, name)(placed.array, out=out and out.array, **options)
    assert getattr(result, "dtype", dtype) == dtype
    got = out.values() if out else to_host(result)
    if dtype in BY_DTYPE:
        terms = x.shape[options["axis"]] if name in SCANS else x.size // max(1, expected.size)
        is_sum = name in ("sum", "prod", *SCANS)
        assert_close(got, expected, BY_DTYPE[dtype], terms if is_sum else int(name == "mean"))
    else:
        assert got.tolist() == expected.tolist()
    placed.assert_unchanged()


def values_for(name, rng, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype in BY_DTYPE:
        x = random_array(rng, shape, BY_DTYPE[dtype])
        return np.asarray(1 + exact(x) / 256).astype(dtype) if "prod" in name else x
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.7)
    low, high = (0, 100) if name in ("mean", "var") else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    # An even factor would soon make a product zero.
    return np.asarray(rng.integers(low, high, shape, dtype, endpoint=True) | ("prod" in name))


@pytest.mark.parametrize(
    ("name", "dtype"),
    with_slow_rest(
        dict.fromkeys(reductions.__all__, "float32")
        | {"prod": "float64", "min": "uint64", "mean": "int8", "argmin": "bool"}
        | {"cumulative_prod": "int8", "max": "float16"},
        ["float32", "float64", "float16", "bool", "int8", "uint64"],
    ),
)
@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_any_shape_axes_and_layout(name, dtype, data):
    sides = st.sampled_from([1, 2, 3, 8, 19] + [0] * (name not in EXTREMES))
    shape = tuple(data.draw(st.lists(sides, min_size=name in SCANS, max_size=4)))
    axes = st.integers(-len(shape), len(shape) - 1) if shape else st.nothing()
    if name not in SCANS:
        axes |= st.none() if name in INDICES else st.none() | hnp.valid_tuple_axes(len(shape))
    options = {"axis": data.draw(axes)}
    if name not in SOFTMAXES:
        options["include_initial" if name in SCANS else "keepdims"] = data.draw(st.booleans())
    if name == "var":
        options["correction"] = data.draw(st.sampled_from([0, 1, 1.5]))
    x = values_for(name, np.random.default_rng(data.draw(st.integers(0, 99))), shape, dtype)
    layouts = [each for each in LAYOUTS if not each.startswith("host")]
    out_layout = data.draw(st.none() | st.sampled_from(layouts))
    is_promoted = name == "prod" and x.dtype not in BY_DTYPE
    check(
        name,
        x,
        data.draw(st.sampled_from(layouts if is_promoted else LAYOUTS)),
        out_layout,
        **options,
    )


@pytest.mark.parametrize(
    ("name", "dtype"),
    with_slow_rest(
        dict.fromkeys(["var", "argmax", "softmax", "logsumexp", "cumulative_sum"], "float32")
        | {"sum": "int64"},
        ["float32", "float16", "int64"],
    ),
)
def test_lines_that_are_cut_into_slices(name, dtype, any_device, rng):
    for shape, axis in ((150_001,), 0), ((2, 70_000), 1), ((20_000, 12), 0), ((300, 521), 0):
        check(name, values_for(name, rng, shape, dtype), axis=axis)


@pytest.mark.parametrize(
    ("name", "length"),
    [("sum", 600_000), ("argmax", 600_000), ("softmax", 150_000), ("cumulative_sum", 150_000)],
)
def test_one_long_line_fills_the_device(name, length, untuned_gpu, monkeypatch):
    launch, counts = Plan.launch, []

    def counted(plan, source, kernel, groups, *rest):
        counts.append(groups)
        launch(plan, source, kernel, groups, *rest)

    monkeypatch.setattr(Plan, "launch", counted)
    # A plan that lacks kernels is made twice.
    monkeypatch.setattr(Programs, "lacks", lambda *_: False)
    getattr(reductions, name)(on_device(np.ones(length), "f"))
    assert counts[0] >= untuned_gpu.compute_units
    assert len(counts) <= 3


@pytest.mark.parametrize(("shape", "axis"), [((2649, 101), 0), ((3, 60_000), 1)])
def test_a_gpu_reduces_a_small_array_in_one_launch(shape, axis, untuned_gpu, rng):
    x = rng.integers(-9, 9, shape).astype("f")
    with clblas.trace() as launches:
        result = reductions.sum(on_device(x), axis)
    np.testing.assert_array_equal(result.get(), x.sum(axis))
    assert len(launches) == 1


def test_special_values():
    x = np.array([[1, np.nan, 3], [-np.inf, 2, 5]], "f")
    np.testing.assert_array_equal(reductions.max(x, 1), [np.nan, 5])
    np.testing.assert_array_equal(reductions.min(x, 0), [-np.inf, np.nan, 3])
    np.testing.assert_array_equal(reductions.mean(x, 0), [-np.inf, np.nan, 4])
    np.testing.assert_array_equal(reductions.var(x, 0), [np.nan, np.nan, 1])
    assert math.isnan(reductions.var(x[1, :1]))
    np.testing.assert_allclose(
        reductions.softmax(np.array([3e38, 3e38, -np.inf, -3e38], "f")), [0.5, 0.5, 0, 0]
    )
    empty = np.ones((0, 2), "f")
    assert (
        reductions.sum(empty, 0).tolist(),
        reductions.prod(empty),
        reductions.max(empty, 1).size,
    ) == ([0, 0], 1, 0)


def test_the_first_extreme_wins_and_a_nan_beats_all(any_device):
    x = np.full(150_000, -np.inf, "f")
    assert reductions.argmax(x) == 0
    for value, places in (-1, [149_999]), (0.0, [70_001, 70_002, 140_000]), (np.nan, [99_999, -2]):
        x[places] = value
        assert reductions.argmax(x) == places[0]
    assert reductions.argmax(np.float32([-0.0, 0.0])) == 0


def test_softmax_of_a_long_line_that_is_mostly_hidden(any_device):
    x = np.full(150_000, -np.inf, "f")
    x[[140_000, 149_999]] = -500
    weights = reductions.softmax(x)
    assert (weights[140_000], weights[-1], np.count_nonzero(weights)) == (0.5, 0.5, 2)


def test_logarithms_of_weights_never_overflow():
    inf, nan = np.inf, np.nan
    x = np.array([[3e38, 3e38], [-1000, -2000], [-inf, -inf], [inf, 1], [inf, nan], [0, -inf]], "f")
    np.testing.assert_array_equal(reductions.logsumexp(x, 1), [x[0, 0], -1000, -inf, inf, nan, 0])
    np.testing.assert_allclose(
        reductions.log_softmax(x[[0, 1, 2, 5]]),
        [[-math.log(2)] * 2, [0, -1000], [nan, nan], [0, -inf]],
        rtol=1e-6,
    )
    assert reductions.logsumexp(np.ones((0, 2), "f"), 0).tolist() == [-inf, -inf]


def test_long_sums_keep_their_digits():
    x = np.full(4_000_000, 0.1, "f")
    assert reductions.sum(x) == pytest.approx(400_000, rel=2e-5)
    assert reductions.softmax(x)[0] == pytest.approx(1 / x.size, rel=1e-5)


def test_a_variance_beside_a_large_mean(any_device, rng):
    x = rng.normal(1e6, 1, (30_000, 12)).astype("f")
    for axis in 0, None:
        assert_close(reductions.var(x, axis), exact(x).var(axis), FLOAT32)


def test_narrow_types_are_summed_in_float32():
    ones = np.ones(3000, np.float16)
    assert_close(reductions.cumulative_sum(ones), np.arange(1, 3001), FLOAT16)
    assert reductions.cumulative_sum(ones)[-1] == 3000
    assert reductions.mean(ones * 1000) == 1000
    assert reductions.sum(ones * 1000, dtype=np.float32) == 3e6


def test_integers_are_exact_without_float64(pretend):
    pretend(has_float64=False)
    x = np.array([2**62, 1, 2**53 + 1])
    assert reductions.sum(x) == 2**62 + 2**53 + 2
    assert reductions.max(x[1:]) == 2**53 + 1
    assert reductions.mean(on_device([1, 2])).dtype == np.float32


def test_a_product_of_host_integers_is_a_float64():
    assert reductions.prod(np.int16([4097, 4097])) == 4097**2
    assert reductions.prod(np.arange(1, 26)) == pytest.approx(math.factorial(25), rel=1e-14)
    assert reductions.prod(np.arange(1, 21), dtype=np.int64) == math.factorial(20)


@pytest.mark.parametrize("place", [np.array, clblas.asarray])
def test_integers_are_reduced_into_a_floating_point_out(place):
    assert reductions.sum(place([[1, 2], [3, 4]]), 0, place(np.zeros(2))).tolist() == [4, 6]
    x = place(np.int16([[1, 2], [3, -4]]))
    assert reductions.max(x, 0, place(np.zeros(2, "f"))).tolist() == [3, 2]


def test_a_scan_in_place():
    x = on_device(np.arange(100), "f")
    assert to_host(reductions.cumulative_sum(x, out=x)).tolist() == np.cumsum(range(100)).tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: reductions.sum(x, 2), r"sum: axis is 2, but x has shape \(2, 2\)"),
        (lambda x: reductions.sum(x, (0, -2)), "twice"),
        (lambda x: reductions.max(x[:0], 0), "empty axis has no maximum"),
        (lambda x: reductions.argmin(x[:0]), "empty axis has no minimum"),
        (lambda x: reductions.argmax(x, (0, 1)), "must be an integer"),
        (lambda x: reductions.cumulative_sum(x), "axis must be given"),
        (lambda x: reductions.sum(x, dtype=int), "for x of float32 it must be one of"),
        (lambda x: reductions.mean(x * 1j), "complex"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(clblas.Error, match=message):
        call(np.eye(2, dtype="f"))


@pytest.mark.parametrize(
    ("name", "family", "least"),
    [("sum", "along_axis", {"vectors_each": 1}), ("cumulative_sum", "scan", {})],
)
def test_slicing_ends_with_the_smallest_parameters(name, family, least, untuned_gpu, rng):
    with clblas.override_parameters(
        family, {"vector_width": 1, "threads": 1, "unroll": 1, **least}
    ):
        check(name, random_array(rng, (20,), FLOAT32), axis=0)
