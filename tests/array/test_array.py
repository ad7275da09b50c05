"""`clblas.Array` gives numpy's answers."""

import copy
import operator

import ml_dtypes
import numpy as np
import pyopencl.array as cla
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import clblas
from clblas import asarray, errors
from clblas.core.elements import STORED
from tests.support import DEVICE_LAYOUTS, Placed, to_host

shapes = npst.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)
MATRIX = np.arange(12, dtype="f").reshape(3, 4) - 4


def counting(shape, dtype=np.int32):
    return np.arange(np.prod(shape, dtype=int), dtype=dtype).reshape(shape)


def assert_equal(result, expected):
    assert isinstance(result, clblas.Array)
    np.testing.assert_array_equal(to_host(result), np.asarray(expected), strict=True)


@settings(max_examples=300, deadline=None)
@given(shapes, st.sampled_from(DEVICE_LAYOUTS), st.data())
def test_views_are_numpys(shape, layout, data):
    values = counting(shape)
    x, host = asarray(Placed(values, layout).array), Placed(values, f"host {layout}").array
    index = data.draw(npst.basic_indices(shape, allow_newaxis=True))
    x, host = x[index], host[index]
    axes = data.draw(st.permutations(range(x.ndim)))
    x, host = x.transpose(axes), host.transpose(axes)
    assert_equal(x, host)
    assert_equal(x.T, host.T)
    assert (x.size, x.nbytes) == (host.size, host.nbytes)
    assert [x.flags[order] for order in "CF"] == [host.flags[order] for order in "CF"]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("layout", ["C", "F", "padded C", "reversed"])
def test_reshape_copies_only_where_numpy_does(layout, order):
    values = counting((6, 4))
    x, host = asarray(Placed(values, layout).array), Placed(values, f"host {layout}").array
    for shape in -1, (4, 6), (2, 3, 4), (1, 6, 2, 1, -1), [3, 8]:
        result, expected = x.reshape(shape, order=order), host.reshape(shape, order=order)
        assert_equal(result, expected)
        assert np.shares_memory(result, x) == np.shares_memory(expected, host)
    assert_equal(x.ravel(order), host.ravel(order))
    assert np.shares_memory(x.ravel(order), x) == np.shares_memory(host.ravel(order), host)
    assert_equal(x[:0].reshape(2, 0, 7), host[:0].reshape(2, 0, 7))


def check_assignment(shape, data):
    values = counting(shape)
    placed = Placed(values)
    x, index = asarray(placed.array), data.draw(npst.basic_indices(shape))
    target = values[index].shape
    value = data.draw(st.sampled_from([-1, -counting(target), -counting(target[-1:])]))
    x[index] = asarray(value) if np.ndim(value) and data.draw(st.booleans()) else value
    values[index] = value
    np.testing.assert_array_equal(placed.values(), values)
    np.testing.assert_array_equal(x[index].get(), values[index], strict=True)


@settings(max_examples=40, deadline=None)
@given(npst.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=7), st.data())
def test_assignment(shape, data):
    check_assignment(shape, data)


@pytest.mark.slow
@settings(max_examples=300, deadline=None)
@given(npst.array_shapes(max_dims=4, max_side=20), st.data())
def test_assignment_with_more_axes(shape, data):
    check_assignment(shape, data)


def test_assignment_converts_and_may_overlap():
    x, host = asarray(counting(99)), counting(99)
    for each in x, host:
        each[1:] = each[:-1]
        each[:2] = np.array([[2.7, -3.9]])
        each[5:] += 1
    assert_equal(x, host)
    with clblas.trace() as launches:
        x[5:] += 1
    assert len(launches) == 1


@pytest.mark.parametrize(
    "index",
    [
        [2, -1, 0],
        (slice(None), np.array([[0, 1], [3, 2]])),
        (1, None, slice(1, 3), [4, 0]),
        (..., [1], 2),
        [],
    ],
    ids=str,
)
def test_an_array_of_indices(index):
    host = counting((3, 4, 5))
    x, entries = asarray(host), index if type(index) is tuple else (index,)
    on_device = tuple(asarray(e, int) if type(e) in (list, np.ndarray) else e for e in entries)
    assert_equal(x[index], host[index])
    assert_equal(x[on_device], host[index])
    x[on_device] = host[index] = -1
    assert_equal(x, host)


