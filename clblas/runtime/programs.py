"""Builds programs for one device in one context, and keeps their kernels."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import threading
import warnings
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.characterize import has_src_build_cache

from clblas.core.errors import BuildError
from clblas.runtime.devices import Device
from clblas.runtime.retarget import needs_retargeting, retargeted
from clblas.runtime.templates import Source, render

logger = logging.getLogger("clblas")

# Compilers chatter even about trivial kernels. The log gets their words instead.
_QUIET = ("-w",)
# One batch of builds at a time, since warning filters and pyopencl's disk cache need a lock.
_building = threading.Lock()


class RefusedKernelError(BuildError):
    """The driver does not take a kernel, though it may take one with other parameters."""

    def __init__(self, message: str, group_limit: int | None = None) -> None:
        super().__init__(message)
        # The largest work-group that the kernel allows, if that was the cause.
        self.group_limit = group_limit


def build_options(source: Source, device: Device) -> tuple[str, ...]:
    """Unless asked for a later one, a compiler takes OpenCL C 1.2, which has no sub-groups."""
    if device.shuffle_standard and ("sub_groups", "khronos") in source.constants:
        return *source.options, f"-cl-std={device.shuffle_standard}", "-cl-uniform-work-group-size"
    return source.options


class Kernel:
    """A kernel, and what it was last launched with."""

    def __init__(self, program: cl.Program, name: str, types: list[np.dtype[Any] | None]) -> None:
        self._declaration = program, name, types
        self.handle = cl.Kernel(program, name)
        # Undeclared scalars make a launch twenty times as slow.
        self.handle.set_scalar_arg_dtypes(types)
        self.set_buffer = self.handle.set_arg
        # Each step has a list of slots of its own, which stands for it here.
        self.last_slots: object = None
        self.last_numbers: object = None
        # The copies that dropped recordings have left. A new one takes as long as fifty launches
        # do, and a solver makes a recording at every call.
        self.spares: list[Kernel] = []

    @functools.cached_property
    def twin(self) -> Kernel:
        """For a launch that follows one of this kernel, so that each keeps its arguments."""
        return Kernel(*self._declaration)

    def copy(self) -> Kernel:
        try:
            return self.spares.pop()
        except IndexError:
            return Kernel(*self._declaration)


class Programs:
    """The kernels built so far. `lock` must be held to launch one: its arguments are shared."""

    def __init__(self, context: cl.Context, device: Device) -> None:
        self.context = context
        self.device = device
        self.lock = threading.Lock()
        # Each source's program, or why the driver refused it. It is not asked twice.
        self._programs: dict[Source, cl.Program | str] = {}
        self._kernels: dict[tuple[Source, str, tuple[int, ...]], tuple[Kernel, int] | str] = {}

    def lacks(self, source: Source) -> bool:
        return source not in self._programs

    def build(self, sources: Iterable[Source]) -> None:
        """Build those that are lacking, side by side unless pyopencl's disk cache is in use."""
        with _building, warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            codes = {source: render(source) for source in sources if source not in self._programs}
            if len(codes) > 1 and has_src_build_cache(self.device.handle):
                # Once the main thread has ended, executors refuse work.
                with contextlib.suppress(RuntimeError), ThreadPoolExecutor(os.cpu_count()) as pool:
                    list(pool.map(self._build, codes, codes.values()))
            for source in codes.keys() - self._programs.keys():
                self._build(source, codes[source])

    def kernel(
        self,
        source: Source,
        name: str,
        types: Iterable[np.dtype[Any] | None],
        group_size: int,
        virtual: tuple[int, ...],
    ) -> Kernel:
        """The kernel `name`, with these argument types, fit for groups of this size.

        `virtual` has the positions of the arguments in shared virtual memory. Each such pattern
        has its own kernel, because NVIDIA's driver refuses a buffer where that memory has been.
        """
        key = source, name, virtual
        if (found := self._kernels.get(key)) is None:
            self.build([source])
            with _building:
                found = self._kernels.setdefault(key, self._new_kernel(source, name, list(types)))
        if isinstance(found, str):
            raise RefusedKernelError(found)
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
    ) -> tuple[Kernel, int] | str:
        """A kernel and the largest work-group that it allows, or why there is none."""
        device, program = self.device, self._programs[source]
        if isinstance(program, str):
            return program
        try:
            kernel = Kernel(program, name, types)
        except cl.RuntimeError as error:
            return self._refusal(source, error)
        if not device.profile.reports_kernel_limits:
            return kernel, device.max_group_size
        local_bytes, group_limit = self._resources(kernel.handle)
        # Some drivers build such a kernel, and fail only at its launch.
        if local_bytes > device.local_bytes:
            return (
                f"{source.template} needs {local_bytes:,} bytes of local memory, and "
                f"{device.name} has {device.local_bytes:,}"
            )
        return kernel, group_limit

    def _resources(self, kernel: cl.Kernel) -> tuple[int, int]:
        """The local memory that a kernel takes, and its limit on work-groups."""
        info, handle = cl.kernel_work_group_info, self.device.handle
        local_bytes = kernel.get_work_group_info(info.LOCAL_MEM_SIZE, handle)
        return local_bytes, kernel.get_work_group_info(info.WORK_GROUP_SIZE, handle)

    def _build(self, source: Source, code: str) -> None:
        logger.debug("building %s with %s", source.template, dict(source.constants))
        handle, options = self.device.handle, build_options(source, self.device)
        try:
            program = self._compile(cl.Program(self.context, code), options)
            if needs_retargeting(code):
                ptx = retargeted(program.binaries[program.devices.index(handle)])
                program = self._compile(cl.Program(self.context, [handle], [ptx]), options)
            self._programs[source] = program
        except cl.RuntimeError as error:
            self._programs[source] = self._refusal(source, error)

    def _refusal(self, source: Source, error: cl.Error) -> str:
        return (
            f"{self.device.driver} failed to build {source.template} for {self.device.name}. "
            f"The compiler said:\n{error}"
        )

    def _compile(self, program: cl.Program, options: tuple[str, ...]) -> cl.Program:
        program.build([*_QUIET, *options], devices=[self.device.handle])
        if words := program.get_build_info(self.device.handle, cl.program_build_info.LOG).strip():
            logger.debug("the compiler said: %s", words)
        return program
