"""A real kernel family whose `fault` parameter makes it misbehave. Workers import it from here."""

import os
from typing import ClassVar

from clblas.dispatch.family import Parameters
from clblas.families.level1.map import VectorMap
from clblas.runtime import programs
from clblas.runtime.templates import source

NONE, WRONG, WRONG_WHEN_ODD, HANGS, DIES, FAILS_TO_BUILD, CRASHES, WRONG_WHEN_FITTED = range(8)
ABORTS = 8

_KERNELS = {
    HANGS: "kernel void fault(volatile global int *x) { while (true) x[0] = 1; }",
    CRASHES: "kernel void fault(global int *x) { *(volatile global int *)8 = 1; }",
    FAILS_TO_BUILD: "this is not OpenCL C",
}


class FaultyMap(VectorMap):
    name = "faulty_map"
    space: ClassVar = {"fault": tuple(range(9))}

    def defaults(self, device, element):
        return Parameters(fault=NONE)

    def constraints(self, p, device, element):
        yield from ()

    def search_space(self, device, element):
        return self.space

    def run(self, plan, problem, p):
        n = problem.size[0]
        if p.fault == DIES:
            os._exit(1)
        if p.fault == ABORTS:
            os.write(2, b"the driver's last words\n")
            os.abort()
        if p.fault in _KERNELS:
            own, real_render = source(f"fault {p.fault}"), programs.render
            programs.render = lambda _: _KERNELS[p.fault]
            try:
                plan.workspace.programs.build([own])
            finally:
                programs.render = real_render
            plan.launch(own, "fault", 1, 1, problem.operands[1].memory)
            return
        repeats = 1
        is_fitted = p.fault == WRONG_WHEN_FITTED and n > 75_000
        if is_fitted:
            plan.report_fitted({"tile": 2})
        if p.fault == WRONG or (p.fault == WRONG_WHEN_ODD and n % 2) or is_fitted:
            # Fast, because it does next to nothing.
            problem = problem._replace(operands=tuple(v.sliced(0, 0, 1) for v in problem.operands))
        else:
            # Only a candidate that leads is checked. So each is far slower than those whose
            # faults are found sooner, and only those faults keep them from winning.
            repeats = 1000 if p.fault == NONE else 50
        own = VectorMap().defaults(plan.device, problem.element)
        super().run(plan, problem, own)
        for _ in range(repeats - 1):
            super().run(plan, problem._replace(a=problem.a._replace(value=0, argument=None)), own)