def test_a_mask_of_one_axis_on_the_host():
    host, x = MATRIX.copy(), asarray(MATRIX)
    index = np.s_[1:, [True, False, False, True]]
    assert_equal(x[index], host[index])
    x[index] = host[index] = [7, 8]
    assert_equal(x, host)


def test_a_number_is_assigned_through_a_mask():
    x = asarray(MATRIX)
    x[x < 0] = 9
    assert_equal(x, np.where(MATRIX < 0, 9, MATRIX))


ARITHMETIC = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
)


@pytest.mark.parametrize(
    "name",
    [
        name if name in ("sub", "lt") else pytest.param(name, marks=pytest.mark.slow)
        for name in ARITHMETIC
    ],
)
def test_operators_with_anything_on_the_other_side(name, queue):
    function, left = getattr(operator, name), np.array([1, 2, 4], "f")
    right = left[::-1].copy()
    for other in asarray(right), cla.to_device(queue, right), right, 2, 2.0, np.float32(2):
        host = other if np.isscalar(other) else right
        assert_equal(function(asarray(left), other), function(left, host))
        assert_equal(function(other, asarray(left)), function(host, left))
        if in_place := getattr(operator, f"i{name}", None):
            x = asarray(left)
            assert in_place(x, other) is x
            assert_equal(x, function(left, host))


def test_operators_on_integers_and_booleans():
    host = np.array([-7, 0, 5, 12], np.int16)
    for formula in lambda x: -abs(x) ^ 3, lambda x: ~(x > 0) | (x % 5 == 2), lambda x: +x << 2:
        assert_equal(formula(asarray(host)), formula(host))


def test_numpy_on_the_left_is_updated_in_place():
    total = original = np.ones((3, 4), "f")
    total += asarray(MATRIX)
    assert total is original
    np.testing.assert_array_equal(total, MATRIX + 1)


def test_results_in_different_layouts_combine():
    x = asarray(MATRIX)
    product = clblas.sgemm(1, x, np.eye(4, dtype="f"))
    assert_equal(x + product, 2 * MATRIX)
    assert (product * 2).flags.f_contiguous
    assert product.copy().flags.c_contiguous
    assert product.copy("K").flags.f_contiguous
    assert_equal(x @ product.T, MATRIX @ MATRIX.T)
    assert_equal(MATRIX.T @ x.astype(np.int8), MATRIX.T @ MATRIX)
    x @= 3 * np.eye(4, dtype="f")
    assert_equal(x, 3 * MATRIX)


def test_squeeze_keeps_an_empty_axis():
    x = asarray(MATRIX)
    for index in np.s_[None, ::2, 1:2], np.s_[None, :0]:
        assert_equal(x[index].squeeze(), MATRIX[index].squeeze())
        assert_equal(x[index].squeeze(-3), MATRIX[index].squeeze(-3))


def test_a_view_as_another_dtype():
    x = asarray(MATRIX)
    for index, dtype in (np.s_[::2], "F"), (np.s_[:, ::2], "i"), (np.s_[0, :, None], "B"):
        assert_equal(x[index].view(dtype), MATRIX[index].view(dtype))
    assert_equal(x.T.view("F"), MATRIX.view("F").T)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_the_copy_module_copies_the_values(duplicate):
    x = asarray(MATRIX)
    kept = duplicate(x)
    x[...] = 0
    assert_equal(kept, MATRIX)


@pytest.mark.parametrize("name", ["any", "all"])
def test_any_and_all_stay_on_the_device(name):
    x = asarray(MATRIX)
    for options in {}, {"axis": 1}, {"axis": 0, "keepdims": True}:
        method = operator.methodcaller(name, **options)
        with clblas.record() as step:
            result = method(x)
        step.run()
        assert_equal(result, method(MATRIX))
        assert_equal(method(x[:0]), method(MATRIX[:0]))


