"""What a message says: as a document for programs, and as text for people."""

import re
import textwrap
from typing import Any

from settings.environment import console_url
from tickwork.common import names
from tickwork.core.alerts.sender.texts import Text
from tickwork.core.logs import escapes, logs
from tickwork.core.models import Attempt, Delivery, LogChunk, Project, Run, RunState
from tickwork.core.reports import changes
from tickwork.core.runs.workflows import family

LOG_LINES = 20
LOG_CHARACTERS = 2000
RUNS_IN_TEXT = 20
CHANGES_CHARACTERS = 200
# Of a longer output, a mail has so many characters from its start, and as many from its end.
HALF_A_MAIL = 250_000
_UNPRINTABLE = re.compile(rf"{escapes.SEQUENCE}|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def document(delivery: Delivery) -> dict[str, Any]:
    project, said = delivery.channel.project, delivery.message
    listed = [
        {field: case[field] for field in ("task", "run", "state", "cause", "reason")}
        | {"url": _link(project, case["task"], case["run"])}
        for case in said["cases"]
    ]
    first = listed[0] if listed else {}
    attempt = telling_attempt(delivery)
    return {
        "id": str(delivery.message_id),
        "event": delivery.event,
        "project": project.name,
        **{field: first.get(field) for field in ("task", "run", "state", "cause", "reason")},
        "summary": " ".join(_printable(said["summary"]).split()),
        "changes": _changes(first) if len(listed) == 1 else None,
        "log": _end_of_log(attempt) if attempt else "",
        "url": first["url"] if len(listed) == 1 else _link(project, None, None),
        "alert": delivery.alert_id,
        "count": said["count"],
        "reminder": delivery.is_reminder,
        "at": delivery.created_at.isoformat().replace("+00:00", "Z"),
        "runs": listed,
        "runs_left_out": said["more"],
    }


def title(said: dict[str, Any]) -> str:
    return f"[{said['project']}] {'Reminder: ' * said['reminder']}{said['summary']}"


def text(said: dict[str, Any]) -> Text:
    facts = {
        "Task": said["task"],
        "Run": said["run"],
        "Cause": said["cause"] if said["state"] != RunState.SUCCEEDED else None,
    }
    # First, as a short limit drops the last lines, and the title and the link have those too.
    lines: list[str] = [said["changes"]] if said["changes"] else []
    if len(runs := said["runs"]) > 1:
        lines += map(_line, runs[:RUNS_IN_TEXT])
        if more := len(runs[RUNS_IN_TEXT:]) + said["runs_left_out"]:
            lines.append(f"and {more:,} more")
    else:
        lines += [f"{label}: {fact}" for label, fact in facts.items() if fact]
    if said["count"] > 1:
        lines.append(f"Bad runs in a row: {said['count']:,}")
    return Text(said["summary"], _printable("\n".join(lines)), said["url"], said["log"])


def _changes(case: dict[str, Any]) -> str | None:
    """One line on what changed since the last success."""
    if case["state"] not in changes.FAILURES:
        return None
    run = Run.objects.filter(pk=case["run"]).first()
    if not (found := run and changes.since_last_success(run)):
        return None
    line = found.summary if len(found.summary) <= CHANGES_CHARACTERS else found.brief_summary
    return textwrap.shorten(_printable(line), CHANGES_CHARACTERS, placeholder=" ...")


def _line(case: dict[str, Any]) -> str:
    run = f", run {case['run']}" if case["run"] else ""
    return f"{case['task'] or 'One-off'}{run}: {case['reason']}"


def _link(project: Project, task: str | None, run_id: int | None) -> str:
    home = console_url() + ("" if project.name == names.DEFAULT else f"/projects/{project.name}")
    if run_id:
        return f"{home}/runs/{run_id}"
    return f"{home}/tasks/{'~new' if task == 'new' else task}" if task else f"{home}/alerts"


def telling_attempt(delivery: Delivery) -> Attempt | None:
    """The one whose log explains a message about one run. For a workflow, a failed step's."""
    listed = delivery.message["cases"]
    if len(listed) != 1 or not listed[0]["run"]:
        return None
    if listed[0]["state"] == RunState.SUCCEEDED and not delivery.has_output:
        return None
    run_id = listed[0]["run"]
    run_id = family.culprits([run_id])[run_id]
    attempts = Attempt.objects.with_log_complete().filter(run=run_id).with_output()
    return attempts.order_by("-number").first()


def _end_of_log(attempt: Attempt) -> str:
    """Its node has masked the secrets."""
    tail = ""
    chunks = LogChunk.objects.filter(attempt=attempt).order_by("-seq")
    for piece in chunks.values_list("text", flat=True)[: 2 * LOG_LINES]:
        tail = piece[-2 * LOG_CHARACTERS :] + tail
        if len(tail) >= 2 * LOG_CHARACTERS:
            break
    lines = _plain_lines(tail).split("\n")
    return "\n".join(lines[-LOG_LINES:])[-LOG_CHARACTERS:]


def whole_log(attempt: Attempt) -> str:
    """It says what it lacks."""
    start, end, size = "", "", 0
    for page in logs.pages(attempt.pk):
        room = HALF_A_MAIL - len(start)
        start, end, size = start + page[:room], (end + page[room:])[-HALF_A_MAIL:], size + len(page)
    if left_out := size - len(start) - len(end):
        start += f"\n[tickwork] {left_out:,} characters are left out here; the link has them\n"
    if not attempt.log_complete:  # type: ignore[attr-defined]
        end += "\n[tickwork] the node has not sent the end of this log"
    return _plain_lines(start + end)


def _plain_lines(log: str) -> str:
    return _printable(log.replace("\r\n", "\n").replace("\r", "\n")).rstrip()


def _printable(words: str) -> str:
    return _UNPRINTABLE.sub("", words).encode(errors="replace").decode()
