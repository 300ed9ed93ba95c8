"""Runs as CSV."""

import json
from collections.abc import Iterator
from datetime import datetime, tzinfo
from functools import partial

from tickwork.core.db.scanning import Scan
from tickwork.core.models import Run
from tickwork.core.reports.history import RunReport
from tickwork.core.sql import replica
from webui.http.csv_text import BATCH, as_text, csv_lines
from webui.pages.widgets.run_rows import page_of_rows

COLUMNS = (
    *("id", "task", "title", "parent", "state", "cause", "reason", "count", "requested_by"),
    *("due_at", "started_at", "finished_at", "seconds", "attempts", "node", "exit_code"),
    *("params", "outputs"),
)

_BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel does not read the file as UTF-8.
# From here on a spreadsheet shows and saves 1E+11, and from 16 digits it changes the value.
_SHOWN_ROUNDED = 10**11


def parts(runs: Scan[Run], zone: tzinfo, now: datetime, *, by: str) -> Iterator[str]:
    yield _BYTE_ORDER_MARK + csv_lines([COLUMNS])
    cursor = None
    while True:
        rows, cursor = replica.read(partial(page_of_rows, runs, cursor, BATCH, now), by=by)
        yield csv_lines([_cell(value, zone) for value in _values(*row)] for row in rows)
        if not cursor:
            return


def _values(report: RunReport, title: str) -> list[object]:
    run, last = report.run, report.last_attempt
    took = run.finished_at - run.started_at if run.finished_at and run.started_at else None
    return [
        _id(run.pk),
        run.task.name if run.task else None,
        title,
        _id(run.parent_id),
        run.state,
        run.cause,
        report.reason,
        run.count,
        run.requested_by,
        run.due_at,
        run.started_at,
        run.finished_at,
        None if took is None else round(took.total_seconds(), 3),
        len(report.attempts),
        last.node.name if last and last.node else None,
        last.exit_code if last else None,
        *(
            json.dumps(each, ensure_ascii=False) if each else None
            for each in (run.params, run.outputs)
        ),
    ]


def _id(run_id: int | None) -> int | str | None:
    return str(run_id) if run_id and run_id >= _SHOWN_ROUNDED else run_id


def _cell(value: object, zone: tzinfo) -> object:
    if isinstance(value, datetime):
        return value.astimezone(zone).isoformat(timespec="seconds")
    return as_text(value) if isinstance(value, str) else value
