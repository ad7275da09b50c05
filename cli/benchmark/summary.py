"""Presents benchmark rows: as a table, as JSON and as a plot."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from clblas.cli.benchmark.timing import OURS, Row
from clblas.cli.terminal import duration, table
from clblas.routines.blas.names import regular_name
from clblas.runtime.devices import Device

# Operands this large do not fit in a cache, so their rate says what memory can do.
_UNCACHED_BYTES = 2**27


def peer_names(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.ratios))


def shares_of_peak(rows: Sequence[Row]) -> list[float]:
    """Each row's share of the arithmetic or the bandwidth peak, whichever is greater.

    A peak is the best rate that any library reached in this run: for arithmetic in the same
    precision, and for bandwidth on operands too large for the caches.
    """
    bandwidth = max(
        (r.bytes / min(r.seconds.values()) for r in rows if r.bytes >= _UNCACHED_BYTES), default=0
    )
    shares = []
    for row in rows:
        alike = (other for other in rows if other.case.element.real is row.case.element.real)
        arithmetic = max(other.flops / min(other.seconds.values()) for other in alike)
        ideal = max(row.flops / (arithmetic or 1), row.bytes / bandwidth if bandwidth else 0)
        shares.append(ideal / row.seconds[OURS])
    return shares


def overall(rows: Sequence[Row]) -> dict[str, dict[str, Any]]:
    """For each peer, the geometric mean of the ratios, two percentiles, and the worst case."""
    summary = {}
    for name in peer_names(rows):
        ratios = {str(row.case): row.ratios[name] for row in rows if name in row.ratios}
        worst = min(ratios, key=ratios.__getitem__)
        mean = statistics.geometric_mean(ratios.values())
        summary[name] = {
            "geometric_mean": mean,
            "median": statistics.median(ratios.values()),
            "tenth_percentile": float(np.percentile(list(ratios.values()), 10)),
            "worst": ratios[worst],
            "worst_case": worst,
        }
    return summary


def as_table(rows: Sequence[Row], *, with_peak: bool = False) -> str:
    peers = peer_names(rows)
    lines = [["case", "time", "rate", *["of peak"] * with_peak, *(f"vs {name}" for name in peers)]]
    for row, share in zip(rows, shares_of_peak(rows), strict=True):
        ratios = (f"{row.ratios[name]:.2f}" if name in row.ratios else "-" for name in peers)
        lines.append(
            [
                str(row.case),
                duration(row.seconds[OURS]),
                _rate(row),
                *[f"{share:.0%}"] * with_peak,
                *ratios,
            ]
        )
    return table(lines)


def as_text(rows: Sequence[Row], *, with_peak: bool = False, by_routine: bool = False) -> str:
    """The table, and under it each peer's summary."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(f"{routine_of(row)} " * by_routine, []).append(row)
    footer = [
        f"\n{group}vs {name}: geometric mean {s['geometric_mean']:.2f}, median {s['median']:.2f}, "
        f"tenth percentile {s['tenth_percentile']:.2f}, worst {s['worst']:.2f} ({s['worst_case']})"
        for group, members in groups.items()
        for name, s in overall(members).items()
    ]
    return as_table(rows, with_peak=with_peak) + (
        "\n" + "".join(footer) if len(rows) > 1 and footer else ""
    )


def as_json(device: Device, rows: Sequence[Row], *, with_peak: bool) -> dict[str, Any]:
    cases = [
        {
            "case": str(row.case),
            "families": row.families,
            "flops": row.flops,
            "bytes": row.bytes,
            "seconds": row.seconds,
            "ratios": row.ratios,
            **({"share_of_peak": share} if with_peak else {}),
        }
        for row, share in zip(rows, shares_of_peak(rows), strict=True)
    ]
    return {
        "device": device.name,
        "driver": device.driver,
        "cases": cases,
        "overall": overall(rows),
    }


def plot(device: Device, rows: Sequence[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.2 + 0.2 * len(rows)), dpi=90, layout="constrained")
    axes = figure.add_subplot(title=device.name, xlabel="speed of clblas over the peer's")
    for name, marker in zip(peer_names(rows), "osD^vP", strict=False):
        points = [(row.ratios[name], place) for place, row in enumerate(rows) if name in row.ratios]
        axes.scatter(*zip(*points, strict=True), label=name, marker=marker, s=18)  # type: ignore[misc]
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(rows)), [str(row.case) for row in rows], fontsize="small")
    axes.set_ylim(len(rows), -1)
    axes.grid(alpha=0.3)
    if peer_names(rows):
        axes.legend()
    figure.savefig(path)


def plot_by_time(device: Device, rows: Sequence[Row], path: Path) -> None:
    """For many cases: each one's ratio against the time that the peer takes."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.5), dpi=90, layout="constrained")
    axes = figure.add_subplot(title=device.name, xscale="log")
    axes.set(xlabel="the peer's time, in microseconds", ylabel="speed of clblas over the peer's")
    for name, marker in zip(peer_names(rows), "osD^vP", strict=False):
        for routine in dict.fromkeys(map(routine_of, rows)):
            own = [row for row in rows if routine_of(row) == routine and name in row.ratios]
            times, ratios = [1e6 * r.seconds[name] for r in own], [r.ratios[name] for r in own]
            axes.scatter(times, ratios, label=f"{routine}, {name}", marker=marker, s=14, alpha=0.8)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    if peer_names(rows):
        figure.legend(loc="outside right upper", fontsize="small")
    figure.savefig(path)


def routine_of(row: Row) -> str:
    return regular_name(row.case.routine, row.case.element)


def _rate(row: Row) -> str:
    if not row.bytes:
        return "-"
    # With so little arithmetic for each byte, memory sets the pace.
    if row.flops < 4 * row.bytes:
        return f"{row.bytes / row.seconds[OURS] / 1e9:,.1f} GB/s"
    return f"{row.flops / row.seconds[OURS] / 1e9:,.0f} GFLOP/s"
