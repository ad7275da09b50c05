import numpy as np
import pytest

import clblas
from clblas import quantization as qz


def observed(batches, *arguments, **options):
    seen = qz.Calibrator(*arguments, **options)
    for batch in batches:
        seen.observe(batch)
    return seen


def scales(seen, format, shape=(1,)):
    return qz.quantize(np.zeros(shape), format, calibration=seen).scale.get().ravel()


def test_a_range_on_one_side_of_zero():
    q = qz.quantize([2, 5.1], "uint8", calibration=observed([[2, 5.1]], "minmax"))
    assert q.scale.item() == pytest.approx(0.02, rel=1e-6)
    assert q.zero_point.item() == 0
    assert q.codes.get().tolist() == [100, 255]


def test_min_max_spans_all_batches_and_skips_what_is_not_finite():
    batches = [[[1, -2], [np.inf, 0]], np.zeros((0, 2)), [[-254, np.nan]], [[3, 127]]]
    assert scales(observed(batches, axis=-1), "int8", (5, 2)).tolist() == [2, 1]


@pytest.mark.parametrize("axis", [None, 1])
def test_percentiles_do_not_depend_on_the_order_of_batches(axis, rng):
    # The range grows with every batch, or with none.
    batches = [rng.normal(0.3, 1, (20000, 3)) * [1, 5, 1e-3] * size for size in (0.01, 1, 3)]
    batches[2][0] = 1e6, np.inf, np.nan
    forward, backward = (
        observed(each, "percentile", percentile=99, axis=axis) for each in (batches, batches[::-1])
    )
    assert np.array_equal(scales(forward, "int8", (1, 3)), scales(backward, "int8", (1, 3)))

    entries, over = np.concatenate(batches), None if axis is None else 0
    entries[~np.isfinite(entries)] = np.nan
    magnitude = np.nanpercentile(abs(entries), 99, over)
    low, high = np.nanpercentile(entries, [1, 99], over)
    width_of_a_bin = 2**-7 if axis is None else 2**-5
    np.testing.assert_allclose(scales(forward, "int8", (1, 3)), magnitude / 127, width_of_a_bin)
    np.testing.assert_allclose(scales(forward, "uint8", (1, 3)), (high - low) / 255, width_of_a_bin)


@pytest.mark.parametrize("axis", [None, 1])
@pytest.mark.parametrize("size", [1, 1e-25])
def test_outliers_of_any_size_count_as_single_entries(size, axis, rng):
    usual = rng.normal(0, size, (20000, 3))
    outliers = np.outer(np.geomspace(1e12, 3e38, 50), [1, -1, 1])
    seen = observed([usual, outliers], "percentile", percentile=99, axis=axis)
    right = np.percentile(abs(np.concatenate([usual, outliers])), 99, None if axis is None else 0)
    np.testing.assert_allclose(scales(seen, "int8", (1, 3)), right / 127, 2**-5 if axis else 2**-7)


def test_zeros_count_towards_a_percentile():
    batch = np.repeat([0.0, 1, 2], [290, 8, 2]).reshape(100, 3)
    seen = observed([batch], "percentile", percentile=99)
    assert scales(seen, "int8") == pytest.approx(1 / 127, rel=2**-7)


def test_the_hundredth_percentile_is_the_extreme(rng):
    batches = [rng.standard_normal((100, 3))]
    whole, extremes = observed(batches, "percentile", percentile=100), observed(batches)
    for format in "int8", "uint8":
        assert scales(whole, format) == scales(extremes, format)


def test_counts_carry_past_32_bits():
    batch = np.ones((100, 3))
    seen = observed([batch], "percentile", percentile=99)
    histograms = seen._state[2]
    histograms[...] = np.where(histograms.get() > 0, 2**32 - 1, 0).astype(np.uint64)
    seen.observe(batch)
    seen.observe(batch * 1000)
    assert histograms.get().sum() == 2**32 - 1 + 600
    assert scales(seen, "int8") == pytest.approx(1 / 127, rel=2**-7)


def test_bad_calibrators():
    with pytest.raises(ValueError, match="'minmax' or 'percentile'"):
        qz.Calibrator("entropy")
    with pytest.raises(ValueError, match="above 50"):
        qz.Calibrator("percentile", percentile=0.999)
    seen = observed([np.ones((2, 2))], axis=1)
    with pytest.raises(clblas.Error, match="has seen a length of 2"):
        seen.observe(np.ones((2, 3)))
    with pytest.raises(clblas.Error, match="has seen a length of 2"):
        qz.quantize(np.ones((2, 3)), "int8", calibration=seen)
    with pytest.raises(clblas.Error, match="the calibrator's is 1"):
        qz.quantize(np.ones((2, 2)), "int8", 0, calibration=seen)
