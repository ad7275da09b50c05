"""Functions of several arrays of any dtypes, against numpy."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clblas
from clblas import elementwise
from clblas.calls.forms import DeviceRoutine
from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32, STORED, STORED_BY_DTYPE, element_named
from clblas.core.functions import FUNCTIONS
from clblas.core.promotion import DEFAULTS, promoted
from clblas.families.arrays import map_layout
from tests.families.test_any_parameters import as_gpu
from tests.support import (
    DEVICE_LAYOUTS,
    Placed,
    assert_close,
    exact,
    on_device,
    random_array,
    skip_unless_supported,
    to_host,
)

slow = pytest.mark.slow
NUMPYS = [element for element in STORED if element is FLOAT16 or not element.is_narrow]
BINARY = [name for name, function in FUNCTIONS.items() if function.inputs == 2]
IN_NUMPY = {
    **{name: getattr(np, name) for name in FUNCTIONS if hasattr(np, name)},
    "neg": np.negative,
    "frac": lambda x: np.modf(x)[0],
    # Before numpy 2.1, these made floats of integers.
    **{
        name: lambda x, name=name: x if x.dtype.kind in "biu" else getattr(np, name)(x)
        for name in ("ceil", "floor", "trunc")
    },
}
UNARY = [name for name in IN_NUMPY if FUNCTIONS[name].inputs == 1]


def routine(name):
    return getattr(elementwise, name)


def skip_unless_computable(dtype):
    if dtype.kind in "fc":
        skip_unless_supported(STORED_BY_DTYPE[dtype])


def awkward_values(dtype):
    dtype = np.dtype(dtype)
    skip_unless_computable(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [0, 1, 2, 3, 7, 64, 100, most - 1, most, least, -1, -2, -7]
        return np.array([value for value in values if value >= least], dtype)
    if dtype.kind == "c":
        return np.array([0, 1, -2, 3, 1j, 0.5 - 2j, -1.5 + 0.25j], dtype)
    return np.array([0, -0.0, 1, -1, 2, 0.1, -2.5, 7, 100, np.inf, -np.inf, np.nan]).astype(dtype)


def assert_same(result, expected, ulps=0):
    result, expected = to_host(result), np.asarray(expected)
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(result, expected)
    else:
        limits = ml_dtypes.finfo(expected.dtype)
        allowed = min(ulps, 1) if limits.bits < 32 else ulps
        np.testing.assert_allclose(exact(result), exact(expected), allowed * float(limits.eps))


def check_binary(name, first, second):
    x, y = awkward_values(first)[:, None], awkward_values(second)
    if name == "pow" and np.result_type(x, y).kind == "i":
        y = y[y >= 0]
    x, y = map(np.ascontiguousarray, np.broadcast_arrays(x, y))
    with np.errstate(all="ignore"):
        try:
            expected = getattr(np, name)(x, y)
        except TypeError:
            expected = None
    if expected is None:
        with pytest.raises(TypeError, match=f"{name}: the operands are .* not defined"):
            routine(name)(x, y)
    else:
        skip_unless_computable(expected.dtype)
        # These are OpenCL's bounds. The last two have those of an exponential and of log1p.
        ulps = {"pow": 16, "divide": 3, "atan2": 6, "hypot": 4, "logaddexp": 5, "logaddexp2": 5}
        assert_same(routine(name)(x, y), expected, ulps.get(name, 0))


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("add", "int8", "uint8"),
        ("subtract", "bool", "bool"),
        ("multiply", "complex64", "float16"),
        ("multiply", "uint16", "uint16"),
        ("divide", "int16", "int8"),
        ("pow", "float32", "float32"),
        ("pow", "int64", "int8"),
        ("pow", "complex64", "complex64"),
        ("maximum", "float16", "float16"),
        ("floor_divide", "int32", "int32"),
        ("floor_divide", "float32", "float32"),
        ("remainder", "int64", "int64"),
        ("right_shift", "int8", "int8"),
        ("bitwise_and", "float32", "int8"),
        ("less", "int64", "uint64"),
        ("less", "complex64", "float32"),
        ("not_equal", "float32", "int16"),
        ("logical_and", "float32", "int64"),
    ],
)
def test_awkward_values(name, first, second):
    check_binary(name, first, second)


@slow
@pytest.mark.parametrize("name", BINARY)
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64", "float16", "d", "D"])
def test_every_binary_function(name, dtype):
    check_binary(name, dtype, dtype)


def check_unary(name, dtype):
    x = awkward_values(dtype)
    if name == "reciprocal" and x.dtype.kind in "biu":
        # numpy leaves that of zero undefined.
        x = x[x != 0]
    with np.errstate(all="ignore"):
        try:
            expected = IN_NUMPY[name](x)
        except TypeError:
            with pytest.raises(TypeError, match="not defined"):
                routine(name)(on_device(x))
        else:
            skip_unless_computable(expected.dtype)
            assert_same(routine(name)(on_device(x)), expected, 5)


@pytest.mark.parametrize(
    "case",
    ["abs int64", "sign uint8", "square bool", "reciprocal int8", "sqrt int16", "isfinite int32"],
)
def test_functions_of_integers(case):
    check_unary(*case.split())


@slow
@pytest.mark.parametrize("name", UNARY)
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64"])
def test_every_function_of_integers(name, dtype):
    check_unary(name, dtype)


@pytest.mark.parametrize("element", NUMPYS, ids=str)
def test_the_dtypes_of_all_results_and_refusals_are_numpys(element):
    skip_unless_computable(element.dtype)
    # With no entries, no kernel is built.
    empty = np.zeros(0, element.dtype)
    for name in *UNARY, *BINARY, "nan_to_num", "clip":
        operands = [empty] * (1 if name == "nan_to_num" else FUNCTIONS[name].inputs)
        try:
            expected = IN_NUMPY[name](*operands).dtype
        except TypeError:
            with pytest.raises(clblas.Error, match="not defined"):
                routine(name)(*operands)
        else:
            if expected != np.float64 or clblas.default_queue().device.double_fp_config:
                assert (name, routine(name)(*operands).dtype) == (name, expected)


def test_functions_that_numpy_lacks_take_integers_too():
    x = np.array([-128, 0, 3], np.int8)
    assert_same(elementwise.relu(x), np.array([0, 0, 3], "f"))
    assert_same(elementwise.isnegative(x), x < 0)
    assert_same(elementwise.nan_to_num(x, nan=0.5), x)


@pytest.mark.parametrize(
    "name", ["less_equal", "maximum", *(pytest.param(n, marks=slow) for n in ("greater", "equal"))]
)
def test_complex_numbers_are_ordered_by_real_part_first(name):
    parts = -1, 0, 2, np.inf, np.nan
    z = np.array([complex(*pair) for pair in itertools.product(parts, repeat=2)], "F")
    with np.errstate(invalid="ignore"):
        expected = getattr(np, name)(z[:, None], z)
    assert routine(name)(z[:, None], z).tobytes() == expected.tobytes()


def test_a_large_integer_with_no_array_beside_it():
    assert elementwise.sqrt(2**70) == 2**35
    assert elementwise.add(2**63, 0.0) == 2**63
    with pytest.raises(clblas.Error, match="which int64 cannot hold"):
        elementwise.add(2**70, 1)


def test_promotion_is_numpys():
    for first, second in itertools.product(NUMPYS, repeat=2):
        assert promoted([first, second]).dtype == np.result_type(first.dtype, second.dtype)
        for kind, weak in DEFAULTS.items():
            expected = np.result_type(first.dtype, second.dtype, kind(1))
            assert promoted([first, second], [weak]).dtype == expected
    for other in NUMPYS:
        expected = np.add(np.ones(1, BFLOAT16.dtype), np.ones(1, other.dtype)).dtype
        assert promoted([BFLOAT16, other]).dtype == expected
    assert promoted([BFLOAT16], [DEFAULTS[float]]) is BFLOAT16


def check_astype(source, target):
    x = awkward_values(source.dtype)
    skip_unless_computable(target.dtype)
    if target.dtype.kind in "iu" and source.dtype.kind not in "biu":
        # numpy leaves the rest undefined.
        x = x[np.isfinite(exact(x)) & (exact(x).real >= 0)]
    values = x.real if source.is_complex and target.dtype.kind not in "bc" else x
    with np.errstate(all="ignore"):
        values = values.astype("f") if source.is_narrow else values
        assert_same(elementwise.astype(on_device(x), target.dtype), values.astype(target.dtype))


@pytest.mark.parametrize(
    "pair", ["int64 int8", "complex64 bool", "bool bfloat16", "uint8 complex64", "float16 int64"]
)
def test_astype(pair):
    check_astype(*map(element_named, pair.split()))


@slow
@pytest.mark.parametrize("turn", [0, 1, 4, 7])
@pytest.mark.parametrize("source", STORED, ids=str)
def test_astype_from_every_element(source, turn):
    check_astype(source, STORED[(STORED.index(source) + turn) % len(STORED)])


def test_floats_saturate_as_integers():
    x = np.array([np.nan, -np.inf, 1e9, -1.9, 1.9], "f")
    assert elementwise.astype(x, np.int16).tolist() == [0, -32768, 32767, -1, 1]


@pytest.fixture(params=["this device", "a GPU"])
def _any_hardware(request, device, pretend):
    if request.param == "a GPU":
        pretend(**as_gpu(device))


def check_subtraction(x, y, layouts):
    expected = x - y
    placed = [Placed(*each) for each in zip((x, y, np.zeros_like(expected)), layouts, strict=True)]
    elementwise.subtract(*(each.array for each in placed))
    np.testing.assert_array_equal(placed[2].values(), expected)
    placed[0].assert_unchanged()


@pytest.mark.usefixtures("_any_hardware")
@pytest.mark.parametrize(
    ("other", "layouts"),
    [
        (lambda m, n: (n,), "CCC"),
        (lambda m, n: (m, 1), "CCC"),
        (lambda m, n: (m, n), "FCC"),
    ],
    ids=["row", "column", "transposed"],
)
def test_matrices_of_any_size(other, layouts, rng):
    @settings(max_examples=40, deadline=None)
    @given(st.integers(2, 150), st.integers(2, 150))
    def check(m, n):
        # All sizes that are multiples of 4 get one kernel on a GPU.
        x, y = (
            random_array(rng, shape, FLOAT32) for shape in ((4 * m, 4 * n), other(4 * m, 4 * n))
        )
        check_subtraction(x, y, layouts)

    check()
    check_subtraction(
        *(random_array(rng, s, FLOAT32) for s in ((37, 531), other(37, 531))), layouts
    )


@slow
@pytest.mark.usefixtures("_any_hardware")
def test_any_broadcast_of_any_layouts(rng):
    @settings(max_examples=40, deadline=None)
    @given(
        st.lists(st.tuples(st.sampled_from([1, 3, 8, 21]), st.integers(0, 3)), max_size=4),
        st.tuples(*[st.sampled_from(DEVICE_LAYOUTS)] * 3),
    )
    def check(axes, layouts):
        shapes = ([1 if absent == which else n for n, absent in axes] for which in (1, 2))
        check_subtraction(*(rng.integers(-999, 999, s, np.int16) for s in shapes), layouts)

    check()


def test_indices_beyond_32_bits_take_another_division(monkeypatch, pretend, rng):
    monkeypatch.setattr(map_layout, "QUICK_INDICES", 4)
    pretend()
    check_subtraction(*(random_array(rng, s, FLOAT32) for s in ((5, 7, 33), (7, 1))), "CCC")


def test_more_axes_than_one_launch_takes(rng):
    x = random_array(rng, (2,) * 10, FLOAT32)
    check_subtraction(x, x[::-1], "FCC")


def test_an_output_that_is_larger_than_the_cache(device, rng):
    rows = (device.profile.non_temporal_bytes or 0) // 4000 + 1
    check_subtraction(*(random_array(rng, s, FLOAT32) for s in ((rows, 1001), 1001)), "CCC")


def test_numbers_are_weak_and_keep_their_plan(monkeypatch):
    whole, halves = np.arange(-5, 5, dtype=np.int64), np.arange(5, dtype=np.float16) / 10
    x, y = on_device(whole), on_device(halves)
    elementwise.multiply(x, 5), elementwise.multiply(y, 0.5)
    monkeypatch.setattr(DeviceRoutine, "_plan_and_run", None)
    for factor in 0, 1, -1, 1000, 2**60 + 1:
        assert_same(elementwise.multiply(x, factor), whole * factor)
    for factor in 1.0, 0.1, np.nan, 0.0, -0.0:
        assert_same(product := elementwise.multiply(y, factor), halves * factor)
    assert np.signbit(to_host(product)).all()


def test_numbers_that_an_integer_type_cannot_hold():
    x = np.array([0, 7, 255], np.uint8)
    for number in -(2**70), -1, 7, 255, 256, 2**40:
        assert_same(elementwise.less(x, number), x < number)
    assert_same(elementwise.clip(x, -5, 300), x)
    for number in 2**63, 2**64:
        assert_same(elementwise.less(np.array([-1, 2**63 - 1]), number), [True, True])
    with pytest.raises(clblas.Error, match="add: x2 is 256, which uint8 cannot hold"):
        elementwise.add(x, 256)


def test_numpy_scalars_and_arrays_of_no_axes_are_strong():
    x = np.arange(3, dtype=np.int8)
    assert_same(elementwise.add(x, np.int16(200)), x + np.int16(200))
    assert_same(elementwise.add(x, on_device(200, np.int16)), x + np.int16(200))
    assert elementwise.add(2, 3) == 5


def test_where_and_clip():
    x, low = awkward_values("f")[:, None], np.array([-1, 0, np.nan, 9], "f")
    assert_same(elementwise.where(x, low, -3), np.where(x, low, -3))
    assert_same(elementwise.clip(x, low, 5), np.clip(x, low, 5))
    assert_same(elementwise.clip(x, max=5), np.clip(x, max=5))
    assert_same(elementwise.clip(x), x)
    z = awkward_values("F")
    assert_same(elementwise.clip(z, 0.5j, 1), np.clip(z, 0.5j, 1))


def test_out_may_overlap_the_inputs_or_be_larger():
    values = np.arange(3000, dtype="f").reshape(50, 60)
    x = on_device(values)
    elementwise.subtract(x, x[0], x)
    assert_same(x, values - values[0])
    elementwise.subtract(values[0], values[1], x)
    assert_same(x, np.full((50, 60), -60, "f"))


def test_integers_need_no_float64(pretend):
    pretend(has_float64=False)
    x, out = np.array([2**62 + 1, -3]), np.zeros(2, np.int64)
    elementwise.multiply(on_device(x), -1, out)
    assert_same(out, -x)
    assert_same(elementwise.divide(x, 2), x.astype("f") / 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: elementwise.add(x, x[:2]), r"\(3,\) and x2 has shape \(2,\), which do not"),
        (lambda x: elementwise.add(x, x, x[:1]), r"out has shape \(1,\), but must be \(3,\)"),
        (lambda x: elementwise.add(x, 0.5, x), "float64, which cannot be written to .* int8"),
        (lambda x: elementwise.add(x, "1"), "x2 is '1', but must be an array of numbers"),
        (lambda x: elementwise.add(x, None), "x2 is None"),
    ],
)
def test_errors(call, message):
    with pytest.raises(clblas.Error, match=message):
        call(np.arange(3, dtype=np.int8))


@pytest.mark.parametrize("family", ["gemm_packed", "gemm_tiled", "gemm_mma", "gemm_hopper"])
@pytest.mark.parametrize("element", [FLOAT16, pytest.param(BFLOAT16, marks=slow)], ids=str)
def test_matmul_keeps_float32_sums_of_narrow_operands(family, element, device, rng):
    if missing := clblas.families.registry.FAMILIES[family][1].missing(device, element):
        pytest.skip(f"{family} needs {missing}")
    for (m, n, k), layout in itertools.product([(136, 264, 72), (9, 23, 9000)], ["C", "padded F"]):
        a, b, bias = (random_array(rng, shape, element) for shape in ((m, k), (k, n), n))
        for extra in {}, {"bias": bias}:
            out = Placed(np.zeros((m, n), "f"), layout)
            with clblas.override_parameters(family), clblas.trace() as launches:
                clblas.matmul(on_device(a), on_device(b), out.array, **extra)
            assert launches[-1].family == family
            expected = exact(a) @ exact(b) + exact(extra.get("bias", 0))
            assert_close(out.values(), expected, FLOAT32, k)


@pytest.mark.usefixtures("_any_hardware")
@pytest.mark.parametrize("layout", "CF")
def test_float32_sums_of_a_narrow_matrix_times_a_vector(layout, rng):
    x, w = random_array(rng, 768, FLOAT16), random_array(rng, (768, 301), FLOAT16)
    with clblas.trace() as launches:
        out = clblas.matmul(on_device(x), on_device(w, layout=layout), clblas.empty(301, "f"))
    assert launches[-1].family.startswith("matvec")
    assert_close(out, exact(x) @ exact(w), FLOAT32, 768)
