import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clblas
from clblas import arrays
from clblas.core.elements import STORED
from tests.routines.arrays.strategies import (
    any_bits,
    assert_same_bits,
    axes_of,
    examples,
    generators,
    layouts,
    shapes,
    slow,
)
from tests.support import Placed, on_device, skip_unless_supported, to_host

# Each layout may take a kernel of its own.
few_examples = settings(examples, max_examples=15)


@pytest.mark.parametrize(
    "element", [each if each.name == "int64" else slow(each) for each in STORED], ids=str
)
@few_examples
@given(data=st.data())
def test_copy(element, data):
    skip_unless_supported(element.real if element.dtype.kind in "fc" else STORED[0])
    x = any_bits(data.draw(generators), data.draw(shapes()), element.dtype)
    source, out = Placed(x, data.draw(layouts)), Placed(np.zeros_like(x), data.draw(layouts))
    assert_same_bits(arrays.copy(source.array), x)
    arrays.copy(source.array, out=out.array)
    assert_same_bits(out.values(), x)


def test_a_copy_keeps_a_signalling_nan():
    x = np.array([0x7F800001, 0xFFC00123], np.uint32).view("f")
    assert_same_bits(arrays.copy(on_device(x)), x)


def test_a_copy_onto_itself_reads_first():
    x = on_device(np.arange(1000), "q")
    arrays.copy(x[:-1], out=x[1:])
    assert to_host(x).tolist() == [0, *range(999)]


@pytest.mark.parametrize("dtypes", ["q", slow("f"), slow("?bBe")])
@few_examples
@given(data=st.data())
def test_concat(dtypes, data):
    rng, shape = data.draw(generators), list(data.draw(shapes()))
    axis, parts = data.draw(st.none() | axes_of(shape)), []
    for length in data.draw(st.lists(st.integers(0, 5), min_size=1, max_size=4)):
        shape[axis or 0] = length
        parts.append(rng.integers(0, 100, shape).astype(rng.choice(list(dtypes))))
    placed = [Placed(part, data.draw(layouts)).array for part in parts]
    assert_same_bits(arrays.concat(placed, axis=axis), np.concatenate(parts, axis))


def test_concat_promotes_and_is_recorded():
    a, b = on_device([1, 2], "h"), on_device([0.5], "f")
    with clblas.record() as step:
        joined = arrays.concat((a, b, a))
    b.set(np.array([7.5], "f"))
    step.run()
    assert_same_bits(joined, np.array([1, 2, 7.5, 1, 2], "f"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: arrays.copy(x, out=x.T), r"copy: out has shape \(3, 2\), but must be"),
        (lambda x: arrays.copy(x, out=x.astype("i")), "must be an array of float32"),
        (lambda x: arrays.concat([]), "concat: arrays is empty"),
        (lambda x: arrays.concat(x), "must be a list or tuple"),
        (lambda x: arrays.concat([x, None]), r"arrays\[1\] is None"),
        (lambda x: arrays.concat([x, x.T]), r"arrays\[1\] has shape \(3, 2\), but may differ"),
        (lambda x: arrays.concat([x, x[0]], axis=1), r"arrays\[1\] has shape \(3,\)"),
        (lambda x: arrays.concat([x], axis=2), r"axis is 2, but arrays\[0\] has shape"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(clblas.Error, match=message):
        call(np.ones((2, 3), "f"))
