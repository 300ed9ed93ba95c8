"""Runs as pages name and list them."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from tickwork.core.db.scanning import Scan
from tickwork.core.models import Run
from tickwork.core.reports import history, overview
from tickwork.core.reports.history import RunReport

SEPARATOR = " \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} "


def titles(run_ids: Iterable[int]) -> dict[int, str]:
    return {pk: SEPARATOR.join(path) for pk, path in overview.paths(run_ids).items()}


def rows_of(runs: Sequence[Run], now: datetime) -> list[tuple[RunReport, str]]:
    """What `runs/table.html` shows: each run's report, and its title."""
    reports = history.report(runs, now)
    title = titles([run.pk for run in runs])  # One that has expired meanwhile has none.
    return [(report, title[report.run.pk]) for report in reports if report.run.pk in title]


def page_of_rows(
    runs: Scan[Run], cursor: int | None, size: int, now: datetime
) -> tuple[list[tuple[RunReport, str]], int | None]:
    """A page's rows, and the cursor of the next."""
    found = runs.page(before=cursor, limit=size)
    return rows_of(found.items, now), found.next
