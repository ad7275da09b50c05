"""Each function of `clblas.numpy` beside numpy's. The first line of each group is the quick one."""

import re

import numpy as np
import pytest

import clblas
import clblas.numpy as xp
from clblas.array.functions.ufuncs import Ufunc
from tests.numpy_api import names
from tests.numpy_api.support import assert_same, on_both, outcome
from tests.support import on_device

_rng = np.random.default_rng(0)
_x = _rng.normal(size=(4, 5))
ARRAYS = {
    "x": _x,
    "y": _rng.normal(size=(5, 3)),
    "t": _rng.normal(size=(2, 4, 5)),
    "v": _rng.normal(size=5),
    "w": _rng.random(5),
    "f": _x.astype(np.float32),
    "h": _x.astype(np.float16),
    "z": _x + 1j * _rng.normal(size=(4, 5)),
    "n": np.where([[1, 0, 0, 1, 0], [0] * 5, [1] * 5, [0, 1, 0, 0, 0]], np.nan, _x),
    "k": _rng.integers(0, 4, (4, 5)),
    "i": np.array([3, 0, 3, 1, 2]),
    "u": _rng.integers(0, 256, (4, 5), np.uint8),
    "b": _x > 0,
    "e": np.zeros((0, 3)),
}

GROUPS = """
xp.zeros((2, 3)), xp.ones(2, int), xp.full((2, 3), 1.5), xp.arange(2, 9, 3), xp.eye(2, 3, 1)
xp.empty((2, 0), "f"), np.empty_like(e), np.zeros_like(k), np.ones_like(f), np.full_like(k, 2.5)
xp.full((2, 5), v), xp.full(2, True), xp.identity(3), xp.eye(2, k=-5), xp.tri(3, 4, -1)
xp.arange(0.5, 2, 0.25), xp.arange(9, 0, -2, dtype="u1"), xp.arange(0), xp.arange(k.max())
xp.arange(start=1, stop=6, step=2), xp.arange(stop=3), xp.arange(3, step=None)
xp.linspace(0, 1, 5), xp.linspace(1, 2, 4, False), xp.linspace(3, 4, 1), xp.linspace(0, 1, 0)
np.linspace(v, w, 3, axis=1), xp.linspace(0, 9, 4, dtype=int), xp.linspace(0, 1j, 3)
np.linspace(f.min(), f.max(), 4), xp.logspace(0, 2, 3), xp.indices((2, 3)), np.vander(v, 3)
np.logspace(0, 1, 5, base=w), np.logspace(v, 2, 3, base=w), np.logspace(v, 2, 3)
xp.array([[1, 2], [3, 4]]), xp.array(2.0, ndmin=2), xp.asarray([v, w]), xp.asarray(2**63)
xp.array([[x.sum(), 1], [2, x.max()]]), xp.asanyarray([True]), np.copy(x.T), xp.from_dlpack(x)
xp.ascontiguousarray(x.T).strides, xp.asfortranarray(x).strides, np.astype(x, "i4")
np.diag(v, -1), np.diag(x, 1), np.tril(t, 1), np.triu(k, -1), np.triu(v), np.tril(b, 9)
np.meshgrid(v, i[:2], w), np.meshgrid(v, i[:2], indexing="ij", sparse=True)
np.fill_diagonal(x, 7); x
xp.geomspace(1, 1000, 4), np.geomspace(-w, -9, 3, False), xp.geomspace(2, 3, 0), np.diagflat(k[:2])
xp.hanning(6), xp.hamming(5), xp.blackman(7), xp.hanning(1), xp.fromfunction(np.hypot, (2, 3))
xp.r_[0, f[0], 1.5], xp.r_[:3, 0:1:3j, v[0]], xp.r_[x, x], xp.c_[v, y, i], xp.c_[1, 2]
xp.mgrid[:2, -1:1:3j], xp.ogrid[1:7:2, :2], xp.mgrid[0:1:0.25], xp.ogrid[:3]

x.sum(), x.mean(0), np.std(x, 1, ddof=1), x.max(1, keepdims=True), x.argmin(), (x > 1).any(0)
np.sum(t, (0, 2)), np.prod(k, 1), np.min(u), np.amax(b, 0), np.amin(h), np.var(k), np.argmax(x, 1)
z.sum(0), z.prod(), z.mean(), z.var(1), z.std(), z.max(), z.min(1), np.all(z), np.all(k, 1)
u.sum(), u.sum(dtype="u1"), x.sum(dtype=int), f.sum(dtype=float), b.sum(dtype=bool), h.mean(0)
x.sum(where=b), x.max(0, initial=0.5, where=b), x.mean(1, where=b[0]), x.var(where=b), np.ptp(x, 0)
e.sum(0), e.prod(0), e.max(1), e.max(0, initial=1), e.all(0), e.any(), e.mean(0), x.sum(())
np.sum(x, 0, out=v); v
np.prod(k + 9**6, 0, out=v), np.sum(f, 0, out=w), np.cumprod(k + 9**6, 1, out=x)
np.mean(f, 0, out=v), np.add.accumulate(f, out=x), np.cumulative_sum(f[0], out=w)
np.nansum(n, 1), np.nanprod(n), np.nanmean(n, 1), np.nanmax(n, 1), np.nanmin(n, 0), n.max(1)
np.nanvar(n, 1, ddof=3), np.nanstd(n, 0), np.nanmean(k), np.nanargmax(n, 0), np.nanargmin(n)
np.count_nonzero(k, 0), np.count_nonzero(n, 1), np.nancumsum(n, 1), np.nancumprod(n)
np.cumsum(x), k.cumprod(1), z.cumsum(0), np.cumprod(z, 1), u.cumsum(dtype="u1"), b.cumsum()
np.cumulative_sum(k, axis=1, include_initial=True), np.cumulative_prod(z[0], include_initial=True)
np.maximum.accumulate(n), np.minimum.accumulate(k, 1), np.logical_or.accumulate(b)
np.logaddexp.reduce(x), np.bitwise_and.reduce(u, 1), np.gcd.reduce(k), np.hypot.reduce(x, None)
np.logaddexp.accumulate(v), np.logical_xor.reduce(b), np.subtract.outer(v, x), np.fmin.reduce(k)

np.concatenate([x, y.T]), np.stack([v, w], 1), np.roll(x, 2, 1), np.pad(x, 1), np.tile(v, (2, 2))
np.concat([k, f], None), np.hstack([v, 1]), np.hstack([x, x]), np.vstack([x, v]), np.dstack([v, w])
np.column_stack([y, v]), np.append(x, v), np.stack(x, -1), np.roll(t, (1, -7), (0, 2))
np.roll(x, 3)
np.block([[x, y[:4]], [v, w[:2], 1]]), np.block([v, 2]), np.block(x)
np.repeat(x, 2, 1), np.repeat(v, i), x.repeat([1, 0, 2, 1], 0), np.repeat(e, 2), np.tile(x, 2)
np.pad(k, ((1, 2), (0, 3)), constant_values=((7, 8), (5, 6))), np.pad(x, (2, 1), "edge")
np.pad(x, 9, "reflect"), np.pad(x, 9, "symmetric"), np.pad(x, (7, 3), "wrap")
np.split(x, 2), np.array_split(v, 3), np.hsplit(x, [1, 3]), np.vsplit(x, 4), np.dsplit(t, 5)
np.flip(t, 1), np.fliplr(x), np.flipud(x), np.rot90(x), np.moveaxis(t, 0, 2), np.rollaxis(t, 2)
np.swapaxes(t, 0, 2), np.transpose(t, (1, 0, 2)), np.permute_dims(x), t.mT, np.matrix_transpose(t)
np.expand_dims(x, (0, 3)), np.squeeze(x[:1]), np.broadcast_to(v, (2, 5)), np.broadcast_arrays(x, v)
np.atleast_1d(v[0]), np.atleast_2d(v, x), np.atleast_3d(x), np.unstack(v), np.diagonal(t, 1, 1, 2)
np.reshape(x, (2, -1)), np.ravel(x.T), x.T.flatten("F"), np.real(z), np.imag(z), np.imag(x)
q = x.copy("C").T; t.mT.ravel("K"), q.flatten("K"), q.flatten("A"), q.reshape(2, -1, order="A")
x.T.copy("C").strides, x.astype("f", "F").strides, x.astype("f", casting="same_kind")
np.shape(t), np.ndim(t), np.size(t, 1), np.iscomplexobj(z), np.isrealobj(z)
np.shares_memory(x[0], x[1]), np.may_share_memory(x, x.T), np.result_type(f, 1j)
np.can_cast(k, "f")

np.where(b, x, 0), np.nonzero(k), np.take_along_axis(x, k, 1), np.searchsorted(np.sort(v), x)
np.where(b), np.flatnonzero(x > 9), np.argwhere(t > 1), np.extract(b, x), np.compress(i, x, 1)
np.take(x, i, 0), x.take([-1, 30], mode="wrap"), np.take(v, k + 3, mode="clip"), x[np.ix_(i, b[0])]
np.put(x, [0, 7, 9], [1, 2]); x
x.flat[::6] += 1; x.T.flat[[1, 2, 7]] = [8, 9]; k.flat = 5; x, k, x.T.flat[3]
[*v.flat], i.tobytes(), len(x.flat), np.mean(x.flat), xp.asarray(x.T.flat), v.flat[1:3]
np.put_along_axis(x, k[:, :1], v[:4, None], 1); x
np.copyto(x, v, where=b); x
np.putmask(x, b, v[:3]); np.putmask(k, b, 7); x, k
np.insert(v, 0, 1), np.insert(x, 1, v[:4], 1), np.insert(x, [-1], x[:, :2], 1)
np.insert(k, 4, i, 0), np.insert(x, 0, 1, axis=1), np.insert(v, b[0], 3)
np.insert(v, i, w), np.insert(x, slice(1, 4), 7), np.insert(v, [], []), np.insert(v, 5, [1, 2])
np.diag_indices_from(x[:, :4]), np.tril_indices_from(x, 1), np.triu_indices_from(y, 1)
np.piecewise(x, [x < 0, x > 1], [np.exp, 7, np.sqrt]), np.piecewise(k, [b], [9])
np.piecewise(v, np.stack([v < 0, v > 1]), [1, 2]), np.piecewise(i, [1, 0, 0, 1, 0], [8, 9])
np.delete(x, [0, 2], 1), np.delete(v, slice(1, 3)), np.select([x > 1, x > 0], [x, -x], 9)
np.unravel_index(i * 5, (4, 2, 3)), np.ravel_multi_index((i, i), (4, 5)), xp.diag_indices(3)
xp.tril_indices(3, 1), xp.triu_indices(3, 1, 4), np.searchsorted(i, 3, "right", np.argsort(i))
np.searchsorted(np.sort(n, None), n), np.searchsorted(np.sort(u[0]), 999)
np.searchsorted(e[:, 0], v)
np.digitize(x, np.sort(v)), np.digitize(k, [3, 1, 0], True), np.interp(x, np.sort(v), w, right=9)

np.sort(n), np.unique(k, True, True, True), np.median(x, 1), np.bincount(i), np.isin(k, i[1:4])
np.argsort(k, 0, stable=True), np.sort(z + n, None), np.lexsort((v, i)), np.sort(z.round(), 0)
x.sort(0); x
np.partition(v, 2)[2], np.argpartition(v, 2)[2], np.unique(n), np.unique(z.round()), np.unique(e)
np.unique(b, True, True, True, 1), np.unique_all(k), np.unique_inverse(u), np.unique_counts(b)
np.sort(np.unique_values(n)), np.union1d(i, v), np.intersect1d(u, k), np.setdiff1d(u, k)
np.isin(u, xp.arange(99), invert=True), np.isin(z, z[0]), np.isin(k, 2), np.isin(k, e)
np.median(n, 0), np.median(k), np.median(t, (0, 2), keepdims=True), np.nanmedian(n, 1), np.median(f)
np.quantile(t, [0, 0.3, 1], 1), np.percentile(k, 40), np.nanquantile(n, [0.2, 0.9], 1)
np.nanpercentile(n, 50), np.quantile(f, 0.3)
[np.quantile(k, w, 1, method=m) for m in ("lower", "higher")]
[np.quantile(x, [0.25, 0.33], method=m) for m in ("nearest", "midpoint", "inverted_cdf", "hazen")]
[np.quantile(x, [0.25, 0.33], method=m) for m in ("averaged_inverted_cdf", "weibull")]
[np.quantile(x, 0.33, method=m) for m in ["interpolated_inverted_cdf"]]
[np.quantile(x, 0.33, method=m) for m in ("median_unbiased", "normal_unbiased")]
np.average(x, 1, w, True), np.average(k, weights=k + 1), np.average(t, (2, 1), x.T * x.T)
np.average(x)
np.cov(x), np.cov(v, w), np.cov(z, rowvar=False, bias=True), np.cov(f)
np.cov(x, None, 1, 0, 1, i, w)
np.corrcoef(x), np.corrcoef(v, w), np.bincount(i, w, 6), np.bincount(u.ravel()), np.bincount(i[:0])
np.histogram(x), np.histogram(k, 3), np.histogram(f, 4, (0, 1))
np.histogram(x, [-1, 0, 0.5], density=True)
np.histogram(x, 3, np.sort(v[:2])), np.histogram(x, 3, np.array([0, 1]))
np.histogram(v, 2, weights=w), np.diff(x), np.diff(k, 2, 0, 1, k), np.diff(b), np.diff(v, 9)
np.gradient(x), np.gradient(k, 2.0, axis=1), np.trapezoid(x, v), np.trapezoid(t, dx=2, axis=0)
np.gradient(v, w.cumsum()), np.gradient(f, 2, [9, 7, 4, 2, 1], edge_order=2), np.gradient(v[:2])
np.gradient(z, u[0, :4].cumsum(), axis=0, edge_order=2), np.gradient(v, w[0], edge_order=2)

np.dot(x, y), k @ k.T, np.einsum("ij,jk,j->ki", x, y, v), np.outer(v, i), np.trace(x, 1)
np.dot(v, w), np.dot(t, t.mT), np.dot(2, x), np.inner(x, t), np.vdot(z, z), np.matmul(b, b.T)
u @ u[0]
f @= y @ y.T; f, np.matmul(x, y, out=xp.zeros((4, 3), "D"))
np.kron(x, v), np.tensordot(t, x), np.tensordot(t, y, (2, 0)), np.vecdot(z, v), np.cross(y, y[::-1])
np.tensordot(v, i, 0), np.vecdot(k, k, axis=0), h @ h.T, e @ y.T, e.T @ e, np.vecdot(h, h)
np.einsum("ii", x[:, :4]), np.einsum("ii->i", x[:, :4]), np.einsum("ijk->kj", t), np.einsum("ji", x)
np.einsum("ij,ij->i", x, x), np.einsum("bij,bkj->bik", t, t), np.einsum("...j,j", t, v)
np.einsum("ii->i", x[:, :4])[:] += 1; x
np.einsum("i,j", v, i), np.einsum("ij,kj", x[:, :1], x), np.einsum(x, [0, 1], y, [1, 2], [2])
np.einsum("ab,bc,dc,ed->", x, y, y, x), np.einsum("ij,ij", k, k), np.einsum("i...,i...->...", y, v)
np.einsum("ij,kl->li", z, y), np.einsum(",i", 2.0, v), np.einsum("ab,cb,cd", k, k, k, optimize=True)
[np.convolve(v, w[:m], mode) for m in (2, 3) for mode in ("full", "same", "valid")]
[np.correlate(z[0, :m], z[1], mode) for m in (2, 3) for mode in ("full", "same", "valid")]
np.linalg.solve(x @ x.T, x), np.linalg.norm(x, axis=1), xp.linalg.det([[1.0, 2], [3, 4]])

np.exp(x) + np.sqrt(2.0), np.clip(x, -1, v), np.round(x, 2), np.isclose(x, f), np.allclose(x, f)
np.add(x, 1, where=b, out=x); x
np.multiply(u, 0.7, u, casting="unsafe"), np.add(k, 1.5, dtype=int, casting="unsafe")
np.divide(k, 2, out=k, where=b, casting="unsafe")
np.add(u, u, dtype="i4"), np.multiply(k, v, x), xp.add(1, 2.5), xp.exp(1), xp.negative([1, 2])
np.clip(u, -5, 300), x.clip(max=0), x.clip(0), np.clip(k, None, None), np.clip(k, 0.5, 2)
np.around(u, -1), np.round(k), z.round(1), np.nan_to_num(n, nan=2), np.angle(z, True), np.angle(x)
np.nan_to_num(n, nan=v), np.nan_to_num(f / k, posinf=w, neginf=-1), np.nan_to_num(z + n, nan=w)
np.divmod(x, v), divmod(k, 3), divmod(7, k + 1), np.modf(x), np.float_power(f, 2), np.sinc(k * x)
np.polyval(v, x), np.iscomplex(z), np.isreal(x), np.array_equal(n, n), np.array_equal(n, n, True)
np.isclose(n / 0, n * np.inf, equal_nan=True), np.isclose(u, u + 1), np.isclose(1, k)
"""
TEXTS = [
    pytest.param(text, marks=[pytest.mark.slow] * bool(number), id=text[:60])
    for group in GROUPS.strip().split("\n\n")
    for number, text in enumerate(group.splitlines())
]
UFUNCS = sorted({each.__name__ for each in vars(xp).values() if isinstance(each, Ufunc)})


