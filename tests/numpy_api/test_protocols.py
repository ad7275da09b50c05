"""What numpy, SciPy, matplotlib and the array API standard ask of an array and its namespace."""

import io
import pickle

import numpy as np
import pyopencl as cl
import pytest
import scipy.special

import clblas
import clblas.numpy as xp
from tests.numpy_api.support import assert_same, on_both, outcome

slow = pytest.mark.slow


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.unwrap(x),
        lambda x: np.spacing(x),
        lambda x: np.add.reduceat(x, [0]),
        lambda x: np.emath.sqrt(x),
        lambda x: scipy.special.gammaln(x),
    ],
)
def test_what_we_lack_is_refused_with_the_way_to_the_host(call):
    x = xp.arange(1.0, 4)
    with pytest.raises(TypeError, match=r"clblas.numpy has no .*np.asarray"):
        call(x)
    assert isinstance(call(np.asarray(x)), np.ndarray)


def test_a_logistic_regression_fetches_nothing(rng, monkeypatch):
    text = (
        "w = np.zeros_like(x[0]); p = 1 / (1 + np.exp(-x @ w)); w -= x.T @ (p - y) / len(x); "
        "w, -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)), np.linalg.norm(w)"
    )
    with monkeypatch.context() as patch:
        patch.delattr(clblas.Array, "get")
        results = on_both(text, {"x": rng.random((9, 3)), "y": rng.random(9)})
    assert_same(*results)


def test_scipys_special_functions_that_we_have_stay_on_the_device():
    x = np.array([-1.0, 0.5])
    assert_same(scipy.special.erfc(xp.asarray(x)), scipy.special.erfc(x))


def test_a_result_of_no_axes_acts_as_numpys_scalars_do():
    total, history = 0, []
    for _ in range(3):
        total += xp.arange(3).sum()
        history.append(total)
    assert (list(map(int, history)), round(total / 2, 1)) == ([3, 6, 9], 4.5)


@pytest.mark.parametrize("run", [outcome, pytest.param(clblas.fuse(outcome), marks=slow)])
@pytest.mark.parametrize(
    "made",
    [
        *("v @ v", "v[0, ...] + 1", "v[0].copy()", "xp.array(v[0])", "v[0, ...].copy()"),
        *(
            pytest.param(each, marks=slow)
            for each in (
                *("-v[0, ...]", "2 * v[0, ...]", "v.sum().astype('f')", "(v * 1j)[0].imag"),
                *("(v * 1j).sum().real", "xp.linalg.slogdet(xp.diag(v))[1]", "xp.array(v[0] + 1)"),
                "(v[0] > 9).astype(int)",
            )
        ),
    ],
)
def test_adding_in_place_changes_another_name_only_where_numpy_has_an_array(made, run):
    text = f"loss = {made}; best = loss; loss += 1; best, loss"
    assert_same(*on_both(text, {"v": np.arange(1.0, 4)}, run=run))


def test_an_entry_is_a_copy_that_only_a_mask_may_write_to():
    entry = (x := xp.arange(3))[1]
    entry[entry > 0] = 7
    entry.reshape(1)[0] = xp.expand_dims(entry, 0)[0] = 9
    with pytest.raises(ValueError, match="read-only"):
        entry[...] = 8
    assert (entry.item(), x.tolist()) == (7, [0, 1, 2])


def test_an_array_on_the_host_may_take_a_result():
    host, x = np.ones(3), xp.arange(3.0)
    host += x
    assert np.cumsum(x + host, out=host) is host
    assert host.tolist() == [1, 4, 9]


def test_saving_asks_for_the_host():
    np.save(file := io.BytesIO(), xp.arange(3))
    assert np.load(io.BytesIO(file.getvalue())).tolist() == [0, 1, 2]
    assert pickle.loads(pickle.dumps(xp.abs))(-2) == 2


def test_a_star_import_does_not_hide_numpy():
    exec("import numpy\nfrom clblas import *", names := {})
    assert names["numpy"] is np


def test_a_device_is_a_queue(queue):
    other, foreign = cl.CommandQueue(queue.context), cl.CommandQueue(cl.Context([queue.device]))
    x = xp.arange(3, device=other)
    assert x.__array_namespace__(api_version="2025.12") is xp
    assert {each.device for each in (x + 1, xp.ones_like(x), np.append(x, 1))} == {other}
    assert np.shares_memory(x, x.to_device(queue))
    assert (x.to_device(foreign).device, x.to_device(foreign).tolist()) == (foreign, [0, 1, 2])
    assert xp.__array_namespace_info__().devices()[0] is queue
    with pytest.raises(ValueError, match="api_version"):
        x.__array_namespace__(api_version="2020.10")


def test_a_device_with_no_float64_says_so_and_works_in_float32(pretend):
    pretend(has_float64=False)
    info = xp.__array_namespace_info__()
    assert info.default_dtypes()["real floating"] == xp.float32
    assert [*info.dtypes(kind=("real floating", "complex floating"))] == ["float32", "complex64"]
    k = xp.arange(3)
    made = xp.ones(2), xp.asarray([0.5]), xp.linspace(0, 1, 3), k / 2, k.mean(), xp.exp(1.0)
    made += np.median(k), np.cov(k), k.astype(float), np.bincount(k, k), np.interp(k, k, k)
    assert {each.dtype for each in made} == {np.dtype("f")} == {xp.result_type(k, 1.0)}
    with pytest.raises(clblas.errors.DeviceError, match="has no float64; use float32"):
        xp.zeros(2, xp.float64)


