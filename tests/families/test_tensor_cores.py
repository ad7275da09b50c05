"""Selection, rendering and fallback are tested everywhere; results only where the hardware is."""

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
from clblas.core.views import Memory, View
from clblas.dispatch.family import Parameters
from clblas.dispatch.self_check import SelfCheck
from clblas.families.common.tensor_cores import tensor_arithmetic
from clblas.families.gemm import hopper, mma_tiles
from clblas.families.gemm.product import Epilogue, Product
from clblas.families.gemm.rounds import Pace, Piece, pieces_of
from clblas.families.registry import FAMILIES, self_checks_for
from clblas.runtime.plan import Plan
from clblas.runtime.profiles import Overheads
from clblas.runtime.programs import Programs
from clblas.runtime.retarget import needs_retargeting, retargeted
from clblas.runtime.templates import render
from clblas.runtime.workspaces import workspace_of
from clblas.tuning.contest import space_of
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES, awkward
from clblas.workloads.trial import Trial
from tests.families.forcing import forced
from tests.families.real_devices import CARDS, Card, as_card, planned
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
        card = Card("a card", "nobody", 100, 1024, 48, compute_capability=capability)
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
        (90, FLOAT32, "nn", "mma", "m16n8k4.row.col.f64"),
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


@pytest.mark.parametrize(("side", "template"), [(504, "hopper"), (502, "mma"), (1102, "hopper")])
def test_only_a_large_unaligned_product_is_copied_for_tma(rendered_for, side, template):
    assert rendered_for(90, FLOAT16, size=(side,) * 3)[0] == f"gemm/{template}.cl"


def test_the_portable_kernel_serves_when_self_checks_fail(rendered_for):
    assert rendered_for(90, FLOAT16, checks_pass=False)[0] == "gemm/tiled.cl"


@pytest.mark.parametrize("name", ["H100", "RTX 4090"])
def test_every_self_check_plans_and_renders(name, pretend, queue, monkeypatch):
    card, sources = pretend(**CARDS[name].properties()), []
    monkeypatch.setattr(SelfCheck, "failure", lambda *_: None)
    monkeypatch.setattr(Programs, "kernel", lambda _, source, *rest: sources.append(source))
    for check in self_checks_for(card):
        sources.clear()
        result, values, _ = check.exercise(Plan(workspace_of(queue)))
        assert result.shape == values.shape
        assert ("asm" in render(sources[0])) == ("local memory" not in check.name)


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


def test_a_nearly_empty_last_round_becomes_a_piece_of_its_own():
    bias = View(Memory(1, 1), FLOAT16, 0, (1050,), (1,))
    product = product_of(1050, 1000, 4096, epilogue=Epilogue(bias, along_rows=False))
    head, tail = pieces_of(product, {(100, 100): Pace(1)}, 50, Overheads(50, 200))
    assert (head.product.c.shape, tail.product.c.shape) == ((1000, 1000), (50, 1000))
    assert (tail.product.a.offset, tail.product.c.offset) == (1000 * 4096, 1000 * 1000)
    assert tail.product.epilogue.bias.offset == 1000
    assert (head.slices, tail.slices) == (1, 5)


def test_smaller_tiles_are_taken_only_where_they_fill_the_last_round():
    paces = {(100, 100): Pace(10), (100, 50): Pace(6)}
    for rows, tile in (1000, (100, 100)), (700, (100, 50)):
        (piece,) = pieces_of(product_of(rows, 1000, 64), paces, 50, Overheads(1e9, 0))
        assert piece.tile == tile


@pytest.mark.parametrize(("resident", "slices"), [(1, 5), (3, 15), (4, 20)])
def test_a_long_sum_is_sliced_to_fill_whole_rounds(resident, slices):
    paces = {(100, 100): Pace(1, resident, stall=1)}
    (piece,) = pieces_of(product_of(1000, 100, 192_000), paces, 50, Overheads(100, 100))
    assert piece.slices == slices


@pytest.mark.parametrize("element", ELEMENTS, ids=str)
def test_every_part_of_a_tile_is_valid_and_a_large_product_takes_the_whole(element, device, rng):
    card = as_card(device, "H100")
    family, arithmetic = FAMILIES["gemm_mma"][1], tensor_arithmetic(element, "strict")
    space = space_of(family, card, element)
    for _ in range(30):
        tuned = Parameters(space.parameters(space.random(rng, ())))
        for p in tuned, mma_tiles.for_waiting_copies(tuned):
            for side in 20, 300, 777, 2**15:
                product = product_of(side, side, 256, element)
                (_, part), *_ = mma_tiles.fitted_pieces(product, p, card, arithmetic)
                assert family.fault(part, card, element) is None
            assert part == p


def test_warps_shrink_with_their_tile(device):
    card = as_card(device, "H100")
    tuned = FAMILIES["gemm_mma"][1].defaults(card, FLOAT64)
    ((_, part),) = mma_tiles.fitted_pieces(product_of(512, 512, 64, FLOAT64), tuned, card, "f64")
    assert part.tile_m * part.tile_n < tuned.tile_m * tuned.tile_n
    assert mma_tiles.warps(part) == 4


def test_a_short_sum_stays_whole():
    (piece,) = pieces_of(product_of(100, 100, 512), {(100, 100): Pace(1)}, 50, Overheads(400, 100))
    assert piece.slices == 1


@pytest.mark.parametrize(
    ("name", "element", "variant"),
    [
        ("gemm_hopper", FLOAT16, "tn"),
        ("gemm_hopper_tf32", FLOAT32, "nn tf32"),
        ("gemm_mma", FLOAT64, "nt"),
    ],
)
def test_a_product_in_two_pieces(name, element, variant, device, queue, monkeypatch):
    needs(name, device, element)

    def in_two(product, paces, units, overheads):
        tile, rest = next(iter(paces)), product.c.rows - 256
        return [Piece(product.rows(0, 256), tile), Piece(product.rows(256, rest), tile, 3)]

    for module in hopper, mma_tiles:
        monkeypatch.setattr(module, "pieces_of", in_two)
    for side in 257, 264, 296:
        with forced(name):
            case = Case("gemm", element, (side, side, 1000), variant, True)
            assert Trial(case, queue).fault() is None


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
