import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clblas
import clblas.numpy as xp
from clblas.core.elements import COMPLEX64
from clblas.runtime import tables
from clblas.runtime.workspaces import workspace_of
from clblas.workloads.case import Case
from tests.families.real_devices import CARDS, planned
from tests.numpy_api.support import assert_same, on_both
from tests.routines.arrays.strategies import examples, generators, shapes
from tests.support import DEVICE_LAYOUTS, Placed

slow = pytest.mark.slow


def noise(rng, shape, dtype):
    values = rng.normal(size=shape) + 1j * rng.normal(size=shape)
    return (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)


def check_error(name, x, n=None, axis=-1):
    """Only with a norm does numpy compute single precision in single precision."""
    right = getattr(np.fft, name)(x.astype("G" if x.dtype.kind == "c" else "g"), n, axis, "ortho")
    ours, theirs = (getattr(np.fft, name)(a, n, axis, "ortho") for a in (xp.asarray(x), x))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    own, numpys = (np.linalg.norm(np.asarray(each) - right) for each in (ours, theirs))
    assert own <= 2 * numpys, (name, x.shape, n)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("fft", "F"), *(pytest.param(*each, marks=slow) for each in [("ifft", "D"), ("rfft", "f")])],
)
def test_the_error_is_within_twice_numpys(name, dtype, rng):
    for n in *range(1, 70), 127, 131, 221, 256, 360, 1000, 1021, 4096:
        check_error(name, noise(rng, (67, n), dtype))


@slow
@pytest.mark.parametrize("n", [4099, 2**14, 2 * 3**9, 127 * 384, 100_003, 2**20, 2 * 65537])
@pytest.mark.parametrize("single", [True, False])
def test_long_lines(n, single, rng, any_device):
    for shape, axis in [((n,), 0), ((n, 5), 0), ((18, n), 1)][: 1 if n > 10**5 else 3]:
        z = noise(rng, shape, "F" if single else "D")
        for name, x in ("fft", z), ("ifft", z), ("rfft", z.real), ("irfft", z):
            check_error(name, x, n, axis)


@pytest.mark.parametrize(
    "text",
    [
        "np.fft.irfft(xp.asarray([4 + 9j, 0, 4 - 7j]))",
        "np.fft.rfft2(x), np.fft.fftshift(x), np.fft.ifftshift(x, 1), xp.fft.fftfreq(5, 0.5)",
        *(
            pytest.param(text, marks=slow)
            for text in (
                "np.fft.fft2(x), np.fft.ifft2(z), np.fft.irfft2(z), xp.fft.rfftfreq(6)",
                "np.fft.hfft(z), np.fft.hfft(z, 7, 0, 'forward'), np.fft.ihfft(x, norm='ortho')",
                "np.fft.fft(x > 0), np.fft.fft(x[:0]), np.fft.fft(z[:, :0], 2, 0)",
                "np.fft.fftn(z, (4, 9), (1, 1)), np.fft.rfftn(x, (-1, 5), (1, 0))",
                "np.fft.fft(x.astype('f'), 3), np.fft.rfft(x.astype('e')), np.fft.fft([z[0, 0]])",
                "np.fft.ifft(z, out=z); z",
            )
        ),
    ],
)
def test_it_gives_what_numpy_does(text, rng):
    arrays = {"x": noise(rng, (6, 10), "d"), "z": noise(rng, (6, 5), "D")}
    assert_same(*on_both(text.replace("np.fft.fft([", "xp.fft.fft(["), arrays))


@slow
@examples
@given(
    shapes(shortest=1, longest=21),
    st.sampled_from(["fftn", "ifftn", "rfftn", "irfftn"]),
    st.sampled_from([None, "ortho", "forward"]),
    st.sampled_from(DEVICE_LAYOUTS),
    generators,
)
def test_any_axes_lengths_and_strides(any_device, shape, name, norm, layout, rng):
    x = Placed(noise(rng, shape, "d" if name == "rfftn" else "D"), layout)
    axes = rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)].tolist()
    lengths = [int(rng.choice([shape[axis], rng.integers(1, 40)])) for axis in axes]
    function = getattr(np.fft, name)
    assert_same(function(x.array, lengths, axes, norm), function(x.original, lengths, axes, norm))
    x.assert_unchanged()


def test_a_nan_stays_in_its_line(rng):
    x = noise(rng, (67, 12), "F")
    x[3, 5] = np.nan
    assert np.flatnonzero(np.isnan(np.fft.fft(xp.asarray(x))).any(1)).tolist() == [3]


@pytest.mark.parametrize("card", [None, "H100", "Mali-G610"])
def test_a_hundred_lengths_share_few_kernels(card, pretend, rng):
    pretend(**CARDS[card].properties() if card else {})
    lengths = np.unique(np.exp(rng.uniform(1, 11, 130)).astype(int))[-100:].tolist()
    cases = (Case("fft", COMPLEX64, (rng.choice([1, 40]).item(), n), "n") for n in lengths)
    assert len({launch.source for case in cases for launch in planned(case)}) <= 20


def test_tables_are_shared_and_bounded(queue, monkeypatch, rng):
    monkeypatch.setattr(tables, "MOST_BYTES", 20_000)
    workspace = workspace_of(queue)
    monkeypatch.setattr(workspace, "tables", own := tables.Tables(queue.context, workspace.device))
    x = xp.asarray(host := noise(rng, (70, 3000), "F"))
    np.fft.fft(x[:, :540])
    first = own.size
    np.fft.ifft(x[2:, 1:541])
    assert own.size == first > 0
    with clblas.record() as step:
        results = [np.fft.fft(x[:, :n]) for n in range(500, 3000, 250)]
    assert own.size <= 20_000
    step.run()
    assert_same(results, [np.fft.fft(host[:, :n]) for n in range(500, 3000, 250)])


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("fft(x, 0)", ValueError, "fft: a length is"),
        ("fft(x, 2**30)", ValueError, "536,870,912"),
        ("irfft(x[:1])", ValueError, "irfft: a length is"),
        ("rfft(x * 1j)", TypeError, "must be real"),
        ("ifft(x, norm='both')", ValueError, "ifft: norm is 'both'"),
        ("fft2(x)", IndexError, "axis is -2"),
        ("fftn(x, (2, 3), (0,))", ValueError, "a length for each"),
        ("fftfreq(2.5)", ValueError, "positive integer"),
    ],
)
def test_errors(text, kind, message):
    with pytest.raises(kind, match=message):
        eval(text, {**vars(xp.fft), "x": xp.ones(4)})


@slow
def test_scipy_runs_on_our_arrays():
    script = """
import numpy as np, scipy.fft, scipy.signal, clblas, clblas.numpy as xp
x = np.arange(12.0).reshape(3, 4)
for call in scipy.fft.rfftn, lambda a: scipy.signal.fftconvolve(a, a[:2], "same"):
    with clblas.trace() as launches:
        result = call(xp.asarray(x))
    assert "fft" in {each.family for each in launches} and np.allclose(result, call(x))
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"SCIPY_ARRAY_API": "1"}, check=True
    )
