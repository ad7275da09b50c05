"""Measures all the figures of one device, and writes them as a page with a plot."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from pathlib import Path

import pyopencl as cl

from clblas.cli.benchmark import summary
from clblas.cli.benchmark.arrays import arrays_table
from clblas.cli.benchmark.latency import latency_rows
from clblas.cli.benchmark.program_times import programs_table
from clblas.cli.benchmark.programs import PROGRAMS
from clblas.cli.benchmark.random_shapes import random_cases
from clblas.cli.benchmark.side_by_side import Team
from clblas.cli.benchmark.suite import further_cases_for, host_suite_for, suite_for
from clblas.cli.benchmark.timing import OURS, Row, find_peers, time_case
from clblas.cli.terminal import table
from clblas.runtime.devices import Device, describe
from clblas.runtime.workspaces import workspace_of
from clblas.workloads.case import Case
from clblas.workloads.recipes import parse_routine

# The routines of the random shapes, and how many of each.
_RANDOM = {
    **dict.fromkeys(("hgemm", "sgemm", "dgemm"), 50),
    **dict.fromkeys(("sgemv", "ssyrk", "strsm", "sgemm_strided_batched"), 20),
    **dict.fromkeys(("sconv2d", "ssum_along", "smax_along"), 20),
}
# In a call that takes the peer this long, the fixed cost of a launch no longer shows.
_LONG_SECONDS = 200e-6
_BEST = "best peer"


def write_figures(queue: cl.CommandQueue, page: Path, rounds: int, seed: int) -> Iterator[str]:
    """It yields each section's title once the page has it, so an interrupted run loses little."""
    device, plot = describe(queue.device), page.with_suffix(".png")
    # CLBlast takes longer to build its kernels than all the rest takes.
    team, too_slow = Team(queue), ("clblast",)

    def on_host() -> list[Row]:
        peers, cases = find_peers(queue, (), on_host=True), host_suite_for(device)
        return [time_case(case, queue, peers, rounds, on_host=True) for case in cases]

    def random_shapes() -> str:
        rows = team.timed(_random_cases(device, seed), (*too_slow, "copy"), rounds)
        rows = [_against_best(row) for row in rows if row.ratios]
        summary.plot_by_time(device, rows, plot)
        return _spreads(rows)

    def programs() -> str:
        team.build(PROGRAMS)
        return programs_table(queue, rounds)

    sections: dict[str, Callable[[], str]] = {
        "Chosen cases": lambda: summary.as_table(
            team.timed(further_cases_for(device), too_slow, rounds)
        ),
        "Random shapes": random_shapes,
        "The suite": lambda: summary.as_text(team.timed(suite_for(device), too_slow, rounds)),
        "Programs": programs,
        "Host arrays": lambda: summary.as_table(on_host()),
        "Small steps and transfers": lambda: arrays_table(queue, rounds),
        "First and tiny calls": lambda: summary.as_table(
            latency_rows(queue, rounds, with_clblast=False)
        ),
    }
    text = f"# Figures of one device\n\n{_block(_setting(device, rounds, seed))}"
    with team:
        for title, measure in sections.items():
            text += f"\n## {title}\n\n{_block(measure())}"
            if measure is random_shapes:
                text += f"\n![Each shape by the peer's time]({plot.name})\n"
            page.write_text(text, encoding="utf-8")
            workspace_of(queue).results.free_idle()
            yield title


def _block(text: str) -> str:
    return f"```text\n{text}\n```\n"


def _setting(device: Device, rounds: int, seed: int) -> str:
    versions = {each.name.lower(): each.version for each in metadata.distributions()}
    named = [name for name in sorted(versions) if re.fullmatch("numpy|scipy|torch|cupy.*", name)]
    return table(
        [
            ["device", device.name],
            ["driver", device.driver],
            ["host's cores", str(os.cpu_count())],
            ["packages", ", ".join(f"{n} {versions[n]}" for n in named)],
            ["command", f"clblas bench --figures PAGE --rounds {rounds} --seed {seed}"],
        ]
    )


def _random_cases(device: Device, seed: int) -> list[Case]:
    cases = []
    for number, (name, count) in enumerate(_RANDOM.items()):
        routine, element = parse_routine(name)
        assert element
        # OpenBLAS has no float16.
        has_peer = not (element.is_narrow and device.is_cpu)
        if has_peer and (device.has_float64 or not element.is_double):
            cases += random_cases(device, routine, element, count, seed + number)
    return cases


def _against_best(row: Row) -> Row:
    best = min(row.seconds[name] for name in row.ratios)
    return dataclasses.replace(row, seconds={OURS: row.seconds[OURS], _BEST: best})


def _spreads(rows: Sequence[Row]) -> str:
    def spread(members: Sequence[Row]) -> list[str]:
        if not members:
            return ["0", "-", "-", "-"]
        overall = summary.overall(members)[_BEST]
        keys = "geometric_mean", "tenth_percentile", "worst"
        return [str(len(members)), *(f"{overall[key]:.2f}" for key in keys)]

    titles = "mean", "tenth", "worst"
    lines = [["routine", "cases", *titles, f"from {_LONG_SECONDS * 1e6:.0f} us", *titles]]
    for name in dict.fromkeys(map(summary.routine_of, rows)):
        own = [row for row in rows if summary.routine_of(row) == name]
        long = [row for row in own if row.seconds[_BEST] >= _LONG_SECONDS]
        lines.append([name, *spread(own), *spread(long)])
    losers = sorted(rows, key=lambda row: row.ratios[_BEST])
    losers = [row for row in losers if row.seconds[_BEST] >= _LONG_SECONDS / 10][:12]
    worst = summary.as_table(losers)
    return f"{table(lines)}\n\nThe worst that take the peer 20 us or more:\n{worst}"
