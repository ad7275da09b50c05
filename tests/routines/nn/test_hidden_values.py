"""What a query may not see does not reach its result, and what it sees does."""

import numpy as np
import pytest

import clblas
from clblas import nn
from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32
from tests.kernels.support import skip_unless_present
from tests.support import assert_close, exact, on_device, random_array

POISONS = np.nan, np.inf, -np.inf
# The design for GPUs, in a work-group that is small enough for any device.
SHARED = {"vector_width": 1, "vectors_q": 2, "threads_q": 2, "threads_k": 4, "items_k": 4}
slow = pytest.mark.slow


def attended_one_by_one(q, k, v, seen, added=0):
    """The definition, with each query given only the keys that it sees."""
    q, k, v = exact(q), *(np.repeat(exact(a), q.shape[1] // k.shape[1], 1) for a in (k, v))
    seen, added = (np.broadcast_to(a, (*q.shape[:3], k.shape[2])) for a in (seen, exact(added)))
    result = np.zeros((*q.shape[:3], v.shape[3]))
    for query in np.ndindex(q.shape[:3]):
        if (keys := seen[query]).any():
            with np.errstate(invalid="ignore"):
                scores = k[query[:2]][keys] @ q[query] / q.shape[3] ** 0.5 + added[query][keys]
                weights = np.exp(scores - scores.max())
                result[query] = (weights[:, None] * v[query[:2]][keys]).sum(0) / weights.sum()
    return result


def poison(rng, array, where):
    array[where] = rng.choice(POISONS, array[where].shape)


@pytest.fixture(
    params=[
        ("attention_tiled", FLOAT32, {}),
        pytest.param(("attention_tiled", FLOAT16, SHARED), marks=slow),
        ("attention_hopper", FLOAT16, {}),
        ("attention_hopper", BFLOAT16, {"tile_keys": 96, "stages": 3}),
        ("attention_mma", FLOAT16, {"tile_keys": 32}),
        ("attention_mma", FLOAT32, {}),
        ("attention_mma", BFLOAT16, {"warp_queries": 16, "tile_keys": 128}),
    ],
    ids=lambda each: f"{each[0]}-{each[1]}",
)
def element(request, device):
    family, element, parameters = request.param
    skip_unless_present(family, device, element)
    with clblas.override_parameters(family, parameters), clblas.trace() as launches:
        yield element
    assert {launch.family for launch in launches} == {family}


def operands(rng, element, queries, keys, width=64):
    shapes = (2, 4, queries, width), (2, 2, keys, width), (2, 2, keys, width)
    return [random_array(rng, shape, element) for shape in shapes]


def mask_of(kind, seen, element):
    return seen if kind == "boolean" else np.where(seen, 0, -np.inf).astype(element.dtype)


@pytest.mark.parametrize("kind", ["boolean", "additive"])
@pytest.mark.parametrize(("queries", "keys"), [(150, 333), (1, 3001)])
def test_a_cache_with_garbage_where_it_is_masked(queries, keys, kind, element, rng):
    q, k, v = operands(rng, element, queries, keys)
    seen = (np.arange(keys) >= 5) & (np.arange(keys) < np.array([keys // 2, 40])[:, None])
    for cache in k, v:
        poison(rng, cache.swapaxes(1, 2), ~seen)
    seen = seen[:, None, None]
    expected = attended_one_by_one(q, k, v, seen)
    assert np.isfinite(expected).all()
    assert_close(nn.attention(q, k, v, mask_of(kind, seen, element)), expected, element, 64)


@pytest.mark.parametrize("kind", ["boolean", "additive"])
@pytest.mark.parametrize(("queries", "keys"), [(150, 333), (3, 3001)])
def test_values_that_only_some_queries_see(queries, keys, kind, element, rng):
    q, k, v = operands(rng, element, queries, keys)
    poison(rng, v, rng.random(v.shape) < 1 / keys)
    k[0, 0, 7, 3] = np.nan
    seen = rng.random((4, queries, keys)) < 0.4
    seen[1, 1] = False
    for causal in False, True:
        both = seen & np.tri(queries, keys, keys - queries if causal else keys, bool)
        result = nn.attention(q, k, v, mask_of(kind, seen, element), causal)
        assert_close(result, attended_one_by_one(q, k, v, both), element, 64)


@pytest.mark.parametrize(
    ("queries", "keys", "width"),
    [(270, 270, 64), (270, 131, 64), (9, 1500, 64), pytest.param(140, 200, 136, marks=slow)],
)
def test_later_keys_do_not_reach_earlier_queries(queries, keys, width, element, rng):
    q, k, v = operands(rng, element, queries, keys, width)
    poison(rng, v[0], np.s_[:, -1])
    poison(rng, v[1], np.s_[:, keys // 2, ::3])
    k[1, 1, -3] = np.nan
    expected = attended_one_by_one(q, k, v, np.tri(queries, keys, keys - queries, bool))
    assert np.isfinite(expected[0, :, :-1]).all()
    assert_close(nn.attention(q, k, v, causal=True), expected, element, width)


def test_a_key_is_seen_however_small_its_weight_is(element, rng):
    q, k, v = operands(rng, element, 2, 3)
    q[...], k[1, :, 1], v[:, :, 1, 0] = 1, -np.inf, np.nan
    added = np.array([[0, -1e4, 0], [0, -np.inf, 0]], element.dtype)
    expected = attended_one_by_one(q, k, v, added != -np.inf, added)
    assert np.isnan(expected[..., 0, 0]).all()
    assert_close(nn.attention(q, k, v, added), expected, element, 64)


def seen_within(lengths, queries, keys, causal):
    valid = np.clip(lengths, 0, keys)[:, None, None, None]
    own_key = np.arange(queries)[:, None] + np.maximum(valid - queries, 0)
    return (np.arange(keys) < valid) & (np.arange(keys) <= (own_key if causal else keys))


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("queries", "keys"), [(150, 333), (1, 3001)])
def test_lengths_end_a_cache_of_garbage(queries, keys, causal, element, rng):
    for lengths in np.array([[keys // 2, 40], [0, 1], [-3, keys + 1], [2**40, 256]]):
        q, k, v = operands(rng, element, queries, keys)
        for cache in k, v:
            poison(rng, cache.swapaxes(1, 2), np.arange(keys) >= lengths[:, None])
        expected = attended_one_by_one(q, k, v, seen_within(lengths, queries, keys, causal))
        assert_close(nn.attention(q, k, v, causal=causal, lengths=lengths), expected, element, 16)


def test_a_batch_that_is_padded_on_the_right(element, rng):
    q, k, v = operands(rng, element, 150, 150)
    lengths = np.array([2, 131])
    q[0], k[0], v[0] = 0, 0, 1 + np.arange(150)[:, None]
    for padded in q, k, v:
        poison(rng, padded.swapaxes(1, 2), np.arange(150) >= lengths[:, None])
    result = nn.attention(q, k, v, causal=True, lengths=lengths)
    assert exact(result[0, 0, :2, 0]).tolist() == [1, 1.5]
    alone = attended_one_by_one(*(a[1:, :, :131] for a in (q, k, v)), np.tri(131, dtype=bool))
    assert_close(result[1:, :, :131], alone, element, 16)


@pytest.mark.parametrize("kind", ["boolean", "additive"])
def test_lengths_beside_a_mask(kind, element, rng):
    q, k, v = operands(rng, element, 150, 333)
    seen, lengths = rng.random((150, 333)) < 0.7, np.array([200, 0], np.uint8)
    poison(rng, v, np.s_[:, :, 200:])
    expected = attended_one_by_one(q, k, v, seen & (np.arange(333) < lengths[:, None, None, None]))
    result = nn.attention(q, k, v, mask_of(kind, seen, element), lengths=lengths)
    assert_close(result, expected, element, 16)


def test_one_recording_serves_a_growing_cache(element, rng):
    q, k, v = operands(rng, element, 1, 700)
    length, given = on_device(0, np.int64), [on_device(each) for each in (q, k, v)]
    with clblas.record() as step:
        result = nn.attention(*given, causal=True, lengths=length)
    for valid in 1, 2, 129, 700:
        length.set(np.array(valid, np.int64))
        step.run()
        assert_close(result, attended_one_by_one(q, k, v, np.arange(700) < valid), element, 16)


@pytest.mark.parametrize(
    ("queries", "key_width", "value_width"),
    [(1, 256, 256), (20, 8, 24), (140, 80, 80), (140, 128, 128), (70, 256, 40), (140, 72, 248)],
)
@slow
def test_widths_with_a_scale_on_the_device(queries, key_width, value_width, element, rng):
    q, k, _ = operands(rng, element, queries, 600, key_width)
    v = random_array(rng, (2, 2, 600, value_width), element)
    poison(rng, v, np.s_[:, :, -1, ::5])
    expected = attended_one_by_one(q, k, v, np.tri(queries, 600, 600 - queries, bool))
    result = nn.attention(q, k, v, causal=True, scale=on_device(key_width**-0.5, np.float32))
    assert_close(result, expected, element, 64)


@pytest.mark.parametrize(
    ("lengths", "message"), [([1, 2, 3], r"have the shape \(2,\)"), (1.5, "lengths is of float64")]
)
def test_bad_lengths(lengths, message, rng):
    with pytest.raises(clblas.Error, match=message):
        nn.attention(*operands(rng, FLOAT32, 1, 3), lengths=lengths)


@pytest.mark.parametrize("scale", [0.0, -0.25, 0.7, 3e4, 3e9])
def test_scores_that_keep_growing_at_any_scale(element, scale):
    # Each key's score is its place, so the largest grows in every block.
    q, k = np.zeros((1, 1, 20, 64)), np.zeros((1, 1, 512, 64))
    q[..., :2], k[..., 0], k[..., 1] = (16, 1), np.arange(512) // 16, np.arange(512) % 16
    v = np.resize(np.linspace(-1, 1, 17), k.shape)
    weights = np.exp(scale * np.arange(512) - max(0, scale * 511))
    result = nn.attention(*(on_device(each, element.dtype) for each in (q, k, v)), scale=scale)
    right = np.broadcast_to(weights @ v[0, 0] / weights.sum(), q.shape)
    assert_close(result, right, element, 512)
