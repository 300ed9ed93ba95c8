"""The results as bars, for a terminal and as SVG: the median, with a whisker for the range."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from bench.peers.report import figure, spread
from bench.peers.targets import TICKWORK, Results
from bench.peers.workloads import Workload

# A bar this many times the middle one would flatten the rest, so it runs off the scale.
OFF_SCALE = 10
COLUMNS = 40
WIDTH, LEFT, LENGTH, ROW = 760, 150, 400, 20
INK, FAINT_INK, OURS, THEIRS = "#1f2328", "#59636e", "#2563eb", "#b6bec8"


@dataclass(frozen=True)
class Bar:
    """`low`, `middle` and `high` are shares of the panel's width."""

    system: str
    median: str
    spread: str
    low: float
    middle: float
    high: float
    is_cut: bool


def text(results: Results) -> str:
    panels = ([heading, *map(_line, bars)] for heading, bars in _panels(results))
    return "\n\n".join("\n".join(lines) for lines in panels)


def svg(results: Results) -> str:
    shapes, y = [], 0
    for heading, bars in _panels(results):
        y += ROW + 10
        shapes.append(f'<text x="12" y="{y}" font-weight="600">{escape(heading)}</text>')
        for bar in bars:
            y += ROW
            shapes.append(f'<g transform="translate({LEFT} {y})">{_drawing(bar)}</g>')
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + ROW}" role="img"'
        f' viewBox="0 0 {WIDTH} {y + ROW}" font-family="sans-serif" font-size="13" fill="{INK}">'
        "<title>Tickwork beside its peers: medians, with the range of the rounds</title>"
        '<rect width="100%" height="100%" fill="#fff"/>'
    )
    return "\n".join([opening, *shapes, "</svg>\n"])


def _panels(results: Results) -> Iterator[tuple[str, list[Bar]]]:
    contests = {workload: figures for workload, figures in results.items() if len(figures) > 1}
    for workload, figures in (contests or results).items():  # One bar alone says little.
        medians = {name: statistics.median(rounds) for name, rounds in figures.items()}
        limit = OFF_SCALE * statistics.median_high(medians.values())
        scale = max(max(figures[name]) for name in figures if medians[name] <= limit) or 1
        yield _heading(workload), [_bar(name, rounds, scale) for name, rounds in figures.items()]


def _heading(workload: Workload) -> str:
    better = "more" if workload.more_is_better else "less"
    return f"{workload.title} ({workload.unit}; {better} is better)"


def _bar(system: str, rounds: list[float], scale: float) -> Bar:
    median = statistics.median(rounds)
    low, middle, high = (min(value / scale, 1) for value in (min(rounds), median, max(rounds)))
    return Bar(system, figure(median), spread(rounds), low, middle, high, is_cut=median > scale)


def _line(bar: Bar) -> str:
    """Solid up to the lowest round, dark up to the median, and light up to the highest."""
    low, middle, high = (
        max(1, round(share * COLUMNS)) for share in (bar.low, bar.middle, bar.high)
    )
    drawn = "█" * low + "▓" * (middle - low) + "░" * (high - middle) + "»" * bar.is_cut
    return f"  {bar.system:<19}{drawn:<{COLUMNS + 2}}{bar.median} ({bar.spread})"


def _drawing(bar: Bar) -> str:
    low, middle, high = (round(share * LENGTH, 1) for share in (bar.low, bar.middle, bar.high))
    colour = OURS if bar.system.startswith(TICKWORK) else THEIRS
    whisker = f'<path d="M{low} -8v8M{low} -4H{high}M{high} -8v8" stroke="{INK}"/>'
    cut = f'<path d="M{LENGTH - 30} 4l6 -16m2 16l6 -16" stroke="#fff" stroke-width="3"/>'
    return (
        f'<text x="-8" text-anchor="end">{escape(bar.system)}</text>'
        f'<rect y="-11" width="{max(middle, 1)}" height="14" fill="{colour}"/>'
        f"{cut if bar.is_cut else whisker}"
        f'<text x="{high + 8}">{bar.median} <tspan fill="{FAINT_INK}">({bar.spread})</tspan></text>'
    )
