"""Small charts, drawn on the server. A page that shows one links `console/charts.css`.

    bars("Runs", ["Mon", "Tue"], [Series("Succeeded", [4, 6], "succeeded")])

Marks are placed in percent and labels are HTML, so a chart fills any width while its text keeps
its size. Each column has a tooltip, and a screen reader is given the values as a table.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby

from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from tickwork.core.reports.statistics.periods import DAY, HOUR
from tickwork.schedules import format_duration

MOST_TICKS = 6
GRID_STEPS = 4
BAR_SHARE = 0.76
WIDEST_BAR = 6.0  # Percent, so that a single bar does not fill the chart.
THINNEST_BAR = 1.2  # Percent of the height, so that one failure in a thousand still shows.
CLOCK_STEPS = (15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, DAY)


@dataclass(frozen=True)
class Series:
    name: str
    values: Sequence[float | None]  # One for each label; None is a gap.
    tone: str = "accent"  # A class that sets `--tone`, such as a run's state.


@dataclass(frozen=True)
class Unit:
    write: Callable[[float], str]
    step_from: Callable[[float], float]  # The least round step of an axis that is at least this.


def _round_step(least: float) -> float:
    magnitude = 10.0 ** math.floor(math.log10(least))
    return next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor >= least)


def _clock_step(least: float) -> float:
    if least <= 10:
        return _round_step(max(least, 0.001))
    days = DAY * _round_step(least / DAY)
    return next((step for step in CLOCK_STEPS if step >= least), days)


def _write_seconds(length: float) -> str:
    return format_duration(round(length, 3 if length < 1 else 1 if length < 60 else 0))


def _write_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 3):.3g}"


COUNT = Unit(_write_number, lambda least: _round_step(max(least, 1)))
NUMBER = Unit(_write_number, lambda least: _round_step(max(least, 0.01)))
SECONDS = Unit(_write_seconds, _clock_step)


def bars(
    title: str, labels: Sequence[str], series: Sequence[Series], unit: Unit = COUNT
) -> SafeString:
    """A bar for each label. Several series are stacked, the first at the bottom."""
    totals = [sum(value or 0 for value in column) for column in _columns(series)]
    chart = _Chart(title, labels, series, unit, max(totals, default=0))
    markup = '<rect class="bar {}" x="{}%" y="{}%" width="{}%" height="{}%"/>'
    return chart.render("bars", format_html_join("", markup, _stacks(chart)))


def lines(
    title: str, labels: Sequence[str], series: Sequence[Series], unit: Unit = COUNT
) -> SafeString:
    """A line for each series. The second is dashed, and the third dotted."""
    highest = max((value or 0 for each in series for value in each.values), default=0)
    chart = _Chart(title, labels, series, unit, highest)
    paths = format_html_join(
        "",
        '<path class="line line-{} {}" d="{}"/><path class="dots {}" d="{}"/>',
        (
            (index, each.tone, _line(chart, each), each.tone, _lone_dots(chart, each))
            for index, each in enumerate(series)
        ),
    )
    segmented = '<svg viewBox="0 0 100 100" preserveAspectRatio="none">{}</svg>'
    return chart.render("lines", format_html(segmented, paths))


class _Chart:
    def __init__(
        self,
        title: str,
        labels: Sequence[str],
        series: Sequence[Series],
        unit: Unit,
        highest: float,
    ) -> None:
        self.title, self.labels, self.series, self.unit = title, labels, series, unit
        self.slot = 100 / max(1, len(labels))
        self.step = unit.step_from((highest or 1) / GRID_STEPS)
        self.steps = max(1, math.ceil((highest or 1) / self.step))

    def centre(self, index: int) -> float:
        return (index + 0.5) * self.slot

    def height(self, value: float) -> float:
        return 100 * value / (self.step * self.steps)

    def render(self, kind: str, marks: SafeString) -> SafeString:
        written = [
            ["none" if value is None else self.unit.write(value) for value in column]
            for column in _columns(self.series)
        ]
        rows = list(zip(self.labels, written, strict=True))
        levels = range(self.steps, -1, -1)
        context = {
            "kind": kind,
            "title": self.title,
            "series": self.series,
            "levels": [self.unit.write(level * self.step) if level else "0" for level in levels],
            "grid": [_percent(100 * level / self.steps) for level in levels],
            "marks": marks,
            "tips": self._tips(rows),
            "ticks": [
                (_percent(self.centre(index)), self.labels[index])
                for index in tick_columns(len(self.labels))
            ],
            "rows": format_html_join(
                "",
                '<tr><th scope="row">{}</th>{}</tr>',
                (
                    (label, format_html_join("", "<td>{}</td>", zip(values)))
                    for label, values in rows
                ),
            ),
        }
        return render_to_string("parts/chart.html", context)

    def _tips(self, rows: list[tuple[str, list[str]]]) -> SafeString:
        def tip(label: str, values: list[str]) -> str:
            pairs = zip(self.series, values, strict=True)
            return "\n".join([label, *(f"{each.name}: {value}" for each, value in pairs)])

        return format_html_join(
            "",
            '<rect class="tip" x="{}%" width="{}%" height="100%"><title>{}</title></rect>',
            (
                (_percent(index * self.slot), _percent(self.slot), tip(*row))
                for index, row in enumerate(rows)
            ),
        )


def time_label(start: datetime, step: float, whole: float) -> str:
    """The name of one step of a chart that is `whole` seconds long."""
    if step >= DAY:  # Days are rolled up in UTC, and would be misnamed in a zone west of it.
        day = start.astimezone(UTC)
        return f"{day.day} {day:%b %Y}" if whole > 200 * DAY else f"{day.day} {day:%b}"
    local = timezone.localtime(start)
    return f"{local:%H:%M}" if whole < DAY + 2 * HOUR else f"{local:%a} {local.day}, {local:%H:%M}"


def tick_columns(count: int) -> range:
    """The columns that get a label: evenly spaced, and clear of the edges."""
    every = math.ceil(count / MOST_TICKS) or 1
    return range(every // 2, count - every // 3, every)


def _columns(series: Sequence[Series]) -> Iterator[tuple[float | None, ...]]:
    return zip(*(each.values for each in series), strict=True)


def _percent(share: float) -> str:
    return f"{share:.2f}"


def _stacks(chart: _Chart) -> Iterator[tuple[str, ...]]:
    width = min(chart.slot * BAR_SHARE, WIDEST_BAR)
    for index, column in enumerate(_columns(chart.series)):
        top = 100.0
        for each, value in zip(chart.series, column, strict=True):
            if value:
                height = max(chart.height(value), THINNEST_BAR)
                top -= height
                yield (
                    each.tone,
                    *map(_percent, (chart.centre(index) - width / 2, top, width, height)),
                )


def _segments(chart: _Chart, series: Series) -> Iterator[list[str]]:
    """The points of each part of a line between its gaps."""
    points = [
        "" if value is None else f"{chart.centre(index):.2f} {100 - chart.height(value):.2f}"
        for index, value in enumerate(series.values)
    ]
    return (list(segment) for is_drawn, segment in groupby(points, bool) if is_drawn)


def _line(chart: _Chart, series: Series) -> str:
    return "".join("M" + "L".join(points) for points in _segments(chart, series))


def _lone_dots(chart: _Chart, series: Series) -> str:
    return "".join(f"M{points[0]}h0" for points in _segments(chart, series) if len(points) == 1)
