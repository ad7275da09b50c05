"""AMD's and Intel's compilers build the default kernels with no warning, spill or scratch loop."""

import collections
import dataclasses
import functools
import re

import numpy as np
import pytest

import clblas
from clblas.core.elements import BFLOAT16, COMPLEX64, FLOAT16, FLOAT32, FLOAT64
from clblas.dispatch.family import ceil_div
from clblas.families.gemm.tile_model import Tile
from clblas.families.registry import FAMILIES
from clblas.families.sparse.krylov import METHODS, Progress, padded_length, scalar_count
from clblas.routines.sparse.krylov import krylov_step
from clblas.runtime.templates import render, source
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES
from tests.families import vendor_compilers
from tests.families.real_devices import CARDS, first_plan, planned
from tests.families.vendor_compilers import build, missing_compiler

pytestmark = pytest.mark.slow

TARGETS = {
    "gfx1100": "Radeon RX 7900 XTX",
    "gfx1201": "Radeon RX 9070 XT",
    "gfx90a": "Instinct MI210",
    "dg2": "Arc A770",
}
OLDER_TARGETS = {"gfx803": "Radeon RX 580", "tgllp": "Iris Xe"}
# This ocloc is older than the Arc B580, but knows a card with the same matrix instructions.
NEWER_TARGETS = {"gfx942": "Instinct MI300X", "pvc": "Arc B580"}
# These reach the families that the recipes' own sizes do not.
RARE_CASES = {
    "matvec_general": ("gemv", (8192, 8192), "n"),
    "matvec_tiled": ("symv", (4097,), "lower"),
    "qr_tall": ("geqrf", (200_000, 16), ""),
    "sparse_rows": ("csrmv", (6000, 7), "stencil"),
}


@pytest.fixture
def card(target, pretend):
    if missing := missing_compiler(target):
        pytest.skip(missing)
    return pretend(**CARDS[(TARGETS | OLDER_TARGETS | NEWER_TARGETS)[target]].properties())


def launches_of_recipes(element):
    """With every self-check failing, these are the portable kernels."""
    for routine, recipe in RECIPES.items():
        if element in recipe.elements:
            larger = tuple(min(a, 8 * b) for a, b in zip(recipe.large, recipe.small, strict=True))
            for size, variant in (recipe.small, 0), (larger, 1 % len(recipe.variants)):
                case = Case(routine, element, size, recipe.variants[variant])
                yield from planned(case, failing=lambda _: True)
    for family, (routine, size, variant) in RARE_CASES.items():
        if element in RECIPES[routine].elements:
            with clblas.override_parameters(family):
                launches = planned(Case(routine, element, size, variant), lambda _: True)
            yield from launches
    # A solver makes many calls, and its first is not one of these.
    for method, (step, *_) in METHODS.items() if element in RECIPES["cg"].elements else ():
        state = clblas.empty(scalar_count(0), element.dtype), clblas.empty(len(Progress), np.int64)
        vectors = [clblas.empty(padded_length(3000), element.dtype) for _ in range(step.operands)]
        yield from first_plan(functools.partial(krylov_step, method, step.name, *state, *vectors))


def of_each_kind(launches, most):
    """So many of the programs that each family makes of each template, evenly spread."""
    kinds = collections.defaultdict(dict)
    for launch in launches:
        kinds[launch.record.family, launch.source.template][launch.source] = launch
    lists = (list(kind.values()) for kind in kinds.values())
    return [launch for kind in lists for launch in kind[:: -ceil_div(len(kind), most)]]


def faults_of(launches, card, target):
    builds = ((launch, build(launch.source, card, target)) for launch in launches)
    return "\n".join(
        f"{built.faults} in {launch.source.template} with {launch.record.parameters}"
        for launch, built in builds
        if built.faults
    )


@pytest.mark.parametrize("target", TARGETS)
def test_every_family_builds_cleanly_in_float32(target, card):
    launches = list(launches_of_recipes(FLOAT32))
    assert faults_of(of_each_kind(launches, 4), card, target) == ""
    assert {launch.record.family for launch in launches} >= {
        name
        for name, (_, family) in FAMILIES.items()
        if family.portable and not family.delegates and family.suits_hardware(card, FLOAT32)
        if not family.lacks(card, FLOAT32)
    }


@pytest.mark.parametrize("element", [FLOAT16, FLOAT64, COMPLEX64], ids=str)
@pytest.mark.parametrize("target", TARGETS)
def test_one_kernel_of_each_kind_builds_cleanly_in_other_types(target, card, element):
    if element.is_double and not card.has_float64:
        pytest.skip(f"{card.name} has no float64")
    launches = launches_of_recipes(element)
    own = of_each_kind((x for x in launches if ("element", element) in x.source.constants), 1)
    assert len(own) > 15
    assert faults_of(own, card, target) == ""


