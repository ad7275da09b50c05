"""The kernel for AMD's and Intel's matrix instructions, run with their software twin."""

import itertools

import numpy as np
import pytest

from clblas.core.elements import BFLOAT16, COMPLEX64, FLOAT16, FLOAT32, FLOAT64, INT8
from clblas.dispatch import self_check
from clblas.dispatch.self_check import SelfCheck
from clblas.families.gemm import checks
from clblas.families.gemm.matrix import MatrixGemm
from clblas.families.gemm.matrix_instructions import instruction_for
from clblas.families.registry import self_checks_for
from clblas.runtime.plan import Plan
from clblas.runtime.workspaces import workspace_of
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES, awkward
from clblas.workloads.trial import Trial
from tests.families.forcing import forced
from tests.families.real_devices import CARDS, as_card, planned
from tests.families.test_any_parameters import check_random_point
from tests.support import skip_unless_supported

RDNA3, RDNA4, CDNA2, CDNA3 = (
    "Radeon RX 7900 XTX",
    "Radeon RX 9070 XT",
    "Instinct MI210",
    "Instinct MI300X",
)
NARROW = FLOAT16, BFLOAT16, INT8
OPERANDS = dict.fromkeys((RDNA3, RDNA4, "Arc A770", "Arc B580"), NARROW) | dict.fromkeys(
    (CDNA2, CDNA3), (*NARROW, FLOAT32, FLOAT64)
)
INSTRUCTIONS = [(name, operand) for name, operands in OPERANDS.items() for operand in operands]


@pytest.fixture
def emulate(pretend, monkeypatch, device):
    if not device.is_cpu:
        pytest.skip("the twin needs a CPU's local memory")
    monkeypatch.setattr(MatrixGemm, "emulates", True)
    monkeypatch.setattr(SelfCheck, "failure", lambda *_: None)
    return lambda name: pretend(**CARDS[name].properties() | {"compute_units": 2})


def slow_but(*quick):
    return [
        pytest.param(*each, marks=() if each in quick else pytest.mark.slow)
        for each in INSTRUCTIONS
    ]


@pytest.mark.parametrize("name", CARDS)
def test_a_card_has_a_check_for_each_instruction_and_no_other(name, device):
    found = {check.name for check in self_checks_for(as_card(device, name))}
    expected = {f"matrix instructions in {operand}" for operand in OPERANDS.get(name, ())}
    assert {each for each in found if "matrix" in each} == expected


@pytest.mark.parametrize(("name", "operand"), INSTRUCTIONS, ids=str)
def test_the_lanes_hold_every_entry_equally_often(name, operand, device):
    instruction = instruction_for(as_card(device, name), operand)
    m, n, k, lanes = instruction.m, instruction.n, instruction.k, range(instruction.lanes)

    def value(expression, lane, e):
        return eval(expression.replace("/", "//"), {"lane": lane, "e": e})

    for share, rows in (instruction.a, m), (instruction.b, n):
        held = np.zeros((rows, k), int)
        for lane, e in itertools.product(lanes, range(share.runs)):
            term = value(share.term, lane, e)
            held[value(share.row, lane, e), term : term + share.length] += 1
        assert (held == (2 if name == RDNA3 else 1)).all()
    places = itertools.product(lanes, range(instruction.sums))
    sums = [(value(instruction.sum_row, lane, e), lane % n) for lane, e in places]
    assert sorted(sums) == list(itertools.product(range(m), range(n)))


@pytest.mark.parametrize(("name", "operand"), slow_but((RDNA3, FLOAT16)), ids=str)
def test_the_self_check_passes_on_the_twin(name, operand, emulate, queue):
    skip_unless_supported(operand)
    checks = {check.name: check for check in self_checks_for(emulate(name))}
    assert self_check._is_right(workspace_of(queue), checks[f"matrix instructions in {operand}"])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "operand"), INSTRUCTIONS[::2], ids=str)
