"""Which family serves each quantised product, and those for tensor cores where there are any."""

import pytest

from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32
from clblas.core.formats import FORMATS
from clblas.families.registry import FAMILIES
from clblas.tuning.contest import space_of
from clblas.workloads.case import Case
from clblas.workloads.trial import Trial
from tests.families.forcing import forced
from tests.families.real_devices import CARDS, planned

PANEL = "copy_matrix"
CASES = [
    Case("quantized_linear", FLOAT16, (1, 1024, 1024), "q4_k"),
    Case("quantized_linear", FLOAT32, (1, 1024, 1024), "q4_k"),
    Case("quantized_linear", BFLOAT16, (100, 1024, 1024), "q4_0"),
    Case("quantized_linear", FLOAT16, (1024, 1024, 1024), "q4_0"),
    Case("float8_linear", FLOAT32, (1024,) * 3),
    Case("int8_linear", FLOAT16, (1024,) * 3),
]
ROW, MMA, DIRECT, HOPPER = (f"quantized_{name}" for name in ("row", "mma", "direct", "hopper"))
FIRST_LAUNCHES = {
    "H100": [ROW, DIRECT, HOPPER, HOPPER, "gemm_hopper_float8", "gemm_hopper_int8"],
    "RTX 3080": [ROW, DIRECT, MMA, PANEL, "gemm_tiled", "gemm_mma_int8"],
    "Arc A770": [DIRECT, DIRECT, *["gemm_tiled"] * 3, "gemm_matrix_int8"],
}


@pytest.mark.parametrize("name", FIRST_LAUNCHES)
def test_the_family_that_serves(name, pretend):
    pretend(**CARDS[name].properties())
    assert [planned(case)[0].record.family for case in CASES] == FIRST_LAUNCHES[name]


def test_scales_that_do_not_fill_a_stage_go_through_panels(pretend):
    pretend(**CARDS["H100"].properties())
    for format, family in ("q5_1", HOPPER), ("mxfp4", PANEL):
        case = Case("quantized_linear", FLOAT16, (1024, 1024, 1024), format)
        assert planned(case)[0].record.family == family


def test_portable_kernels_serve_when_every_self_check_fails(pretend):
    pretend(**CARDS["H100"].properties())
    for case in CASES:
        launches = planned(case, failing=lambda name: True)
        assert all(FAMILIES[launch.record.family][1].portable for launch in launches)


def random_point(name, element, device, rng):
    family = FAMILIES[name][1]
    if missing := family.missing(device, element):
        pytest.skip(f"{name} needs {missing}")
    space = space_of(family, device, element)
    return space.parameters(space.random(rng, ()))


@pytest.mark.parametrize("element", [FLOAT16, BFLOAT16], ids=str)
@pytest.mark.parametrize("name", [MMA, HOPPER])
def test_every_format_on_tensor_cores(name, element, device, queue, rng):
    declined = ("uint8", "iq4_xs", "mxfp4") if name == HOPPER else ()
    for format in [format for format in FORMATS if format not in declined]:
        size = int(rng.integers(1, 190)), int(rng.integers(1, 3000)), 16 * int(rng.integers(1, 200))
        case = Case("quantized_linear", element, size, format, True)
        parameters = random_point(name, element, device, rng)
        with forced(name, parameters):
            assert Trial(case, queue).fault() is None, (str(case), parameters)


@pytest.mark.parametrize("element", [FLOAT16, BFLOAT16], ids=str)
def test_every_format_times_one_row(element, device, queue, rng):
    for format in FORMATS:
        size = 1, int(rng.integers(1, 3000)), 32 * int(rng.integers(1, 200))
        case = Case("quantized_linear", element, size, format, True)
        parameters = random_point(ROW, element, device, rng)
        with forced(ROW, parameters):
            assert Trial(case, queue).fault() is None, (str(case), parameters)


@pytest.mark.parametrize("element", [FLOAT32, FLOAT16, BFLOAT16], ids=str)
@pytest.mark.parametrize("name", ["gemm_hopper_float8", "gemm_hopper_int8", "gemm_mma_int8"])
def test_pairs_of_bytes_on_tensor_cores(name, element, device, queue, rng):
    kind = name.rpartition("_")[2]
    for size in (1000, 2504, 1040), (295, 325, 395), (3, 512, 8200):
        case = Case(f"{kind}_linear", element, size, "", True)
        parameters = random_point(name, FLOAT32, device, rng)
        with forced(name, parameters):
            assert Trial(case, queue).fault() is None, (str(case), parameters)
