"""By planning alone: real GPUs get families that suit them, and parameters that fit."""

import pytest

import clblas
from clblas.core.elements import BFLOAT16, COMPLEX64, FLOAT16, FLOAT32, FLOAT64
from clblas.dispatch.family import Parameters
from clblas.families.registry import FAMILIES, self_checks_for
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES, elements_of
from tests.dispatch.test_parameters import write_entries
from tests.families.real_devices import CARDS, as_card, planned

GEFORCES = "RTX 3080", "RTX 4090", "RTX 5090"
MOST_UNLIKE = "H100", "RTX 4090", "Radeon RX 580", "Apple M1", "Mali-G610"
CPU_DESIGNS = {"gemm_packed", "conv_packed", "sliding_bands", "solve_serial"}
# NVIDIA's published limits on a work-group's local memory, by compute capability.
LOCAL_KIB = {80: 163, 86: 99, 89: 99, 90: 227, 120: 99}


def main_family(case, **options):
    operation = RECIPES[case.routine].operation
    families = (launch.record.family for launch in planned(case, **options))
    return next(name for name in families if FAMILIES[name][0].name.startswith(operation))


def assert_sensible(launches, card, device, case):
    for record, source, group_size in launches:
        where, constants = (str(case), record), dict(source.constants)
        family, capability = FAMILIES[record.family][1], card.compute_capability
        assert record.family not in CPU_DESIGNS, where
        assert group_size <= (card.max_group_size if capability else 256), where
        assert constants.get("local_bytes", 0) <= 1024 * LOCAL_KIB.get(capability, 0), where
        assert constants.get("arithmetic") != "f64" or capability in (80, 90), where
        assert capability or record.origin == "default", where
        assert capability or family.portable or "_matrix" in record.family, where
        if family.portable:
            element = constants.get("element", case.element)
            needs = family.constraints(Parameters(record.parameters), device, element)
            assert all(holds for _, holds in needs), where
        # What `trace` reports is what the kernel is built with.
        if len(launches) == 1:
            built = {name: constants.get(name, value) for name, value in record.parameters.items()}
            assert built == record.parameters, where


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in MOST_UNLIKE else pytest.mark.slow) for name in CARDS],
)
def test_every_recipe_fits(name, pretend):
    card = CARDS[name]
    device = pretend(**card.properties())
    for turn, (routine, recipe) in enumerate(RECIPES.items()):
        elements = [e for e in elements_of(routine) if card.has_float64 or not e.is_double]
        if not elements:
            continue
        larger = tuple(min(a, 8 * b) for a, b in zip(recipe.large, recipe.small, strict=True))
        for size, element in (
            (recipe.small, elements[0]),
            (recipe.small, elements[turn % len(elements)]),
            (larger, elements[(turn + 1) % len(elements)]),
        ):
            case = Case(routine, element, size, recipe.variants[turn % len(recipe.variants)])
            assert_sensible(planned(case), card, device, case)


@pytest.mark.parametrize(
    ("names", "single", "half"),
    [
        (["H100"], "mma", None),
        (["A100"], "mma", "mma"),
        (GEFORCES, "tiled", "mma"),
        (["Radeon RX 7900 XTX", "Radeon RX 9070 XT", "Arc A770", "Arc B580"], "tiled", "matrix"),
        (["T4", "GTX 1060", "Radeon RX 580", "Iris Xe", "Apple M1"], "tiled", "tiled"),
    ],
    ids=["H100", "A100", "GeForce", "AMD and Intel", "no tensor cores"],
)
def test_products_run_on_the_units_that_are_fast(names, single, half, pretend):
    designs = {FLOAT32: single, COMPLEX64: single, FLOAT16: half}
    for name in names:
        pretend(**CARDS[name].properties())
        for element, design in designs.items():
            for side in (200, 512, 1024, 2048, 4096) if design else ():
                assert main_family(Case("gemm", element, (side,) * 3)) == f"gemm_{design}"
        assert main_family(Case("conv2d", FLOAT32, (32, 128, 28, 128, 3))) == f"conv_{single}"


@pytest.mark.parametrize("name", ["H100", "A100", *GEFORCES, "T4"])
def test_attention_runs_on_tensor_cores(name, pretend):
    card = CARDS[name]
    device = pretend(**card.properties())
    design = {"H100": "hopper", "T4": "tiled"}.get(name, "mma")
    for element in FLOAT16, BFLOAT16:
        for size in (8, 2048, 2048, 128), (8, 1, 16384, 64), (2, 300, 300, 256), (2, 40, 40, 8):
            case = Case("attention", element, size, "causal")
            assert main_family(case) == f"attention_{design}"
            assert_sensible(planned(case), card, device, case)
    assert main_family(Case("attention", FLOAT16, (2, 40, 40, 20))) == "attention_tiled"
    short_step = main_family(Case("attention", FLOAT16, (8, 1, 4096, 64)))
    assert short_step == ("attention_tiled" if name == "T4" else "attention_mma")
    single = "attention_mma" if name in ("H100", "A100") else "attention_tiled"
    assert main_family(Case("attention", FLOAT32, (2, 40, 40, 64))) == single