@pytest.mark.parametrize("text", TEXTS)
def test_it_gives_what_numpy_does(text):
    assert_same(*on_both(text, ARRAYS))


@pytest.mark.slow
@pytest.mark.parametrize("text", TEXTS)
def test_it_does_so_inside_fuse_on_a_gpu_and_for_reversed_arrays(text, untuned_gpu):
    def reversed_array(values):
        return on_device(values, layout="reversed")

    assert_same(*on_both(text, ARRAYS, reversed_array, clblas.fuse(outcome)))


def test_every_function_is_among_the_texts():
    named = {*re.findall(r"\.(\w+)", GROUPS)}
    own = [
        name
        for name in xp.__all__
        if callable(getattr(xp, name)) and getattr(xp, name) is not getattr(np, name, None)
    ]
    untested = {name for name in own if not isinstance(getattr(xp, name), Ufunc)} - named
    # The tests of the standard have these.
    assert untested == {
        "ndarray",
        "asnumpy",
        "finfo",
        "iinfo",
        "isdtype",
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", UFUNCS)
@pytest.mark.parametrize("operand", ["b", "u", "k - 2", "h", "x", "z"])
def test_each_ufunc_takes_the_dtypes_that_numpys_does(name, operand):
    # A negative power of an integer is an error in numpy, and its reciprocal of 0 is undefined.
    operand = "k + 1" if name in ("power", "reciprocal") and operand in "bk - 2" else operand
    text = f"xp.{name}({', '.join([operand, f'({operand})[::-1]'][: getattr(xp, name).nin])})"
    try:
        outcome(text, {"xp": np, **ARRAYS})
    except TypeError:
        if (name, operand) != ("positive", "b"):
            with pytest.raises(clblas.errors.ArgumentTypeError):
                outcome(text, {"xp": xp, **ARRAYS})
    except RuntimeWarning:
        assert_same(*on_both(text, ARRAYS))
    else:
        assert_same(*on_both(text, ARRAYS))


def test_the_manuals_table_is_up_to_date():
    assert names.page_with_table() == names.PAGE.read_text("utf-8"), names.__doc__
