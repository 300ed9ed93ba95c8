"""Runs as pages name and list them."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from tickwork.core import history, overview
from tickwork.core.history import RunReport
from tickwork.core.models import Run

SEPARATOR = " \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} "


def titles(run_ids: Iterable[int]) -> dict[int, str]:
    return {pk: SEPARATOR.join(path) for pk, path in overview.paths(run_ids).items()}


def rows_of(runs: Sequence[Run], now: datetime) -> list[tuple[RunReport, str]]:
    """What `runs/table.html` shows: each run's report, and its title."""
    title = titles([run.pk for run in runs])
    return [(report, title[report.run.pk]) for report in history.report(runs, now)]
