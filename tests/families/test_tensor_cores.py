"""Selection, rendering and fallback are tested everywhere; results only where the hardware is."""

import math

import numpy as np
import pytest

import clblas
from clblas.core.elements import (
    BFLOAT16,
    COMPLEX64,
    COMPLEX128,
    ELEMENTS,
    FLOAT16,
    FLOAT32,
    FLOAT64,
)
from clblas.core.scalars import Scalar
from clblas.core.views import LOWER, TRIANGLE, UPPER, Memory, View
from clblas.dispatch.self_check import SelfCheck
from clblas.families.common.tensor_cores import tensor_arithmetic
from clblas.families.gemm import hopper, mma_tiles
from clblas.families.gemm.pieces import Piece, tiles_in
from clblas.families.gemm.product import Product
from clblas.families.gemm.rounds import Model, Occupancy, Schedule
from clblas.families.registry import FAMILIES, self_checks_for
from clblas.runtime.plan import Plan
from clblas.runtime.profiles import GemmCosts
from clblas.runtime.programs import Programs
from clblas.runtime.retarget import needs_retargeting, retargeted
from clblas.runtime.templates import render
from clblas.runtime.workspaces import forget_plans, workspace_of
from clblas.tuning.contest import space_of
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES, awkward
from clblas.workloads.trial import Trial
from tests.families.forcing import forced
from tests.families.real_devices import CARDS, NO_KERNEL, as_card, nvidia, planned
from tests.support import DEVICE_LAYOUTS, check_call, exact, random_array

ON_HARDWARE = [
    *(("gemm_mma", element, "") for element in ELEMENTS),
    *(("gemm_hopper", element, "") for element in (FLOAT16, BFLOAT16)),
    *(
        (f"gemm_{design}_{p}", FLOAT32, p)
        for design in ("mma", "hopper")
        for p in ("tf32", "tf32x3")
    ),
    *((f"gemm_mma_{p}", COMPLEX64, p) for p in ("tf32", "tf32x3")),
]


@pytest.fixture
def rendered_for(pretend, database):
    """The GEMM kernel that an NVIDIA card would get. Nothing is built or run."""

    def plan(capability, element, variant="nn", *, checks_pass=True, size=(1024, 1024, 512)):
        card = nvidia("a card", 100, 16384, capability)._replace(vendor="nobody", platform="NVIDIA")
        device = pretend(**card.properties())
        pretend(identity=device.identity._replace(architecture=None))
        launches = planned(Case("gemm", element, size, variant), lambda _: not checks_pass)
        source = next(
            each.source
            for each in launches
            if each.record.family != "copy_matrix" and each.source.template != "gemm/split_tf32.cl"
        )
        return source.template, render(source)

    return plan


@pytest.mark.parametrize(
    ("capability", "element", "variant", "template", "instruction"),
    [
        (90, FLOAT16, "nn", "hopper", "k16.f32.f16.f16"),
        (90, BFLOAT16, "tt", "hopper", "k16.f32.bf16.bf16"),
        (90, FLOAT32, "nt tf32x3", "hopper", "k8.f32.tf32.tf32"),
        (90, COMPLEX128, "nc", "mma", "m16n8k4.row.col.f64"),
        (90, FLOAT32, "nn", "mma", "m16n8k8.row.col.f64"),
        (80, FLOAT64, "nn", "mma", "m8n8k4.row.col.f64"),
        (86, FLOAT16, "nn", "mma", "m16n8k16.row.col.f32.f16"),
        (86, FLOAT32, "nn tf32", "mma", "m16n8k8.row.col.f32.tf32"),
        (86, FLOAT32, "nn", "tiled", "barrier"),
        (75, FLOAT16, "nn", "tiled", "barrier"),
        (75, FLOAT32, "nn tf32", "tiled", "barrier"),
    ],
)
def test_each_card_gets_only_instructions_it_has(
    rendered_for, capability, element, variant, template, instruction
):
    name, code = rendered_for(capability, element, variant)
    assert name == f"gemm/{template}.cl"
    assert instruction in code
    assert needs_retargeting(code) == (template == "hopper")
    assert ("asm" in code) == (template != "tiled")
    assert capability >= 90 or "m16n8k4" not in code


def test_the_portable_kernel_serves_when_self_checks_fail(rendered_for):
    assert rendered_for(90, FLOAT16, checks_pass=False)[0] == "gemm/tiled.cl"


