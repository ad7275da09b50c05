"""GPUs that nobody has measured are known by their architectures, and get parameters to match."""

import dataclasses
import itertools

import pytest

import clblas
from clblas.core.elements import COMPLEX128, FLOAT16, FLOAT32, FLOAT64
from clblas.dispatch.family import Parameters
from clblas.families.registry import FAMILIES
from clblas.runtime.direct_api import intel_sub_group_sizes
from clblas.runtime.programs import Programs, build_options
from clblas.streaming.tiling import _step_multiplications
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES
from clblas.workloads.trial import Trial
from tests.families.forcing import forced
from tests.families.real_devices import CARDS, amd, as_card, planned

OTHER_GPUS = [name for name, card in CARDS.items() if not card.compute_capability]
TILED = FAMILIES["gemm_tiled"][1]


@pytest.mark.parametrize(
    ("card", "architecture", "cores"),
    [
        (CARDS["Radeon RX 580"], "GCN", 36),
        (amd("gfx906:sramecc+:xnack-", 60, 16384, 64), "GCN", 60),
        (amd("gfx90c", 8, 2048, 64), "GCN", 8),
        (CARDS["Instinct MI210"], "CDNA", 104),
        (CARDS["Instinct MI300X"], "CDNA", 304),
        (CARDS["Radeon RX 7900 XTX"], "RDNA", 48),
        (amd("AMD Radeon Graphics (radeonsi, gfx1151, LLVM 20.1.8)", 40, 8192, 0), "RDNA", 40),
        (CARDS["Arc A770"], "Xe", 32),
        (CARDS["Arc A770"]._replace(platform="rusticl", compute_units=32, extensions=""), "Xe", 32),
        (CARDS["Arc B580"], "Xe2", 20),
        (CARDS["Iris Xe"], "Xe", 6),
        (CARDS["Iris Xe"]._replace(compute_units=12), "Xe", 1),
        (CARDS["Apple M1"], "Apple", 8),
        (CARDS["Mali-G610"], "Mali", 4),
        (CARDS["Adreno 640"], "Adreno", 2),
        (CARDS["Adreno 640"]._replace(name="PowerVR", vendor="Imagination"), "unknown", 2),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_card_has_its_architecture_and_whole_cores(card, architecture, cores, device):
    described = dataclasses.replace(device, **card.properties())
    assert (described.profile.architecture.name, described.compute_units) == (architecture, cores)


def test_measured_kinds_of_device_are_not_modelled(device):
    for each in as_card(device, "T4"), dataclasses.replace(device, is_cpu=True):
        assert TILED.modelled(each, FLOAT32, (4096, 4096, 4096, 1)) == TILED.defaults(each, FLOAT32)


def test_only_intels_drivers_answer_its_query_of_sub_group_sizes(device):
    assert (16 in intel_sub_group_sizes(device.handle)) == device.driver.startswith("Intel")


@pytest.mark.parametrize("name", OTHER_GPUS)
def test_modelled_tiles_are_valid_even_within_lower_limits(name, device):
    card = as_card(device, name)
    lower = dataclasses.replace(card, max_group_size=32, local_bytes=4096)
    sizes = (1, 1, 1, 1), (16, 4096, 4096, 1), (128, 128, 2**16, 1), (4096, 4096, 4096, 1)
    for each, element, size in itertools.product((card, lower), (FLOAT16, COMPLEX128), sizes):
        assert TILED.fault(TILED.modelled(each, element, size), each, element) is None


def test_tiles_follow_the_registers_the_shape_and_the_compute_units(device):
    def tile(name, size, element=FLOAT32, **changes):
        card = dataclasses.replace(as_card(device, name), **changes)
        return TILED.modelled(card, element, (*size, 1))

    def sums(p):
        return p.items_m * p.items_n

    large, radeon = (4096,) * 3, "Radeon RX 7900 XTX"
    assert sums(tile("Adreno 640", large)) < sums(tile("Arc A770", large))
    assert sums(tile("Arc A770", large)) < sums(tile(radeon, large))
    assert sums(tile(radeon, large, FLOAT64)) < sums(tile(radeon, large))
    assert tile(radeon, (32, 4096, 4096)).tile_m <= 32
    assert sums(tile(radeon, (256,) * 3)) < sums(tile(radeon, (256,) * 3, compute_units=1))
    assert tile(radeon, (256, 256, 2**16)).split > 0


def test_an_arc_neither_splits_a_large_product_nor_plans_steps_for_512_cores(pretend):
    arc = pretend(**CARDS["Arc A770"].properties())
    assert len(planned(Case("gemm", FLOAT32, (1024,) * 3))) == 1
    # At a tenth of its peak of 4096 lanes at 2.1 GHz, a step is far from Windows's two seconds.
    assert _step_multiplications(arc, FLOAT32) / (0.1 * 4096 * 2.1e9) < 0.5


def test_sums_of_many_columns_take_one_launch(pretend):
    pretend(**CARDS["Radeon RX 7900 XTX"].properties())
    (launch,) = planned(Case("gemv", FLOAT32, (8192, 8192), "n"))
    assert launch.record.family == "matvec_general"
    # Few sums would leave compute units idle.
    assert len(planned(Case("gemv", FLOAT32, (512, 65536), "n"))) == 2


def test_a_refused_tile_gives_way_to_the_defaults(pretend, queue, monkeypatch):
    card = pretend(**CARDS["Radeon RX 7900 XTX"].properties() | {"compute_units": 1})
    defaults, build = TILED.defaults(card, FLOAT32), Programs._build

    def refusing(programs, source, code):
        is_large = dict(source.constants).get("items_m", 0) > defaults.items_m
        build(programs, source, "#error too many registers" if is_large else code)

    monkeypatch.setattr(Programs, "_build", refusing)
    assert TILED.modelled(card, FLOAT32, (256, 256, 128, 1)).items_m > defaults.items_m
    with clblas.trace() as launches:
        assert Trial(Case("gemm", FLOAT32, (250, 251, 120), "nt", True), queue).fault() is None
    assert Parameters(launches[-1].parameters) == defaults


def test_only_kernels_with_the_shuffles_of_khronos_are_built_as_a_later_opencl_c(pretend):
    def options(name, case):
        card = pretend(**CARDS[name].properties())
        return build_options(planned(case)[0].source, card)

    dot = Case("dot", FLOAT32, (70008,))
    assert "-cl-std=CL3.0" in options("Mali-G610", dot)
    assert options("Mali-G610", Case("axpy", FLOAT32, (70008,))) == ()
    assert options("Arc A770", dot) == options("Apple M1", dot) == ()


@pytest.mark.parametrize("case", [("nrm2", (70008,)), ("layer_norm", (29, 1128))], ids=str)
def test_the_shuffles_of_khronos_give_right_results(case, device, pretend, queue, monkeypatch):
    if "cl_khr_subgroup_shuffle" not in device.handle.extensions.split():
        pytest.skip(f"{device.name} lacks cl_khr_subgroup_shuffle")
    pretend(**CARDS["Mali-G610"].properties())
    build, in_use = Programs._build, "\n#ifndef CLBLAS_EXTENSION_SHUFFLE\n#error\n#endif\n"

    def insisting(programs, source, code):
        build(programs, source, code + in_use * (("sub_groups", "khronos") in source.constants))

    monkeypatch.setattr(Programs, "_build", insisting)
    with forced("vector_reduce" if case[0] == "nrm2" else "normalize"):
        assert Trial(Case(case[0], FLOAT32, case[1], "", True), queue).fault() is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "routine", "element", "variant"),
    [
        ("Radeon RX 7900 XTX", "gemm", FLOAT32, "tn"),
        ("Radeon RX 7900 XTX", "conv2d", FLOAT32, ""),
        ("Radeon RX 580", "linear", FLOAT32, ""),
        ("Radeon RX 580", "csrmv", FLOAT32, "stencil"),
        ("Mali-G610", "gemm", FLOAT32, "nt"),
        ("Adreno 640", "symm", FLOAT16, "lower right"),
        ("Iris Xe", "trsm", FLOAT32, "upper c"),
        ("Iris Xe", "attention", FLOAT16, "causal"),
        ("Iris Xe", "argsort", FLOAT32, "n"),
        ("Iris Xe", "argmax", FLOAT32, "t"),
        ("Iris Xe", "flatnonzero", FLOAT32, ""),
        ("Iris Xe", "symv", FLOAT16, "lower"),
        ("Iris Xe", "quantized_linear", FLOAT32, "q4_0"),
        ("Iris Xe", "eigh", FLOAT32, ""),
    ],
    ids=str,
)
def test_an_architectures_choices_give_right_results(
    name, routine, element, variant, device, pretend, queue
):
    """With one compute unit, a small problem gets the tiles of a large one."""
    facts = CARDS[name].properties()
    facts["has_sub_group_shuffles"] &= device.has_sub_group_shuffles
    facts["max_group_size"] = min(facts["max_group_size"], device.max_group_size)
    pretend(**facts | {"compute_units": 1, "shuffle_standard": None})
    case = Case(routine, element, RECIPES[routine].small, variant, True)
    assert Trial(case, queue).fault() is None


@pytest.mark.slow
def test_the_modelled_sums_of_columns_are_right(pretend, queue):
    pretend(**CARDS["Radeon RX 580"].properties() | {"compute_units": 4})
    with clblas.trace() as launches:
        assert Trial(Case("gemv", FLOAT32, (2052, 2051), "n", True), queue).fault() is None
    assert [launch.family for launch in launches] == ["matvec_general"]
