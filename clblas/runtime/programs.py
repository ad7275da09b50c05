"""Builds programs for one device in one context, and keeps their kernels."""

from __future__ import annotations

import logging
import threading
import warnings
from typing import Any, cast

import numpy as np
import pyopencl as cl

from clblas.core.errors import BuildError
from clblas.runtime.devices import Device
from clblas.runtime.retarget import needs_retargeting, retargeted
from clblas.runtime.templates import Source, render

logger = logging.getLogger("clblas")

# Compilers chatter even about trivial kernels. The log gets their words instead.
_QUIET = ("-w",)
# One build at a time: neither warning filters nor pyopencl's disk cache are safe from threads.
_building = threading.Lock()


class Programs:
    """The kernels built so far. `lock` must be held to launch one: its arguments are shared."""

    def __init__(self, context: cl.Context, device: Device) -> None:
        self.context = context
        self.device = device
        self.lock = threading.Lock()
        # By the id of a kernel, the arguments and the scalars that it was last launched with.
        self.last_arguments: dict[int, object] = {}
        self._programs: dict[Source, cl.Program] = {}
        self._kernels: dict[tuple[Source, str, tuple[int, ...]], tuple[cl.Kernel, int]] = {}

    def kernel(
        self,
        source: Source,
        name: str,
        types: list[np.dtype[Any] | None],
        group_size: int,
        virtual: tuple[int, ...],
    ) -> cl.Kernel:
        """The kernel `name`, with these argument types, fit for groups of this size.

        `virtual` has the positions of the arguments in shared virtual memory. Each such pattern
        has its own kernel, because NVIDIA's driver refuses a buffer where that memory has been.
        """
        key = source, name, virtual
        if key not in self._kernels:
            with _building:
                if source not in self._programs:
                    self._programs[source] = self._build(source)
                if key not in self._kernels:
                    kernel = cl.Kernel(self._programs[source], name)
                    # Undeclared scalars make a launch twenty times as slow.
                    kernel.set_scalar_arg_dtypes(types)
                    self._kernels[key] = kernel, self._group_limit(kernel)
        kernel, limit = self._kernels[key]
        if group_size > limit:
            raise BuildError(
                f"{source.template} needs work-groups of {group_size}, but {self.device.name} "
                f"runs it with at most {limit}; run clblas-tune to find parameters that fit"
            )
        return kernel

    def _group_limit(self, kernel: cl.Kernel) -> int:
        if not self.device.profile.reports_kernel_group_limits:
            return self.device.max_group_size
        query = cl.kernel_work_group_info.WORK_GROUP_SIZE
        return cast("int", kernel.get_work_group_info(query, self.device.handle))

    def _build(self, source: Source) -> cl.Program:
        logger.debug("building %s with %s", source.template, dict(source.constants))
        code, handle = render(source), self.device.handle
        try:
            program = self._compile(cl.Program(self.context, code), source.options)
            if not needs_retargeting(code):
                return program
            ptx = retargeted(program.binaries[program.devices.index(handle)])
            return self._compile(cl.Program(self.context, [handle], [ptx]), source.options)
        except cl.RuntimeError as error:
            raise BuildError(
                f"{self.device.driver} failed to build {source.template} for {self.device.name}. "
                "A newer driver usually cures this, and clblas-tune finds parameters that do "
                f"build. The compiler said:\n{error}"
            ) from None

    def _compile(self, program: cl.Program, options: tuple[str, ...]) -> cl.Program:
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            program.build([*_QUIET, *options], devices=[self.device.handle])
        if words := program.get_build_info(self.device.handle, cl.program_build_info.LOG).strip():
            logger.debug("the compiler said: %s", words)
        return program