def test_a_random_point(name, operand, emulate, queue, rng):
    family, element = ("gemm_matrix_int8", FLOAT32) if operand is INT8 else ("gemm_matrix", operand)
    check_random_point(family, element, emulate(name), queue, rng)


@pytest.mark.parametrize(
    ("name", "routine", "element"),
    [
        ("Arc A770", "symm", BFLOAT16),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                (RDNA3, "gemm", FLOAT16),
                (RDNA3, "conv2d", FLOAT16),
                (RDNA4, "linear", BFLOAT16),
                (RDNA4, "gemm_batched", FLOAT16),
                (CDNA2, "trmm", FLOAT64),
                (CDNA2, "syrk", FLOAT32),
                (CDNA3, "int8_linear", FLOAT16),
                ("Arc B580", "conv2d", BFLOAT16),
            ]
        ),
    ],
    ids=str,
)
def test_it_serves_the_routines_that_are_gemm(name, routine, element, emulate, queue, request):
    skip_unless_supported(element)
    emulate(name)
    recipe, is_sweep = RECIPES[routine], request.node.get_closest_marker("slow")
    family = {"conv2d": "conv_matrix", "int8_linear": "gemm_matrix_int8"}.get(routine)
    for variant in recipe.variants if is_sweep else recipe.variants[:1]:
        case = Case(routine, element, recipe.small, variant, True)
        for each in [case, *awkward(case)] if is_sweep else [case]:
            with forced(family or "gemm_matrix"):
                assert Trial(each, queue).fault() is None, str(each)


@pytest.mark.slow
def test_its_int8_gives_the_residues_of_a_float64_product(emulate, queue):
    skip_unless_supported(FLOAT64)
    emulate(RDNA3)
    with forced("gemm_ozaki"), forced("gemm_matrix_int8"):
        assert Trial(Case("ozaki_gemm", FLOAT64, (40, 50, 70), "nt", True), queue).fault() is None


@pytest.mark.slow
def test_a_long_sum_is_cut_into_slices(emulate, queue):
    emulate(RDNA4)
    with forced("gemm_matrix", {"split": 4}) as launches:
        assert Trial(Case("gemm", FLOAT16, (21, 30, 3001), "nt", True), queue).fault() is None
    assert len(launches) == 2


@pytest.mark.parametrize(
    ("case", "family", "otherwise"),
    [
        (Case("gemm", BFLOAT16, (2048,) * 3), "gemm_matrix", "gemm_tiled"),
        (Case("syrk", FLOAT64, (2048,) * 2, "upper"), "gemm_matrix", "gemm_tiled"),
        (Case("conv2d", FLOAT16, (32, 128, 28, 128, 3)), "conv_matrix", "conv_tiled"),
        (Case("int8_linear", FLOAT32, (2048,) * 3), "gemm_matrix_int8", "gemm_direct_int8"),
        (Case("gemm", COMPLEX64, (2048,) * 3), "gemm_tiled", "gemm_tiled"),
    ],
    ids=str,
)
def test_it_is_used_only_after_its_check(case, family, otherwise, pretend, database):
    pretend(**CARDS[CDNA2].properties())
    assert planned(case)[-1].record.family == family
    assert planned(case, failing=lambda _: True)[-1].record.family == otherwise


@pytest.mark.slow
@pytest.mark.parametrize(
    ("operand", "rival"), [(BFLOAT16, "gemm/tiled"), (INT8, "quantized/direct")]
)
def test_the_race_is_with_the_portable_kernel(operand, rival, emulate, queue, monkeypatch):
    emulate(RDNA4)
    monkeypatch.setattr(checks, "_LARGE_SIDE", 256)
    templates, launch = [], Plan.launch

    def note(plan, source, *rest):
        templates.append(source.template)
        launch(plan, source, *rest)

    monkeypatch.setattr(Plan, "launch", note)
    found = {check.name: check for check in self_checks_for(workspace_of(queue).device)}
    self_check._wins_race(workspace_of(queue), found[f"matrix instructions in {operand}"])
    assert templates == ["gemm/matrix.cl", f"{rival}.cl"]