def test_questions_about_dtypes():
    x = xp.zeros(1, "bfloat16")
    assert (xp.finfo(x).eps, type(xp.finfo("F").max), xp.iinfo(xp.int8).min) == (2**-7, float, -128)
    assert xp.isdtype(x.dtype, "real floating")
    assert not xp.isdtype(xp.uint8, ("signed integer", xp.bool))
    assert xp.asarray(x, copy=False) is xp.astype(x, x.dtype, copy=False) is x
    assert type(xp.asnumpy(x)) is np.ndarray


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("xp.asarray([1], copy=False)", ValueError, "copy is False"),
        ("xp.asarray(['a'])", TypeError, "array of numbers"),
        ("xp.arange(0, 1, 0)", ValueError, "no length"),
        ("xp.stack([x, x[1:]])", ValueError, "must have one"),
        ("xp.expand_dims(x, 3)", IndexError, "axis 3"),
        ("x[:0].max()", ValueError, "empty axis"),
        ("xp.nanmax(x[:0])", ValueError, "initial"),
        ("xp.subtract.reduce(x)", TypeError, "not associative"),
        ("xp.einsum('i,i', x, x[1:])", ValueError, "'i' differ in length"),
        ("xp.einsum('ij', x)", ValueError, "a letter for each"),
        ("xp.einsum('i->j', x)", ValueError, "may name each axis"),
        ("xp.add(x, 1.5, dtype=int)", TypeError, "only with casting='unsafe'"),
        ("xp.add(x, 1, casting='no')", ValueError, "must be 'same_kind' or 'unsafe'"),
        ("x.astype('f', casting='safe')", TypeError, "'safe' forbids int64 to become float32"),
        ("xp.quantile(x, 2)", ValueError, "from 0 to 1"),
        ("xp.pad(x, 1, 'mean')", ValueError, "must be one of"),
        ("xp.bincount(-x)", ValueError, "negative"),
        ("xp.repeat(x, -x)", ValueError, "negative"),
        ("x.mean(out=x[0, ...])", TypeError, "cannot be written"),
        ("np.copyto(np.zeros(3), x)", TypeError, "must be on a device"),
        ("clblas.fuse(3)", TypeError, "needs a function"),
    ],
)
def test_errors(text, kind, message):
    with pytest.raises(kind, match=message) as caught:
        eval(text, {"xp": xp, "np": np, "clblas": clblas, "x": xp.arange(3)})
    assert isinstance(caught.value, clblas.Error)


@pytest.mark.parametrize(
    "plot",
    [
        "plot(v, v)",
        "imshow(m)",
        "scatter(v, v, c=v, s=v)",
        "hist(v)",
        *(
            pytest.param(each, marks=pytest.mark.slow)
            for each in (
                *("plot(m)", "loglog(v, v)", "bar(v, v)", "errorbar(v, v, v)", "step(v, v)"),
                *("fill_between(v, v, 2 * v)", "contourf(v, v, m)", "pcolormesh(v, v, m)"),
                *("quiver(v, v, m, m)", "boxplot(m)", "hist(m)", "axhline(v.mean())", "stem(v, v)"),
                *("hist2d(v, v)", "plot([v.min(), v.max()])", "set_xlim(v.min(), v.max())"),
                *("matshow(m)", "stairs(v)", "pie(v)", "violinplot(v)", "hexbin(v, v)"),
            )
        ),
    ],
)
def test_matplotlib_draws_what_it_does_for_numpy(plot):
    figures = pytest.importorskip("matplotlib.figure")
    pictures = []
    for module in np, xp:
        figure, v = figures.Figure((2, 2)), module.asarray([1.0, 2, 3, 5])
        eval(f"axes.{plot}", {"axes": figure.subplots(), "v": v, "m": v[:, None] * v})
        figure.savefig(file := io.BytesIO(), format="raw")
        pictures.append(file.getvalue())
    assert pictures[0] == pictures[1]


def test_only_the_standards_eigenvalues_are_always_complex():
    x = xp.eye(2)
    assert {each.dtype for each in (*xp.linalg.eig(x), xp.linalg.eigvals(x))} == {np.dtype("D")}
    assert_same(np.linalg.eigvals(x), np.linalg.eigvals(np.eye(2)))


def test_the_places_of_a_split_may_be_on_the_device_and_given_by_name():
    assert_same(*on_both("np.split(x, indices_or_sections=x[1:3])", {"x": np.arange(5)}))


@pytest.mark.parametrize(
    "text",
    [
        "xp.zeros(n), xp.ones(3).reshape(n), xp.tile(n, n), xp.empty(n[...]).shape",
        pytest.param("r = xp.random; r.random(n).size, r.permutation(n).size", marks=slow),
        pytest.param("xp.fft.fftfreq(n), xp.fft.rfftfreq(n), xp.partition(k, n)", marks=slow),
    ],
)
def test_a_length_may_be_an_integer_on_the_device(text):
    assert_same(*on_both(f"n = k[3]; {text}", {"k": np.arange(5)}))


def test_a_scalar_may_be_a_key():
    labels = xp.asarray([2, 0, 2])
    assert {label: int(label) for label in labels} == {0: 0, 2: 2}
    assert {2: "two"}[labels[0]] == "two"
    with pytest.raises(TypeError, match="unhashable"):
        hash(labels)
