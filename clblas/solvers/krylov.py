"""`cg`, `bicgstab` and `gmres`. Their steps are in `kernels/sparse/`, in files of those names."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from clblas.array.creation import empty
from clblas.calls.arguments import Events, Operand, Queue, describe, integer
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.families.sparse.krylov import Status
from clblas.runtime.driver_errors import errors_of
from clblas.solvers.restarts import Restarts
from clblas.solvers.run import Run
from clblas.solvers.scaling import balanced
from clblas.solvers.system import System

Callback: TypeAlias = Callable[[Any], object] | None

_CALLBACK_TYPES = ("x", "pr_norm", "legacy")


def cg(
    A: Any,
    b: Operand,
    x0: Operand | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback = None,
    queue: Queue = None,
    wait_for: Events = None,
) -> tuple[Any, int]:
    """Solve A x = b by conjugate gradients, for a Hermitian positive definite A and M.

    It returns x and `info`, which is 0 only if norm(b - A x) <= max(rtol norm(b), atol). It is the
    number of iterations if that was not reached, and negative after a breakdown or a NaN. M
    stands for the inverse of A, and `callback` gets x after each iteration.
    """
    with errors_of("cg"):
        system = System(A, b, x0, M, rtol, atol, queue, wait_for)
        limit = _limit(system, maxiter, callback)
    x, (a, m, factor) = system.x, balanced(system)
    r, p, q = (system.vector() for _ in range(3))
    d = None if m is None or m.diagonal is None else system.vector(m.diagonal)

    def begin() -> None:
        run.step("begin", r, p)
        if m is None or d is not None:
            run.step("weigh", r, system.apply(m, r, q))

    def iteration(run: Run) -> None:
        if m is None:
            run.step("direct", p, r)
        elif d is not None:
            run.step("direct_diagonal", p, r, d)
        else:
            run.step("weigh", r, system.apply(m, r, q))
            run.step("direct", p, q)
        run.step("curve", p, system.apply(a, p, q))
        if d is not None:
            run.step("advance_diagonal", x, r, p, q, d)
        else:
            run.step("advance" if m else "advance_plain", x, r, p, q)

    run = Run("cg", system, iteration, factor)
    info = _refine(system, run, r, begin, limit, callback)
    return system.solution(), info


def bicgstab(
    A: Any,
    b: Operand,
    x0: Operand | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback = None,
    queue: Queue = None,
    wait_for: Events = None,
) -> tuple[Any, int]:
    """Solve A x = b by the stabilised biconjugate gradient method. All else is as in `cg`."""
    with errors_of("bicgstab"):
        system = System(A, b, x0, M, rtol, atol, queue, wait_for)
        limit = _limit(system, maxiter, callback)
    a, m, factor = balanced(system)
    r, shadow, p, v, t = (system.vector() for _ in range(5))
    m_p, m_r = (system.vector(), system.vector()) if m else (p, r)

    def iteration(run: Run) -> None:
        run.step("direct", p, r, v)
        run.step("pivot", shadow, system.apply(a, system.apply(m, p, m_p), v))
        run.step("halve", r, v)
        run.step("stabilize", r, system.apply(a, system.apply(m, r, m_r), t))
        run.step("advance", system.x, r, m_p, m_r, t, shadow)

    run = Run("bicgstab", system, iteration, factor)
    info = _refine(system, run, r, lambda: run.step("begin", r, shadow, p, v), limit, callback)
    return system.solution(), info


def gmres(
    A: Any,
    b: Operand,
    x0: Operand | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback = None,
    callback_type: str | None = None,
    queue: Queue = None,
    wait_for: Events = None,
) -> tuple[Any, int]:
    """Solve A x = b by GMRES, with M on the left, restarted after 20 iterations or `restart`.

    `maxiter` counts the cycles between restarts. `callback` gets x after each cycle if
    `callback_type` is "x". With "pr_norm" it gets the preconditioned residual's norm over that of
    b, after each iteration; so it does with "legacy", the default, which also makes `maxiter`
    count iterations. If it does not converge, x has the least preconditioned residual that was
    seen. All else is as in `cg`.
    """
    with errors_of("gmres"):
        if callback_type is not None and callback_type not in _CALLBACK_TYPES:
            raise ArgumentValueError(
                f"callback_type is {describe(callback_type)}, but must be one of {_CALLBACK_TYPES}"
            )
        system = System(A, b, x0, M, rtol, atol, queue, wait_for)
        limit = _limit(system, maxiter, callback)
        restart = min(_positive("restart", restart, 20), system.n)
        basis = empty((restart, system.x.size), system.dtype, queue=system.queue)
    a, m, factor = balanced(system, m_is_left=True)
    w, v = system.vector(), system.vector()
    r = system.vector() if m else w
    kind = (callback_type or "legacy") if callback else None

    def iteration(run: Run) -> None:
        run.step("extend", w, v, basis)
        system.apply(m, system.apply(a, v, r), w)
        run.step("project", w, basis)
        run.step("subtract", w, basis)
        run.step("project", w, basis)
        run.step("orthogonalize", w, basis)

    def report() -> None:
        assert callback
        callback(run.residual() / system.b_norm)

    norm = _first_residual(system, r)
    if norm <= system.tolerance or not math.isfinite(norm):
        return system.solution(), _verdict(system, norm, 0)
    # Iterations see only M's image of the residual. As in SciPy, their target tightens whenever
    # they have met it and the true residual has not met the tolerance.
    margin, epsilon = 1.0, float(np.finfo(system.dtype).eps)
    ratio = min(margin, system.tolerance / system.b_norm)
    target = system.norm(system.apply(system.m, system.b, v)) * ratio
    run = Run("gmres", system, iteration, factor, restart)
    restarts = Restarts(system, basis, r, w, norm)
    for _ in range(limit):
        run.start(restarts.weighted, target)
        run.step("begin", w)
        end = min(run.iterations + restart, limit) if kind == "legacy" else run.iterations + restart
        run.iterate(end, report if kind in ("legacy", "pr_norm") else None)
        if run.status is Status.NOT_FINITE:
            norm = math.nan
            break
        restarts.advance(run)
        before, norm = norm, restarts.norm
        if callback and kind == "x":
            callback(system.solution())
        is_stuck = run.status is Status.BREAKDOWN and norm >= before
        is_spent = kind == "legacy" and run.iterations == limit
        if norm <= system.tolerance or not math.isfinite(norm) or is_stuck or is_spent:
            break
        margin = min(1, 1.5 * margin) if run.status is Status.RUNNING else max(epsilon, margin / 4)
        target = run.residual() * min(margin, system.tolerance / norm)
    if norm <= system.tolerance:
        return system.solution(), 0
    system.x[...] = restarts.best
    return system.solution(), limit if restarts.may_diverge else _verdict(system, norm, limit)


def _refine(
    system: System, run: Run, r: Any, begin: Callable[[], None], limit: int, callback: Callback
) -> int:
    """Iterate, and return `info`.

    A recurrence's residual drifts from the true one. So where only the first meets the tolerance,
    the method begins again from the second, for as long as that falls.
    """
    after_each = (lambda: callback(system.solution())) if callback else None
    norm, before, target = _first_residual(system, r), math.inf, system.tolerance
    while system.tolerance < norm < before and run.iterations < limit and run.status >= 0:
        run.start(norm, target)
        begin()
        run.iterate(limit, after_each)
        before, norm = norm, system.residual(r)
        target = min(system.tolerance, norm / 2)
    return _verdict(system, norm, run.status.value if run.status < 0 else run.iterations)


def _first_residual(system: System, r: Any) -> float:
    if system.b_norm == 0:
        system.x.fill(0)
        return 0
    return system.residual(r)


def _verdict(system: System, norm: float, failure: int) -> int:
    if not (math.isfinite(norm) and math.isfinite(system.b_norm)):
        return Status.NOT_FINITE.value
    return 0 if norm <= system.tolerance else failure


def _limit(system: System, maxiter: int | None, callback: Callback) -> int:
    if callback is not None and not callable(callback):
        raise ArgumentTypeError(f"callback is {describe(callback)}, but must be callable")
    return _positive("maxiter", maxiter, max(1, 10 * system.n))


def _positive(name: str, value: Any, default: int) -> int:
    if (result := integer(name, value, default)) < 1:
        raise ArgumentValueError(f"{name} is {result}, but must be at least 1")
    return result