def test_complex_parts():
    host = (MATRIX + 1j * MATRIX[::-1]).astype("F")
    z = asarray(host)
    assert_equal(z.real, host.real)
    assert_equal(z.imag, host.imag)
    assert_equal(z.conj(), host.conj())
    assert_equal(z.real.imag, np.zeros_like(MATRIX))
    z.imag = 2
    assert_equal(z, host.real + 2j)


def test_values_reach_the_host():
    x = asarray(MATRIX)
    total = clblas.dot(x[0], x[0])
    assert (float(total), int(total), complex(total), f"{total:.1f}") == (30, 30, 30, "30.0")
    assert (bool(x[1, 0]), x[2:, 3].item(), x.item(5)) == (False, 7, 1)
    assert [row.tolist() for row in x] == MATRIX.tolist()
    assert "abc"[asarray(1)] == "b"
    np.testing.assert_array_equal(np.asarray(x[::-1, ::2]), MATRIX[::-1, ::2], strict=True)
    assert (np.sum(x), np.all(x == x), np.any(x > 7)) == (18, True, False)
    assert repr(x[:2, :2]) == "clblas.Array([[-4., -3.],\n              [ 0.,  1.]], dtype=float32)"
    assert str(x) == str(MATRIX)


@pytest.mark.parametrize("host_layout", ["C", "F", "strided"])
@pytest.mark.parametrize("layout", ["C", "F", "strided"])
def test_get_and_set_between_any_layouts(layout, host_layout):
    placed, host = Placed(0 * MATRIX, layout), Placed(MATRIX, f"host {host_layout}").array
    x = asarray(placed.array)
    x.set(host)
    np.testing.assert_array_equal(placed.values(), MATRIX)
    host[...] = 0
    assert x.get(ary=host) is host
    np.testing.assert_array_equal(host, MATRIX)


@pytest.mark.parametrize("element", STORED, ids=str)
def test_every_dtype_comes_and_goes(element):
    host = np.asfortranarray(counting((3, 4)).astype(element.dtype))
    x = asarray(host)
    assert (x.get().dtype, x.get().tobytes()) == (host.dtype, host.tobytes())
    assert (asarray(x).events is x.events, x.strides) == (True, host.strides)
    again = asarray(type("Tensor", (), {"__dlpack__": x.__dlpack__})())
    assert (again.dtype, again.get().tobytes()) == (host.dtype, host.tobytes())


def test_what_asarray_takes(queue):
    assert_equal(asarray([[1, 2]]), [[1, 2]])
    assert_equal(asarray([2**64 - 1, 1], np.uint64), np.array([2**64 - 1, 1], np.uint64))
    assert_equal(asarray(b"ab"), np.array([97, 98], np.uint8))
    assert_equal(asarray(MATRIX.astype(">f4")[::-1]), MATRIX[::-1])
    plain = cla.to_device(queue, MATRIX)
    assert asarray(plain).base_data == plain.base_data
    assert_equal(asarray(plain, np.int8), MATRIX.astype(np.int8))
    assert_equal(clblas.zeros((2, 3), ml_dtypes.bfloat16), np.zeros((2, 3), ml_dtypes.bfloat16))
    assert clblas.empty(5, "f").shape == (5,)


def test_pytorch_tensors():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(MATRIX).to(torch.bfloat16).T
    x = asarray(tensor)
    assert_equal(x, MATRIX.T.astype(ml_dtypes.bfloat16))
    assert torch.equal(torch.from_dlpack(x, device="cpu"), tensor)
    with pytest.raises(clblas.Error, match="detach"):
        asarray(torch.ones(2, requires_grad=True))
    with pytest.raises(clblas.Error, match="resolve_neg"):
        asarray(torch.tensor([1j]).conj().imag)


def test_a_view_keeps_its_memory_from_reuse():
    view = (asarray(MATRIX) - 1)[1].T.reshape(2, 2)
    for _ in range(3):
        asarray(0 * MATRIX)
    assert_equal(view, MATRIX[1].reshape(2, 2) - 1)


