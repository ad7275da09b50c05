"""`clblas bench`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from clblas.cli.benchmark import summary
from clblas.cli.benchmark.arrays import arrays_table
from clblas.cli.benchmark.figures import write_figures
from clblas.cli.benchmark.growth import growth_table
from clblas.cli.benchmark.latency import latency_rows
from clblas.cli.benchmark.matrix_file import products_of
from clblas.cli.benchmark.program_times import programs_table
from clblas.cli.benchmark.random_shapes import random_cases
from clblas.cli.benchmark.suite import host_suite_for, suite_for
from clblas.cli.benchmark.timing import PEER_NAMES, find_peers, time_case
from clblas.cli.terminal import OutputFile, SizeType, device_option, precision_option
from clblas.core.elements import BY_PREFIX, Element
from clblas.runtime.selection import find_device, new_queue
from clblas.workloads.case import Case, check_variant
from clblas.workloads.recipes import RECIPES, check_size, elements_of, parse_routine

_PLOT_FORMATS = (".png", ".svg", ".pdf")


@click.command()
@device_option
@click.option(
    "--routine",
    "routines",
    multiple=True,
    metavar="R",
    help="Such as sgemm or trsv; sgemm by default. May be repeated.",
)
@precision_option
@click.option(
    "--size",
    "sizes",
    multiple=True,
    type=SizeType(),
    help="One length stands for all. May be repeated.",
)
@click.option(
    "--flags",
    multiple=True,
    metavar="WORDS",
    help='Such as nt, "lower right t" or "nn tf32"; by default the usual ones. May be repeated.',
)
@click.option(
    "--matrix",
    "matrices",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Time the sparse products of this Matrix Market file. May be repeated.",
)
@click.option("--suite", is_flag=True, help="Time a fixed set of cases from all three levels.")
@click.option(
    "--latency", is_flag=True, help="Time a first call with empty caches, and tiny calls."
)
@click.option("--arrays", is_flag=True, help="Time new shapes and transfers, beside CuPy or numpy.")
@click.option("--programs", is_flag=True, help="Time ordinary programs, beside CuPy or numpy.")
@click.option("--growth", is_flag=True, help="Show how some costs grow at ten times the size.")
@click.option(
    "--figures",
    "page",
    type=OutputFile(is_plot=True),
    metavar="PAGE",
    help="Measure a little of everything, and write this Markdown page with a PNG beside it.",
)
@click.option("--host", is_flag=True, help="Pass numpy arrays, so that transfers are timed too.")
@click.option(
    "--random",
    "shapes",
    type=click.IntRange(1, 100_000),
    metavar="N",
    help="Time N random shapes of each --routine, in each --precision.",
)
@click.option(
    "--seed", default=0, show_default=True, type=click.IntRange(0), help="For the random shapes."
)
@click.option(
    "--peer",
    "wanted",
    multiple=True,
    type=click.Choice([*PEER_NAMES, "none"]),
    help="By default, all that suit the device. May be repeated.",
)
@click.option(
    "--rounds", default=7, show_default=True, type=click.IntRange(1), help="Turns for each library."
)
@click.option("--json", "json_path", type=OutputFile(), help="Write the results to this file too.")
@click.option(
    "--plot", type=OutputFile(is_plot=True), help="Draw the ratios in this PNG, SVG or PDF file."
)
def bench(
    device: str | None,
    routines: Sequence[str],
    precisions: Sequence[str],
    sizes: Sequence[tuple[int, ...]],
    flags: Sequence[str],
    matrices: Sequence[Path],
    suite: bool,
    latency: bool,
    arrays: bool,
    programs: bool,
    growth: bool,
    page: Path | None,
    host: bool,
    shapes: int | None,
    seed: int,
    wanted: Sequence[str],
    rounds: int,
    json_path: Path | None,
    plot: Path | None,
) -> None:
    """Time routines beside other libraries. Above 1, clblas is the faster."""
    has_own_cases = bool(
        sizes or flags or (not shapes and (routines or (precisions and not matrices)))
    )
    tables = arrays + programs + growth + bool(page)
    if suite + latency + tables + bool(shapes) + bool(matrices) + has_own_cases > 1:
        raise click.UsageError(
            "choose one of --suite, --latency, --arrays, --programs, --growth, --figures, "
            "--random, --matrix, and cases of your own"
        )
    if host and latency:
        raise click.UsageError("--latency has a row for host arrays already; leave out --host")
    if tables and (host or json_path or plot):
        raise click.UsageError(
            "--arrays, --programs, --growth and --figures take no --host, --json or --plot"
        )
    if plot and plot.suffix.lower() not in _PLOT_FORMATS:
        raise click.UsageError(f"the name of a plot must end in one of {', '.join(_PLOT_FORMATS)}")
    if page and page.suffix.lower() != ".md":
        raise click.UsageError("the name of a page of figures must end in .md")
    chosen = find_device(device)
    if page:
        for title in write_figures(new_queue(chosen), page, rounds, seed):
            click.echo(f"wrote to {page}: {title}")
        return
    if tables:
        queue, timed = new_queue(chosen), arrays_table if arrays else programs_table
        click.echo(growth_table(queue) if growth else timed(queue, rounds))
        return
    if shapes:
        named = _named(routines, precisions)
        cases = [case for each in named for case in random_cases(chosen, *each, shapes, seed)]
    elif matrices:
        cases = []
    elif host and not has_own_cases:
        cases = host_suite_for(chosen)
    else:
        cases = suite_for(chosen) if suite else _cases(routines, precisions, sizes, flags)
    queue = new_queue(chosen)
    peers = find_peers(queue, wanted, on_host=host)
    click.echo(f"{chosen.name}, {chosen.driver}\n")
    if latency:
        rows = latency_rows(queue, rounds, with_clblast=any(p.name == "CLBlast" for p in peers))
    elif matrices:
        rows = [
            time_case(case, queue, peers, rounds, on_host=host, work=work)
            for path in matrices
            for case, work in products_of(path, precisions)
        ]
    else:
        with click.progressbar(cases, file=sys.stderr, hidden=not sys.stderr.isatty()) as progress:
            rows = [time_case(case, queue, peers, rounds, on_host=host) for case in progress]
    click.echo(summary.as_text(rows, with_peak=suite, by_routine=bool(shapes)))
    if json_path:
        json_path.write_text(json.dumps(summary.as_json(chosen, rows, with_peak=suite), indent=1))
    if plot:
        (summary.plot_by_time if shapes else summary.plot)(chosen, rows, plot)


def _named(routines: Sequence[str], precisions: Sequence[str]) -> Iterator[tuple[str, Element]]:
    for routine, own in map(parse_routine, routines or ["gemm"]):
        for element in [own] if own else [BY_PREFIX[prefix] for prefix in precisions or "s"]:
            if element not in elements_of(routine):
                raise click.UsageError(f"{routine} does not take {element}")
            yield routine, element


def _cases(
    routines: Sequence[str],
    precisions: Sequence[str],
    sizes: Sequence[tuple[int, ...]],
    flags: Sequence[str],
) -> list[Case]:
    return [
        Case(routine, element, check_size(routine, size), check_variant(variant))
        for routine, element in _named(routines, precisions)
        for size in sizes or [RECIPES[routine].large]
        for variant in flags or RECIPES[routine].variants
    ]