@pytest.mark.parametrize("target", TARGETS | OLDER_TARGETS)
def test_modelled_tiles_fit_the_registers_and_local_memory(target, card):
    doubles = [FLOAT64] * card.has_float64
    cases = [
        *(Case("gemm", each, (4096,) * 3, "nt") for each in (FLOAT32, COMPLEX64, *doubles)),
        Case("gemm", FLOAT32, (3001, 3003, 2999), "tn"),
        Case("gemm", FLOAT32, (32, 4096, 4096)),
        Case("linear", FLOAT32, (8192, 4096, 1024)),
        Case("conv2d", FLOAT32, (32, 128, 28, 128, 3)),
        Case("conv2d", FLOAT32, (32, 3, 224, 64, 7)),
    ]
    architecture = card.profile.architecture
    for case in cases:
        with clblas.override_parameters(f"{RECIPES[case.routine].operation}_tiled"):
            launch = next(each for each in planned(case) if each.source.template == "gemm/tiled.cl")
        built = build(launch.source, card, target)
        assert built.faults == [], str(case)
        assert 0 < 2 * built.local_bytes <= architecture.local_bytes, str(case)
        # Two work-groups share a compute unit, as the model means them to, if vectors are aligned.
        if case.variant == "nt":
            assert 2 * 4 * built.registers * launch.group_size <= architecture.register_bytes
            # Nor does it leave most of the registers unused.
            tile = Tile(*(launch.record.parameters[name] for name in Tile._fields))
            assert 3 * tile.registers(case.element) > architecture.item_registers, str(case)


@pytest.mark.parametrize("target", TARGETS | NEWER_TARGETS)
def test_matrix_instructions_build_cleanly(target, card):
    cases = [
        Case("gemm", FLOAT16, (4096,) * 3, "nn"),
        Case("gemm", BFLOAT16, (3001, 3003, 2999), "nt"),
        Case("linear", FLOAT16, (8192, 4096, 1024)),
        Case("conv2d", FLOAT16, (32, 128, 28, 128, 3)),
        Case("int8_linear", FLOAT32, (4096,) * 3),
    ]
    if card.profile.architecture.name == "CDNA":
        cases += (Case("gemm", each, (4096,) * 3, "tn") for each in (FLOAT32, FLOAT64))
    for case in cases:
        (launch,) = (each for each in planned(case) if each.source.template == "gemm/matrix.cl")
        built = build(launch.source, card, target)
        assert built.faults == [], str(case)
        assert 0 < 2 * built.local_bytes <= card.profile.architecture.local_bytes, str(case)
        assert not target.startswith("gfx") or re.search("v_wmma|v_mfma", built.assembly)


@pytest.mark.parametrize("target", TARGETS)
def test_products_of_bytes_use_dot_products(target, card):
    (launch,) = planned(Case("int8_linear", FLOAT32, (1, 4096, 4096)), failing=lambda _: True)
    built = build(launch.source, card, target)
    assert built.faults == []
    assert not target.startswith("gfx") or "v_dot4" in built.assembly


@pytest.mark.parametrize("target", ["dg2"])
def test_the_shuffles_of_khronos_build(target, card, pretend, monkeypatch):
    """Intel's compiler is the one here that has them."""
    card = pretend(shuffle_standard="CL3.0")
    in_use = "\n#ifndef CLBLAS_EXTENSION_SHUFFLE\n#error no shuffles\n#endif\n"
    monkeypatch.setattr(vendor_compilers, "render", lambda each: render(each) + in_use)
    for case in Case("dot", FLOAT32, (70008,)), Case("layer_norm", FLOAT32, (296, 1128)):
        program = planned(case)[0].source
        assert build(program, card, target).faults == []
        without_option = dataclasses.replace(card, shuffle_standard=None)
        assert "no shuffles" in str(build(program, without_option, target).faults)


FAULTY = {
    "warning": "#define A 1\n#define A 2\nkernel void k(global int *x) { *x = A; }",
    "spill": """
        #ifdef __AMDGCN__
        __attribute__((amdgpu_num_vgpr(32)))
        #endif
        kernel void k(volatile global float *x)
        {
            float held[160];
            x += get_global_id(0);
            _Pragma("unroll") for (int i = 0; i < 160; i++) held[i] = x[i];
            _Pragma("unroll") for (int i = 0; i < 160; i++) x[i] = held[159 - i];
        }""",
    "scratch": """
        kernel void k(global int *x, int n)
        {
            int held[512];
            x += get_global_id(0);
            for (int i = 0; i < n; i++) held[x[i]] = i;
            for (int i = 0; i < n; i++) x[i] = held[i];
        }""",
}


@pytest.mark.parametrize("fault", FAULTY)
@pytest.mark.parametrize("target", TARGETS)
def test_each_kind_of_fault_is_found(target, card, fault, monkeypatch):
    monkeypatch.setattr(vendor_compilers, "render", lambda _: FAULTY[fault])
    assert any(fault in found for found in build(source("faulty.cl"), card, target).faults)
