"""Structs that kernels take by value. Drivers disagree about the size of one that has padding."""

import dataclasses
import re
import warnings

import numpy as np
import pyopencl as cl
import pytest

from clblas.core.elements import FLOAT32
from clblas.runtime.plan import Plan
from clblas.runtime.selection import all_devices, why_unusable
from clblas.runtime.templates import render
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES
from tests.families.real_devices import planned

C_TYPES = {"int": np.int32, "uint": np.uint32, "long": np.int64, "ulong": np.uint64}
KNOWN_STRUCTS = {
    *("Axes", "Blocking", "Epilogue", "Geometry", "Lattice", "Layout"),
    *("Lines", "Place", "Sizes", "Strides"),
}


def dtype_of(name, code, *, align):
    """A struct of this OpenCL C as a numpy type, with a compiler's padding or with none."""
    if name in C_TYPES:
        return np.dtype(C_TYPES[name])
    (body,) = set(re.findall(rf"typedef struct {{([^{{}}]*)}} {name};", code))
    fields = []
    for declaration in re.sub(r"(//|#line).*", "", body).split(";")[:-1]:
        kind, names = declaration.split(maxsplit=1)
        for field, length in re.findall(r"(\w+)(?:\[(\w+)\])?", names):
            macro = re.search(rf"#define {length} (\d+)", code) if length else None
            count = int(macro[1] if macro else length or 1)
            fields.append((field, dtype_of(kind, code, align=align), (count,)))
    return np.dtype(fields, align=align)


@pytest.fixture
def cpu_context(device, pretend):
    """Calls are planned for this context's device, since only a CPU's kernels have every struct."""
    cpus = (each for each in (device, *all_devices()) if each.is_cpu and not why_unusable(each))
    cpu = next(cpus, None) or pytest.skip("there is no driver for the CPU")
    pretend(**{field.name: getattr(cpu, field.name) for field in dataclasses.fields(cpu)})
    return cl.Context([cpu.handle])


def argument_types(context, code, name):
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        program = cl.Program(context, code).build(["-cl-kernel-arg-info"], cache_dir=False)
    kernel = cl.Kernel(program, name)
    return [kernel.get_arg_info(i, cl.kernel_arg_info.TYPE_NAME) for i in range(kernel.num_args)]


def test_each_has_no_padding_and_the_size_that_the_host_sends(cpu_context, monkeypatch):
    launches, launch = {}, Plan.launch

    def note(plan, source, name, groups, group_size, *arguments):
        launch(plan, source, name, groups, group_size, *arguments)
        sizes = {at: len(each) for at, each in enumerate(arguments) if isinstance(each, bytes)}
        # Kernels that take the same sizes in the same places share their declarations.
        if sizes:
            launches.setdefault(tuple(sizes.items()), (source, name))

    monkeypatch.setattr(Plan, "launch", note)
    for routine, recipe in RECIPES.items():
        planned(Case(routine, FLOAT32, recipe.small, recipe.variants[0]))

    seen = set()
    for sizes, (source, name) in launches.items():
        code = render(source)
        types = argument_types(cpu_context, code, name)
        for position, sent in sizes:
            struct = types[position]
            padded, packed = (dtype_of(struct, code, align=a).itemsize for a in (True, False))
            assert padded == packed == sent, f"{struct} in {source.template}"
            seen.add(struct)
    assert seen >= KNOWN_STRUCTS
