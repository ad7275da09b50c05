"""The ends of lines, and the last few lines, which a CPU also takes in whole vectors."""

import numpy as np
import pytest

import clblas
from clblas.core.elements import COMPLEX64, FLOAT16, FLOAT32
from clblas.families.registry import FAMILIES
from clblas.workloads.case import Case
from clblas.workloads.trial import Trial
from tests.families.forcing import forced
from tests.families.real_devices import planned
from tests.routines.conftest import untuned_gpu  # noqa: F401
from tests.support import assert_close, random_array


@pytest.mark.parametrize(
    "element", [FLOAT32, pytest.param(COMPLEX64, marks=pytest.mark.slow)], ids=str
)
@pytest.mark.parametrize("trans", [0, 2])
@pytest.mark.parametrize("family", ["matvec_streamed", "matvec_serial"])
def test_no_entry_counts_twice_or_meets_a_zero(family, element, trans, rng, device):
    if missing := FAMILIES[family][1].missing(device, element):
        pytest.skip(f"{family} needs {missing}")
    for shape in (17, 5), (31, 9), (40, 1), (15, 6):
        a = np.asfortranarray(random_array(rng, shape, element))
        x = random_array(rng, (shape[not trans],), element)
        if element is FLOAT32:
            # It lies in the last line, where the last two vectors overlap.
            a[-len(a) // 3, -1] = np.inf
        with forced(family, {"lines": 4}), np.errstate(invalid="ignore"):
            expected = ((a.conj().T if trans else a) * x).sum(1)
            assert_close(clblas.gemv(1, a, x, trans=trans), expected, element, len(x))


@pytest.mark.parametrize(
    "element", [FLOAT32, *(pytest.param(e, marks=pytest.mark.slow) for e in (COMPLEX64, FLOAT16))]
)
@pytest.mark.parametrize("flag", ["n", "c"])
def test_a_cpu_takes_strips_and_slices(element, flag, queue, device):
    if not device.is_cpu:
        pytest.skip("the device is not a CPU")
    # These have a last strip or slice that is shorter than a vector, and several runs to a strip.
    for size in (19, 30_001), (40_961, 5), (70_001, 3), (4099, 70), (1027, 1):
        with forced("matvec_serial"):
            assert Trial(Case("gemv", element, size, flag, True), queue).fault() is None, size


@pytest.mark.parametrize("order", "CF")
def test_a_long_sum_of_equal_terms_does_not_drift(order):
    a, x = np.full((2, 2**23), 0.1, "f", order), np.ones(2**23, "f")
    np.testing.assert_allclose(clblas.gemv(1, a, x), 0.1 * 2**23, rtol=1e-4)


def test_an_untuned_gpu_does_not_share_the_sums_of_a_narrow_band(untuned_gpu):  # noqa: F811
    for width, shares in (4, 1), (16, 4):
        record = planned(Case("gbmv", FLOAT32, (2**18, width), "n"))[0].record
        assert (record.family, record.parameters["shares"]) == ("matvec_direct", shares)


def test_a_cpu_streams_a_narrow_table_either_way(device):
    if not device.is_cpu:
        pytest.skip("the device is not a CPU")
    for case in (
        Case("gemv", FLOAT32, (40, 200_000), "n"),
        Case("gemv", FLOAT32, (40, 200_000), "t"),
    ):
        assert planned(case)[0].record.family == "matvec_serial"
    assert planned(Case("gemm", FLOAT32, (150_000, 1, 11), "tn"))[0].record.family.startswith(
        "matvec"
    )


@pytest.mark.parametrize(
    "element", [FLOAT32, *(pytest.param(e, marks=pytest.mark.slow) for e in (COMPLEX64, FLOAT16))]
)
@pytest.mark.parametrize(
    ("size", "flag", "launches"),
    [
        ((12, 40_000), "n", 2),
        ((600_000, 3), "t", 2),
        pytest.param((13, 40_001), "n", 2, marks=pytest.mark.slow),
        pytest.param((600_001, 3), "t", 2, marks=pytest.mark.slow),
        pytest.param((20, 3000), "t", 1, marks=pytest.mark.slow),
        pytest.param((3000, 20), "n", 1, marks=pytest.mark.slow),
    ],
)
def test_a_gpu_slices_few_long_sums(untuned_gpu, queue, element, size, flag, launches):  # noqa: F811
    with forced("matvec_general") as made:
        assert Trial(Case("gemv", element, size, flag, thorough=True), queue).fault() is None
    assert len(made) == launches