@pytest.mark.parametrize("name", ["H100", "RTX 4090"])
def test_every_self_check_plans_and_renders(name, pretend, queue, monkeypatch):
    card, sources = pretend(**CARDS[name].properties()), []
    monkeypatch.setattr(SelfCheck, "failure", lambda *_: None)
    monkeypatch.setattr(
        Programs, "kernel", lambda _, source, *rest: sources.append(source) or NO_KERNEL
    )
    for check in self_checks_for(card):
        sources.clear()
        result, values, _ = check.exercise(Plan(workspace_of(queue)))
        assert result.shape == values.shape
        # A chained family first fills its mail with zeros.
        own = next(each for each in sources if each.template != "arrays/apply_function.cl")
        assert ("asm" in render(own)) == ("local memory" not in check.name)


def test_every_self_check_passes(device):
    if not (checks := self_checks_for(device)):
        pytest.skip("the device has no tensor cores")
    assert [(check.name, check.failure(device)) for check in checks if check.failure(device)] == []


def test_local_memory_is_limited_by_the_card(device):
    family = FAMILIES["gemm_mma"][1]
    large = family.defaults(device, FLOAT64) | {"tile_n": 128, "stages": 4}
    assert family.fault(large, as_card(device, "A100"), FLOAT64) is None
    assert "local memory" in family.fault(large, as_card(device, "RTX 3080"), FLOAT64)


def test_retargeting():
    ptx = b".target sm_90, x\n.reqntid 384, 1, 1\n/*sm90a wgmma.fence; sm90a*/"
    assert (
        retargeted(ptx) == b".target sm_90a, x\n.reqntid 384, 1, 1\n.minnctapersm 1\nwgmma.fence;"
    )


def test_without_the_hardware_every_precision_is_strict(device, rng):
    if device.compute_capability >= 80:
        pytest.skip("the device has tensor cores")
    a = random_array(rng, (70, 70), FLOAT32)
    assert (
        len({clblas.sgemm(1, a, a, precision=p).tobytes() for p in ("strict", "tf32", "tf32x3")})
        == 1
    )


def needs(name, device, element):
    if missing := FAMILIES[name][1].missing(device, element):
        pytest.skip(f"{name} needs {missing}")


@pytest.mark.parametrize(("name", "element", "precision"), ON_HARDWARE, ids=str)
def test_random_points_on_every_product(name, element, precision, device, queue, rng):
    needs(name, device, element)
    space = space_of(FAMILIES[name][1], device, element)
    others = [] if precision else ["hemm", "trmm", "her2k", "gemm_strided_batched"]
    if name == "gemm_mma":
        # TMA cannot follow a table of offsets.
        others.append("gemm_batched")
    layouts = ("nc", "tn", "nn", "tt") if precision == "tf32" else ("nc", "tn")
    cases = [Case("gemm", element, (296, 280, 328), f"{t} {precision}", True) for t in layouts]
    cases.append(Case("gemm", element, (40, 72, 9000), f"nn {precision}", True))
    cases += [Case(r, element, RECIPES[r].small, RECIPES[r].variants[-1], True) for r in others]
    for case in cases:
        parameters = space.parameters(space.random(rng, ()))
        for each in case, awkward(case)[0]:
            with forced(name, parameters):
                assert Trial(each, queue).fault() is None, (str(each), parameters)


@pytest.mark.parametrize(
    ("name", "element"), [("gemm_hopper", FLOAT16), ("gemm_mma", BFLOAT16), ("gemm_mma", FLOAT64)]
)
def test_any_layout_gets_a_route(name, element, device, rng):
    needs(name, device, element)
    a, b = random_array(rng, (3, 136, 200), element), random_array(rng, (200, 264), element)
    arguments = {
        "alpha": 2,
        "a": a,
        "b": b,
        "c": np.full((3, 136, 264), np.nan, a.dtype),
        "overwrite_c": 1,
    }
    for layouts in ["C"], *[DEVICE_LAYOUTS] * 4:
        with forced(name):
            check_call(
                clblas.gemm_strided_batched,
                arguments,
                2 * exact(a) @ exact(b),
                rng,
                200,
                layouts,
                "c",
            )


@pytest.mark.parametrize("element", [FLOAT16, FLOAT32], ids=str)
@pytest.mark.parametrize("side", [50, 51, 52, 1101])
def test_rows_of_every_alignment(element, side, device, queue):
    needs("gemm_mma", device, element)
    for variant in "nn", "tt":
        case = Case("gemm", element, (side, side, side), variant, True)
        assert Trial(case, queue).fault() is None
        with forced("gemm_mma"):
            assert Trial(case, queue).fault() is None