def test_a_gpu_without_local_memory_stages_no_tiles(pretend):
    pretend(**CARDS["Mali-G610"].properties())
    assert main_family(Case("gemm", FLOAT32, (1024,) * 3)) == "gemm_direct"


def test_an_entry_tuned_on_the_card_itself_is_believed(pretend, database):
    device = pretend(**CARDS["RTX 4090"].properties())
    choice = {"family": "gemm", "shape_class": "512x512x512x1"}
    write_entries(database, device, choice | {"parameters": {"family": "gemm_mma"}})
    assert main_family(Case("gemm", FLOAT32, (512,) * 3)) == "gemm_mma"
    assert main_family(Case("gemm", FLOAT32, (1024,) * 3)) == "gemm_tiled"


def test_a_band_does_not_borrow_from_a_large_general_matrix(pretend):
    pretend(**CARDS["H100"].properties())
    assert main_family(Case("gemv", FLOAT32, (12000, 6000), "n")) == "matvec_general"
    assert main_family(Case("gbmv", FLOAT32, (10**6, 24), "n")) == "matvec_direct"


def test_a_matrix_that_is_soon_read_takes_one_launch(pretend):
    pretend(**CARDS["H100"].properties())
    for size, flag in ((4096, 4096), "t"), ((136, 8360), "n"), ((2**17, 24), "t"):
        assert len(planned(Case("gemv", FLOAT32, size, flag))) == 1
    # A few long sums would leave most units idle.
    for size, flag in ((2**20, 24), "t"), ((300, 10**6), "n"):
        assert len(planned(Case("gemv", FLOAT32, size, flag))) == 2


@pytest.mark.parametrize(("name", "tile_n"), [("A100", 256), ("RTX 4090", 128)])
def test_a_large_float16_product_takes_the_widest_tile_that_fits(name, tile_n, pretend):
    pretend(**CARDS[name].properties())
    p = Parameters(planned(Case("gemm", FLOAT16, (6144,) * 3))[-1].record.parameters)
    assert (p.tile_m, p.tile_n) == (128, tile_n)
    assert p.band >= 8


def test_an_override_skips_a_preference_about_layout(pretend):
    pretend(**CARDS["H100"].properties())
    unaligned = Case("gemm", FLOAT16, (502,) * 3)
    assert main_family(unaligned) == "gemm_mma"
    with clblas.override_parameters("gemm_hopper"):
        assert main_family(unaligned) == "gemm_hopper"


LARGE = (2048,) * 3
ON_HOPPER = {
    Case("gemm", FLOAT16, LARGE): "gemm_hopper",
    Case("gemm", BFLOAT16, LARGE): "gemm_hopper",
    Case("gemm", FLOAT64, LARGE): "gemm_mma",
    Case("gemm", FLOAT32, LARGE, "nn tf32"): "gemm_hopper_tf32",
    Case("attention", FLOAT16, (4, 512, 512, 64)): "attention_hopper",
}


@pytest.mark.parametrize(
    ("failing", "changes"),
    [
        ("wgmma with TMA in f16", {0: "gemm_mma"}),
        ("wgmma with TMA in bf16", {1: "gemm_mma"}),
        ("mma.sync in f64", {2: "gemm_tiled"}),
        ("wgmma with TMA in tf32", {3: "gemm_mma_tf32"}),
        ("attention with wgmma in float16", {4: "attention_mma"}),
        (
            "KiB of local memory",
            {
                0: "gemm_mma",
                1: "gemm_mma",
                2: "gemm_tiled",
                3: "gemm_mma_tf32",
                4: "attention_mma",
            },
        ),
    ],
)
def test_a_failed_self_check_turns_off_only_its_own(failing, changes, pretend, database):
    pretend(**CARDS["H100"].properties())
    for index, (case, usual) in enumerate(ON_HOPPER.items()):
        family = main_family(case, failing=lambda name: name.endswith(failing))
        assert family == changes.get(index, usual), str(case)


def test_a_call_runs_only_the_self_checks_that_it_needs(pretend):
    pretend(**CARDS["H100"].properties())
    asked = []
    planned(Case("gemm", FLOAT32, (4, 4, 4)), asked.append)
    assert not asked
    planned(Case("gemm", BFLOAT16, LARGE), asked.append)
    assert {name for name in asked if "KiB" not in name} == {"wgmma with TMA in bf16"}


@pytest.mark.parametrize(("name", "count"), [("H100", 26), ("RTX 4090", 17), ("T4", 4)])
def test_the_self_checks_that_a_card_is_shown_with(name, count, device):
    assert len({check.name for check in self_checks_for(as_card(device, name))}) == count
