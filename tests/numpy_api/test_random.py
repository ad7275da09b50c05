import copy
import pickle

import numpy as np
import pytest
from scipy import stats

import clblas
import clblas.numpy as xp
from clblas.numpy.random import default_rng
from clblas.workloads.philox import philox, words_at

slow = pytest.mark.slow
# On fixed seeds, a right generator passes each test but once in so many.
LEVEL = 1e-4


@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [
        ("0 0 0 0", "0 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        ("ffffffff " * 4, "ffffffff " * 2, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (
            "243f6a88 85a308d3 13198a2e 03707344",
            "a4093822 299f31d0",
            "d16cfe09 94fdcceb 5001e420 24126ea1",
        ),
    ],
)
def test_the_reference_gives_the_known_answers_of_random123(counter, key, expected):
    counter, key, expected = (
        [int(w, 16) for w in each.split()] for each in (counter, key, expected)
    )
    assert philox(counter, key[1] << 32 | key[0]).tolist() == expected


def test_the_device_gives_the_references_bits(any_device):
    generator = default_rng(0)
    generator._state.fill(0)
    first = generator.integers(2**64, size=2, dtype=np.uint64)
    assert first.tolist() == [0xE169C58D6627E8D5, 0x9B00DBD8BC57AC4C]
    generator, entries = default_rng(5), np.arange(1003)
    words = words_at(entries, generator._state.get(), 32)
    assert np.array_equal(generator.random(1003, "f").get(), (words >> 8) / 2**24)
    words = words_at(entries, generator._state.get(), 64)
    assert generator.integers(-3, 7, 1003).tolist() == [(w * 10 >> 64) - 3 for w in words.tolist()]


@slow
@pytest.mark.parametrize(("width", "threads"), [(1, 64), (4, 1), (2, 8)])
def test_no_tuning_changes_a_bit(width, threads):
    def draws():
        generator = default_rng(1)
        reals = generator.uniform(-1, 2.5, 777), generator.random(777, "e")
        return [each.tolist() for each in (*reals, generator.integers(3 * 2**61, size=777))]

    expected = draws()
    with clblas.override_parameters("philox", {"vector_width": width, "threads": threads}):
        assert draws() == expected


@pytest.mark.parametrize("dtype", ["f", pytest.param("d", marks=slow)])
@pytest.mark.parametrize(
    ("method", "parameters", "distribution"),
    [
        ("uniform", (-1, 3), stats.uniform(-1, 4)),
        ("normal", (2, 3), stats.norm(2, 3)),
        ("lognormal", (1, 0.5), stats.lognorm(0.5, scale=np.e)),
        ("exponential", (3,), stats.expon(scale=3)),
        *(("gamma", (shape, 2), stats.gamma(shape, scale=2)) for shape in (0.2, 1, 7.5, 1e4)),
    ],
)
def test_distributions(method, parameters, distribution, dtype):
    sample = getattr(default_rng(2), method)(*parameters, 200_000, dtype=dtype).get()
    assert sample.dtype == dtype
    assert stats.kstest(sample, distribution.cdf).pvalue > LEVEL
    # Neighbours share a counter, and in the normal distribution a radius.
    cells = np.minimum(distribution.cdf(sample.astype(float)) * 10, 9).astype(int)
    assert stats.chisquare(np.bincount(cells[::2] * 10 + cells[1::2])).pvalue > LEVEL


@slow
def test_the_tails_of_the_normal_distribution():
    sample, edges = default_rng(3).standard_normal(2**25, "f"), np.r_[-9, -4.5:4.6:0.25, 9]
    expected = np.diff(stats.norm.cdf(edges)) * sample.size
    assert stats.chisquare(np.histogram(sample, edges)[0].get(), expected).pvalue > LEVEL


@pytest.mark.parametrize("dtype", ["bfloat16", pytest.param("float8_e5m2", marks=slow)])
def test_a_uniform_number_is_below_one(dtype):
    sample = default_rng(0).random(100_000, dtype).get().astype(float)
    assert (sample.min(), sample.max()) == (0, 1 - xp.finfo(dtype).eps / 2)


def test_integers_have_no_modulo_bias():
    # Without rejection, a third of these would have twice the chance of the others.
    sample = default_rng(0).integers(3 * 2**62, size=30_000, dtype=np.uint64).get()
    for cells in sample % 3, sample >> 62:
        assert stats.chisquare(np.bincount(cells.astype(int))).pvalue > LEVEL


