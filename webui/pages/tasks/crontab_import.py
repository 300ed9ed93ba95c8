"""Importing a crontab that is pasted or uploaded. Only what was previewed is imported."""

from collections.abc import Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from django.http import HttpResponse
from django.utils import timezone

from tickwork.common import digests
from tickwork.common.errors import Invalid, TooLarge
from tickwork.core.importing.crontabs.importing import import_crontabs
from tickwork.core.importing.crontabs.order import (
    MAX_BYTES,
    TOO_LARGE,
    CrontabFile,
    CrontabImport,
    read_order,
)
from tickwork.core.projects.visibility import Visibility
from tickwork.schedules import zone_names
from tickwork.schedules.crontab import decode
from tickwork.schedules.crontab.text import lines_of
from tickwork.spec.values import validate
from webui import policy
from webui.http import ping_urls
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import Choices, Control, boxes
from webui.pages.layout import form_page, show

TEXT = Control(
    "text",
    "Crontab",
    "Paste what “crontab -l” prints.",
    kind="lines",
    example="# Nightly backup\n30 2 * * * /usr/local/bin/backup --full\n\n",
    code=True,
    wide=True,
)
FORMATS = [("user", "A user's crontab"), ("system", "System: /etc/crontab or cron.d")]
ZONE = Control("timezone", "Time zone", "The zone of cron's machine, as timedatectl shows it.")
CONTROLS = (
    TEXT,
    Control("file", "Or upload it", "A file replaces the text above.", kind="file", wide=True),
    Control(
        "mode",
        "Its jobs become",
        kind="select",
        choices=[
            ("run", "Paused tasks, for Tickwork to run"),
            ("watch", "Watched jobs, which cron goes on running"),
        ],
        wide=True,
    ),
    Control("format", "Format", "In a system one, each job names its user.", kind="select"),
    Control("user", "User", "Whose crontab it is. Not for a system one.", example="alice"),
    Control("place", "Runs on", "To do as cron did, the node on its machine.", kind="select"),
    ZONE,
    Control("path", "Path", "Optional. Tells system crontabs apart.", example="/etc/cron.d/shop"),
)
LINKED = ("user", "place", "timezone")  # A link may fill these in.
CONTROL_OF_FIELD = {"files": "text", "node": "place", "group": "place"}


@form_page
def ask(request: PageRequest) -> HttpResponse:
    linked = {name: text for name in LINKED if (text := request.GET.get(name))}
    texts = {"timezone": timezone.get_current_timezone_name(), **linked, **request.POST.dict()}
    context: dict[str, Any] = {}
    problems = {}
    if request.method == "POST":
        try:
            _take_upload(request, texts)
            context = preview_or_import(request, _read(texts))
        except Invalid as refusal:
            problems = {CONTROL_OF_FIELD.get(f, f): text for f, text in refusal.problems.items()}
        except TooLarge as refusal:
            problems = {"text": str(refusal)}
    zones = [(name, name) for name in zone_names()]
    where = places(Visibility.of(request.project))
    context |= {
        "boxes": boxes(CONTROLS, texts, problems, format=FORMATS, place=where, timezone=zones),
        "problems": problems,
        "max_script_bytes": MAX_BYTES,
        "script_too_large": TOO_LARGE,
    }
    return show(request, "crontabs/import.html", context)


def preview_or_import(request: PageRequest, submission: CrontabImport) -> dict[str, Any]:
    digest = digests.digest(submission.model_dump_json())
    is_confirmed = request.POST.get("confirmed") == digest
    submission = submission.model_copy(update={"dry_run": not is_confirmed})
    with_channels = policy.may_change_channels(request.rank)
    report = import_crontabs(
        request.project,
        submission,
        by=request.by,
        now=request.now,
        with_channels=with_channels,
        url_of=partial(ping_urls.of, request, request.project.name),
    )
    return {
        "report": report,
        "rows": [(job, report.warnings_on(job)) for job in report.jobs],
        "changes": len(report.jobs)
        if submission.watch
        else report.count("new") + report.count("updated"),
        "digest": digest,
        "is_watching": submission.watch,
        "has_several_files": len(submission.files) > 1,
        "tags": list(dict.fromkeys(task["tags"][0] for task in report.tasks)),
        "is_imported": is_confirmed,
    }


def _take_upload(request: PageRequest, texts: dict[str, str]) -> None:
    """Move a file's text into the form, as a browser will not send the file a second time."""
    if (file := request.FILES.get("file")) is None:
        return
    if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise Invalid({"file": TOO_LARGE})
    if PurePosixPath(texts.get("path", "")).name != file.name:
        texts["path"] = file.name or ""
    text = decode(content)
    # A browser would change either of these, and with it the job.
    if "\0" in text or any("\r" in line for line in lines_of(text)):
        raise Invalid({"file": "This file has a NUL or a stray carriage return. Is it a crontab?"})
    texts["text"] = "\n".join(line.rstrip("\r") for line in text.split("\n"))


def _read(texts: Mapping[str, str]) -> CrontabImport:
    if not (text := TEXT.as_sent(texts.get("text", ""))).strip():
        raise Invalid({"text": "Paste a crontab, or choose a file."})
    is_system = texts.get("format") == "system"
    user = None if is_system else texts.get("user", "").strip() or None
    file = {"text": text, "path": texts.get("path", ""), "system": is_system, "user": user}
    kind, _, name = texts.get("place", "").partition(":")
    return read_order(
        {
            "files": [validate(CrontabFile, file)],
            "group" if kind == "group" else "node": name or None,
            "timezone": texts["timezone"].strip(),
            "watch": texts.get("mode") == "watch",
        }
    )


def places(visibility: Visibility) -> Choices:
    nodes = visibility.nodes().order_by("name").values_list("name", flat=True)
    groups = visibility.groups().order_by("name").values_list("name", flat=True)
    found = [(f"node:{name}", f"Node {name}") for name in nodes]
    # Among several machines, the first by name would be a guess.
    undecided = [] if len(found) == 1 else [("", "Choose…")]
    return [*undecided, *found, *((f"group:{name}", f"Any node of {name}") for name in groups)]
