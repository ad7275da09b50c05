"""A self-contained HTML report of a run, with plots of convergence and of each parameter."""

from __future__ import annotations

import base64
import html
import io
import itertools
from collections import Counter
from pathlib import Path

from matplotlib.figure import Figure

from clblas.tuning.results import Measurement, Outcome, Results

_COLUMNS = 5


def write_report(results: Results, path: Path) -> None:
    title = html.escape(f"Tuning {results.device_name}")
    sections = [_section(outcome) for outcome in results.outcomes]
    if results.unreached:
        sections.append(f"<h2>Not reached</h2><p>{html.escape(', '.join(results.unreached))}</p>")
    head = f'<!doctype html><meta charset="utf-8"><title>{title}</title><h1>{title}</h1>'
    path.write_text("\n".join([head, *sections]), encoding="utf-8")


def _section(outcome: Outcome) -> str:
    parts = [f"<h2>{html.escape(outcome.problem)}</h2>"]
    summary = outcome.note
    if outcome.before and outcome.after:
        before, after = 1e3 * outcome.before, 1e3 * outcome.after
        summary = f"{before:.4g} ms before, {after:.4g} ms after, with {outcome.family}."
    if outcome.spread:
        summary += " Speed-ups in single rounds: {:.2f} to {:.2f}.".format(*outcome.spread)
    parts.append(f"<p>{html.escape(summary)}</p>")
    timed = [measurement for measurement in outcome.measurements if measurement.seconds]
    counts = Counter(measurement.family for measurement in timed)
    for family in (name for name, count in counts.items() if count > 1):
        image = base64.b64encode(_plot(family, [m for m in timed if m.family == family])).decode()
        parts.append(f'<img alt="{html.escape(family)}" src="data:image/png;base64,{image}">')
    failures = [m for m in outcome.measurements if m.failure]
    if failures:
        items = "".join(
            f"<li>{html.escape(f'{m.family} {m.parameters}: {m.failure}')}</li>" for m in failures
        )
        parts.append(
            f"<details><summary>{len(failures)} failed</summary><ul>{items}</ul></details>"
        )
    return "\n".join(parts)


def _plot(family: str, timed: list[Measurement]) -> bytes:
    """The best time so far against the evaluations, and the times at each parameter's values."""
    times = [1e3 * (measurement.seconds or 0) for measurement in timed]
    varied = [name for name in timed[0].parameters if len({m.parameters[name] for m in timed}) > 1]
    rows = len(varied) // _COLUMNS + 1
    figure = Figure(figsize=(2.6 * _COLUMNS, 2.4 * rows), dpi=80)
    figure.subplots_adjust(0.06, 0.22 / rows, 0.99, 1 - 0.12 / rows, 0.3, 0.4)
    axes = figure.add_subplot(rows, _COLUMNS, 1, title=family, xlabel="evaluation", ylabel="ms")
    axes.plot(times, ".", color="silver")
    axes.step(range(len(times)), list(itertools.accumulate(times, min)), where="post")
    limits = 0.95 * min(times), min(1.05 * max(times), 3 * min(times))
    axes.set_ylim(limits)
    for place, name in enumerate(varied, start=2):
        values = sorted({measurement.parameters[name] for measurement in timed})
        axes = figure.add_subplot(rows, _COLUMNS, place, xlabel=name, ylim=limits)
        axes.plot([values.index(m.parameters[name]) for m in timed], times, ".", alpha=0.5)
        axes.set_xticks(range(len(values)), list(map(str, values)), fontsize="x-small")
    image = io.BytesIO()
    figure.savefig(image, format="png")
    return image.getvalue()