def product_of(m, n, k, element=FLOAT16, **more):
    a, b, c = (
        View(Memory(0, 0), element, 0, shape, (shape[1], 1)) for shape in ((m, k), (k, n), (m, n))
    )
    return Product(Scalar(1, element), a, b, Scalar(0, element), c, **more)


# Only multiplying takes time here: a microsecond for each term of a tile of 100 x 100.
COSTS = GemmCosts(0, 0, 1e-4, 0, 0, (), 0, 0, 0, 0, join=50, spill=0, add=0, stream=0, launch=1e9)


def quickest(product, *tiles, resident=1, costs=COSTS):
    occupancies = dict.fromkeys(tiles, Occupancy(resident, 2, 1))
    return Model(product, costs, 50).quickest(lambda _: occupancies)[1].piece_of(product)


def test_a_nearly_empty_last_round_is_cut_into_slices():
    piece = quickest(product_of(1050, 1000, 6400), (100, 100))
    assert (piece.slices, piece.cut) == (5, 10)


def test_bands_of_rows_cut_the_same_tiles():
    piece = Piece(product_of(1050, 1000, 6400), (100, 100), 5, 14)
    bands = [piece.rows(*rows) for rows in ((0, 900), (900, 100), (1000, 50))]
    assert [(band.slices, band.cut) for band in bands] == [(1, 0), (5, 4), (5, 10)]