@slow
def test_parameters_broadcast_and_bounds_reach_the_ends_of_a_dtype():
    generator, scale = default_rng(0), xp.asarray([[0.0], [2.0]])
    normal = generator.normal([0, 10, 20], scale, (9999, 2, 3)).get()
    assert np.allclose(normal.mean(0), [0, 10, 20], atol=0.1)
    assert np.allclose(normal.std(0), [[0], [2]], atol=0.1)
    whole = generator.integers([-5, 0], xp.asarray([-3, 1]), (99, 2), "i1", endpoint=True).get()
    assert (set(whole[:, 0]), set(whole[:, 1]), whole.dtype) == ({-5, -4, -3}, {0, 1}, np.int8)
    assert set(generator.integers(-128, 128, 9999, "i1").tolist()) == set(range(-128, 128))
    assert set(generator.integers(2, size=99, dtype=bool).tolist()) == {False, True}
    assert (generator.gamma([0, 1])[0].item(), generator.uniform(2, 2).item()) == (0, 2)
    out = xp.zeros((4, 4), "f")
    generator.random(out=out[1::2].T)
    assert (out > 0).all(1).tolist() == [False, True] * 2


def test_seeds_copies_and_children():
    generator = default_rng(7)
    twins = default_rng(7), copy.deepcopy(generator), pickle.loads(pickle.dumps(generator))
    first = generator.random(5, "f").tolist()
    assert [each.random(5, "f").tolist() for each in twins] == [first] * 3
    others = generator, default_rng(8), default_rng(), *generator.spawn(2), *generator.spawn(1)
    assert len({*first}.union(*(each.random(5, "f").tolist() for each in others))) == 35


@slow
def test_the_older_functions():
    def draws():
        xp.random.seed(4)
        return xp.random.rand(2, 3), xp.random.randn(), xp.random.randint(9, size=4)

    assert [each.shape for each in draws()] == [(2, 3), (), (4,)]
    assert [each.tolist() for each in draws()] == [each.tolist() for each in draws()]


def test_a_recording_draws_afresh_at_each_run():
    generator, twin = default_rng(1), default_rng(1)
    with clblas.record() as step:
        x = generator.random(5, "f")
    for _ in range(2):
        step.run()
        assert x.tolist() == twin.random(5, "f").tolist()


@slow
def test_every_order_and_every_choice_has_its_chance():
    generator, p = default_rng(0), np.array([0.5, 0, 0.3, 0.2])
    orders = [str(generator.permutation(3).tolist()) for _ in range(1200)]
    assert stats.chisquare(np.unique(orders, return_counts=True)[1], [200] * 6).pvalue > LEVEL
    counts = np.bincount(generator.choice(4, (100, 100), p=p).ravel()).get()
    assert stats.chisquare(counts[p > 0], 10_000 * p[p > 0]).pvalue > LEVEL
    pairs = np.array([generator.choice(4, 2, False, p).tolist() for _ in range(1500)])
    chances = (p[:, None] * p / (1 - p[:, None]) * (1 - np.eye(4))).ravel()
    counts = np.bincount(pairs @ [4, 1], minlength=16)
    assert stats.chisquare(counts[chances > 0], 1500 * chances[chances > 0]).pvalue > LEVEL


@slow
def test_samples_and_shuffles_keep_their_entries():
    generator, x = default_rng(0), xp.arange(12).reshape(3, 4)
    sample = generator.choice(10**6, 50_000, replace=False).get()
    assert len(set(sample)) == 50_000
    assert stats.kstest(sample[:25_000] / 10**6, "uniform").pvalue > LEVEL
    assert generator.choice(10**12, 3, replace=False).shape == generator.choice(x, axis=1).shape
    generator.shuffle(x, 1)
    assert np.sort(x).ravel().tolist() == [*range(12)] != x.ravel().tolist()
    assert generator.choice([], 0).shape == generator.permutation(0).shape == (0,)


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("normal(0, -1)", ValueError, "normal: scale must not be negative"),
        ("gamma(xp.asarray([1, -1]))", ValueError, "shape must not be negative"),
        ("uniform(0, np.inf)", ValueError, "must be finite"),
        ("normal([0, 1], 1, 3)", ValueError, "must broadcast"),
        ("random(2, int)", TypeError, "floating-point"),
        ("random(-1)", ValueError, "negative"),
        ("integers(3, 3)", ValueError, "no integer"),
        ("integers(300, dtype='u1')", ValueError, "exceeds uint8"),
        ("choice(2, 3, False)", ValueError, "population of 2"),
        ("choice(2, p=[0.5, 0.6])", ValueError, "add up to 1"),
        ("shuffle([1, 2])", TypeError, "on a device"),
        ("__class__(-1)", ValueError, "seed is -1"),
    ],
)
def test_errors(text, kind, message):
    with pytest.raises(kind, match=message) as caught:
        eval(f"generator.{text}", {"generator": default_rng(0), "xp": xp, "np": np})
    assert isinstance(caught.value, clblas.Error)


def test_no_integers_may_be_drawn_from_an_empty_range():
    drawn = default_rng(0).integers(0, 0, (2, 0), "i4")
    assert (drawn.shape, drawn.dtype) == ((2, 0), np.int32)