def test_operators_and_assignment_are_recorded():
    x, log = clblas.zeros(4, "f"), clblas.zeros((2, 4), "f")
    with clblas.record() as step:
        y = x - 2 - clblas.zeros(4, "f")
        log[0] = y
        log[1] -= y
        assert repr(y) == "clblas.Array(shape=(4,), dtype=float32)"
    for row in MATRIX:
        x[...] = row
        step.run()
    assert_equal(log, [MATRIX[2] - 2, 6 - MATRIX.sum(0)])


@pytest.mark.parametrize(
    "misuse",
    [
        float,
        bool,
        np.asarray,
        lambda x: x.set(np.ones((), "f")),
        lambda x: x * [1],
        lambda x: asarray([1]),
    ],
)
def test_a_recording_refuses_what_needs_the_host(misuse):
    x = clblas.zeros((), "f")
    with pytest.raises(errors.RecordingError, match="host"), clblas.record():
        misuse(x)


@pytest.mark.parametrize(
    ("misuse", "kind", "message"),
    [
        (lambda x: x[3], IndexError, r"index 3 is outside axis 0 of shape \(3, 4\)"),
        (lambda x: x[0, 0, 0], IndexError, "too many"),
        (lambda x: x[..., ...], IndexError, "only one"),
        (lambda x: x[1.0], IndexError, "1.0, but may have only integers"),
        (lambda x: x[[0, 1], [1, 2, 0]], IndexError, "do not broadcast"),
        (lambda x: x[[0, 3]], IndexError, "index 3 is outside"),
        (lambda x: x[[0], [4]], IndexError, "index 4 is outside"),
        (lambda x: x[[True, False]], IndexError, r"mask of shape \(2,\) does not fit"),
        (lambda x: x.reshape(5, -1), ValueError, r"cannot take the shape \(5, -1\)"),
        (lambda x: x.transpose(0, 0), ValueError, "each of 2 axes once"),
        (lambda x: x.squeeze(0), ValueError, "squeeze: .*not equal to one"),
        (lambda x: x[:, ::2].view("F"), ValueError, "no contiguous last axis"),
        (lambda x: x[0, 1:3].view("F"), ValueError, "aligned entries"),
        (lambda x: x.get(ary=np.empty(12, "f")), ValueError, r"of shape \(3, 4\)"),
        (lambda x: x[0, 0].view("B"), ValueError, "no contiguous last axis"),
        (lambda x: x.fill([1, 2]), ValueError, r"must broadcast to \(3, 4\)"),
        (lambda x: x.fill(1j), ValueError, "float32 cannot hold"),
        (bool, ValueError, "not one number"),
        (lambda x: asarray(["a"]), TypeError, "array of numbers"),
        (lambda x: asarray([300], np.uint8), ValueError, "must fit uint8"),
        (lambda x: clblas.empty(-1, "f"), ValueError, "negative"),
        (lambda x: clblas.empty(2**60, "f"), MemoryError, "largest"),
    ],
)
def test_errors(misuse, kind, message):
    with pytest.raises(kind, match=message) as caught:
        misuse(asarray(MATRIX))
    assert isinstance(caught.value, clblas.Error)


def test_large_integers_survive_an_overlapping_assignment():
    host = 2**62 + counting(5, np.int64)
    x = asarray(host)
    x[[4, 3, 2, 1, 0]] = x
    assert_equal(x, host[::-1])


@pytest.mark.parametrize("order", [None, "C", "F"])
def test_astype_is_one_routine_as_a_method_and_as_a_function(order):
    x, expected = asarray(MATRIX).T, MATRIX.T.astype(np.int16, order or "K")
    for convert in clblas.Array.astype, clblas.elementwise.astype:
        y = convert(x, np.int16, order=order)
        assert (y.strides, y.tolist()) == (expected.strides, expected.tolist())
        with pytest.raises(ValueError, match="astype: order is 'X'"):
            convert(x, np.int16, order="X")
