"""Builds programs for one device in one context, and keeps their kernels."""

from __future__ import annotations

import logging
import threading
import warnings
from collections.abc import Iterable
from typing import Any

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


class RefusedKernelError(BuildError):
    """The driver does not take a kernel, though it may take one with other parameters."""

    def __init__(self, message: str, group_limit: int | None = None) -> None:
        super().__init__(message)
        # The largest work-group that the kernel allows, if that was the cause.
        self.group_limit = group_limit


class Programs:
    """The kernels built so far. `lock` must be held to launch one: its arguments are shared."""

    def __init__(self, context: cl.Context, device: Device) -> None:
        self.context = context
        self.device = device
        self.lock = threading.Lock()
        # By the id of a kernel, the step's buffers and the scalars that it was last launched with.
        self.last_arguments: dict[int, list[Any]] = {}
        # By the id of a kernel, the copies of it that dropped recordings have left. A new one
        # takes as long as fifty launches do, and a solver makes a recording at every call.
        self.spare_kernels: dict[int, list[cl.Kernel]] = {}
        self._programs: dict[Source, cl.Program] = {}
        # Why the driver refused a source. It is not asked twice.
        self._refusals: dict[Source, str] = {}
        self._kernels: dict[tuple[Source, str, tuple[int, ...]], tuple[cl.Kernel, int]] = {}

    def kernel(
        self,
        source: Source,
        name: str,
        types: Iterable[np.dtype[Any] | None],
        group_size: int,
        virtual: tuple[int, ...],
    ) -> cl.Kernel:
        """The kernel `name`, with these argument types, fit for groups of this size.

        `virtual` has the positions of the arguments in shared virtual memory. Each such pattern
        has its own kernel, because NVIDIA's driver refuses a buffer where that memory has been.
        """
        key = source, name, virtual
        if (found := self._kernels.get(key)) is None:
            with _building:
                if key not in self._kernels and source not in self._refusals:
                    try:
                        self._kernels[key] = self._new_kernel(source, name, list(types))
                    except RefusedKernelError as refusal:
                        self._refusals[source] = str(refusal)
                if key not in self._kernels:
                    raise RefusedKernelError(self._refusals[source])
            found = self._kernels[key]
        kernel, limit = found
        if group_size > limit:
            raise RefusedKernelError(
                f"{source.template} needs work-groups of {group_size}, and {self.device.name} "
                f"runs it with at most {limit}",
                limit,
            )
        return kernel

    def _new_kernel(
        self, source: Source, name: str, types: list[np.dtype[Any] | None]
    ) -> tuple[cl.Kernel, int]:
        """A kernel, and the largest work-group that it allows."""
        device = self.device
        try:
            if source not in self._programs:
                self._programs[source] = self._build(source)
            kernel = cl.Kernel(self._programs[source], name)
        except cl.RuntimeError as error:
            raise RefusedKernelError(
                f"{device.driver} failed to build {source.template} for {device.name}. "
                f"The compiler said:\n{error}"
            ) from None
        # Undeclared scalars make a launch twenty times as slow.
        kernel.set_scalar_arg_dtypes(types)
        if not device.profile.reports_kernel_limits:
            return kernel, device.max_group_size
        local_bytes, group_limit = self._resources(kernel)
        # Some drivers build such a kernel, and fail only at its launch.
        if local_bytes > device.local_bytes:
            raise RefusedKernelError(
                f"{source.template} needs {local_bytes:,} bytes of local memory, and "
                f"{device.name} has {device.local_bytes:,}"
            )
        return kernel, group_limit

    def _resources(self, kernel: cl.Kernel) -> tuple[int, int]:
        """The local memory that a kernel takes, and its limit on work-groups."""
        info, handle = cl.kernel_work_group_info, self.device.handle
        local_bytes = kernel.get_work_group_info(info.LOCAL_MEM_SIZE, handle)
        return local_bytes, kernel.get_work_group_info(info.WORK_GROUP_SIZE, handle)

    def _build(self, source: Source) -> cl.Program:
        logger.debug("building %s with %s", source.template, dict(source.constants))
        code, handle = render(source), self.device.handle
        program = self._compile(cl.Program(self.context, code), source.options)
        if not needs_retargeting(code):
            return program
        ptx = retargeted(program.binaries[program.devices.index(handle)])
        return self._compile(cl.Program(self.context, [handle], [ptx]), source.options)

    def _compile(self, program: cl.Program, options: tuple[str, ...]) -> cl.Program:
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            program.build([*_QUIET, *options], devices=[self.device.handle])
        if words := program.get_build_info(self.device.handle, cl.program_build_info.LOG).strip():
            logger.debug("the compiler said: %s", words)
        return program