@pytest.mark.parametrize("tile", [(64, 64), (32, 128), (128, 16), (128, 192)])
@pytest.mark.parametrize("side", [1, 128, 129, 1000])
def test_the_tiles_of_a_triangle(tile, side):
    for flag, triangle in (LOWER, np.tril), (UPPER, np.triu):
        rows, columns = np.nonzero(triangle(np.ones((side, side))))
        assert tiles_in(side, side, tile, flag) == len(
            set(zip(rows // tile[0], columns // tile[1], strict=True))
        )


def test_smaller_tiles_are_taken_only_where_they_fill_the_last_round():
    for rows, tile in (1000, (100, 100)), (700, (100, 50)):
        assert quickest(product_of(rows, 1000, 64), (100, 100), (100, 50)).tile == tile


def test_a_second_launch_adds_up_slices_that_are_too_many_for_one_unit():
    costs = COSTS._replace(add=1e-4, launch=100)
    assert quickest(product_of(100, 100, 320_000), (100, 100), costs=costs)[2:] == (50, 0)
    assert quickest(product_of(500, 500, 320_000), (100, 100), costs=costs)[2:] == (2, 25)


def test_a_short_sum_stays_whole():
    costs = COSTS._replace(join=400)
    assert quickest(product_of(100, 100, 512), (100, 100), costs=costs).slices == 1


@pytest.mark.parametrize(
    ("size", "copies"), [((201, 301, 99), 0), ((9001, 33, 501), 0), ((5001, 3001, 4001), 1)]
)
def test_only_a_large_product_aligns_its_operands_and_in_one_launch(
    size, copies, pretend, database
):
    pretend(**CARDS["H100"].properties())
    templates = [each.source.template for each in planned(Case("gemm", FLOAT16, size, "nn"))]
    assert templates == (["gemm/align_lines.cl", "gemm/hopper.cl"] if copies else ["gemm/mma.cl"])


def test_a_copy_is_weighed_with_every_tile():
    # Only B is worth copying, and only with the second tile, which reads much of B and little of A.
    costs = COSTS._replace(multiply=0, fetch=1e-3, misaligned=((16, 2),), launch=0, copy=3e-3)
    occupancies = dict.fromkeys([(4, 4), (8, 1000)], Occupancy(1, 2, 1))
    _, schedule = Model(product_of(800, 1000, 72), costs._replace(enqueue=0), 1).quickest(
        lambda _: occupancies
    )
    assert (schedule.copied, schedule.tile) == ((False, True), (8, 1000))


@pytest.mark.parametrize("element", ELEMENTS, ids=str)
@pytest.mark.parametrize("name", ["H100", "RTX 3080"])
def test_every_standard_tile_is_valid(element, name, device, rng):
    card = as_card(device, name)
    family, arithmetic = FAMILIES["gemm_mma"][1], tensor_arithmetic(element, "strict")
    space = space_of(family, card, element)
    for _ in range(10):
        tuned = tuple(space.parameters(space.random(rng, ())).items())
        for sides in (1, 1), (20, 2**15), (300, 40), (2**15, 2**15):
            for shifts in {(False, False), (element.size == 2, False)}:
                room, traits = mma_tiles.room_for(*sides), mma_tiles.Traits(shifts)
                tiles, _ = mma_tiles.tiles_for(
                    tuned, False, room, traits, element, card, arithmetic
                )
                assert {family.fault(p, card, element) for p in tiles.values()} == {None}


@pytest.mark.parametrize(
    ("name", "element", "variant"),
    [
        ("gemm_hopper", FLOAT16, "tn"),
        ("gemm_hopper_tf32", FLOAT32, "nn tf32"),
        ("gemm_mma", FLOAT64, "nt"),
        ("gemm_mma", COMPLEX64, "nt"),
        ("gemm_mma", BFLOAT16, "nn"),
    ],
)
@pytest.mark.parametrize(("slices", "share"), [(2, 1), (3, 0.3), (7, 0.01)])
def test_slices_that_the_kernel_joins(name, element, variant, slices, share, queue, monkeypatch):
    needs(name, workspace_of(queue).device, element)

    def cut(model, occupancies_with, needed=(False, False)):
        product, tile = model._product, next(iter(occupancies_with(needed)))
        m, n, _, batch = product.size
        tiles = batch * tiles_in(m, n, tile, product.c.flags & TRIANGLE)
        count = math.ceil(tiles * (share if batch == 1 else 1))
        return 0, Schedule(needed, tile, slices, count)

    monkeypatch.setattr(Model, "quickest", cut)
    forget_plans()
    cases = [Case("gemm", element, (side, side, 1000), variant, True) for side in (257, 520)]
    if "tf32" not in variant:
        cases += [Case("syrk", element, (520, 1000), side, True) for side in ("", "lower")]
        cases += [Case("gemm_strided_batched", element, (136, 72, 1000, 3), "", True)]
    for case in cases:
        with forced(name):
            trial = Trial(case, queue)
            # The second run finds the counters as the first has left them.
            assert trial.fault() is trial.fault() is None, str(case)
    forget_plans()


@pytest.mark.parametrize(("slices", "cut"), [(1, 0), (3, 2)])
@pytest.mark.parametrize("height", [192, 256])
@pytest.mark.parametrize(
    ("case", "width"),
    [
        (Case("gemm", FLOAT16, (520, 600, 1000), "tn"), 160),
        (Case("gemm", BFLOAT16, (520, 600, 1000), "nt"), 192),
        (Case("gemm", FLOAT16, (521, 600, 1000), "nn", True), 128),
        (Case("gemm", FLOAT16, (21, 603, 1000), "nt", True), 64),
        (Case("syrk", FLOAT16, (520, 1000), "lower", True), 128),
        (Case("trmm", FLOAT16, (520, 600), "upper", True), 128),
        (Case("linear", FLOAT16, (600, 520, 1000)), 192),
    ],
    ids=str,
)
def test_tall_tiles(case, height, width, slices, cut, device, queue, monkeypatch):
    needs("gemm_hopper", device, case.element)
    if cut and case.routine == "trmm":
        pytest.skip("a triangular operand's sums are never sliced")
    tall = {(height, width): Occupancy(1, 3, 64)}
    monkeypatch.setattr(hopper.HopperGemm, "_occupancies", lambda *_: tall)
    monkeypatch.setattr(Model, "_candidates", lambda *_: [(0, (height, width), slices, cut)])
    forget_plans()
    with forced("gemm_hopper"):
        assert Trial(case, queue).fault() is None
    forget_plans()


@pytest.mark.parametrize("element", ELEMENTS, ids=str)
@pytest.mark.parametrize("routine", ["trsv", "tbsv", "tpsv"])
def test_the_chained_solve(routine, element, device, queue, rng):
    needs("solve_chained", device, element)
    recipe = RECIPES[routine]
    for variant in recipe.variants:
        case = Case(routine, element, recipe.small, variant, True)
        for each in case, *awkward(case):
            with forced("solve_chained", {"rows": int(rng.choice([16, 32]))}):
                assert Trial(each, queue).fault() is None, str(each)


def test_tf32x3_is_nearly_as_exact_as_float32(device, rng):
    needs("gemm_mma_tf32x3", device, FLOAT32)
    a, b = rng.standard_normal((2, 2048, 2048), np.float32)
    right = exact(a) @ exact(b)

    def error(precision):
        return np.linalg.norm(clblas.sgemm(1, a, b, precision=precision) - right)

    with forced("gemm_tiled"):
        in_float32 = error("strict")
    assert error("tf32x3") < 4 * in_float32 < error("tf32")
