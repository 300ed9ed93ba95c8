"""Queueing work that no task defines: one run from a form, or any that are pasted as JSON."""

import re
from collections.abc import Mapping
from typing import Any

from django.contrib import messages
from django.http import HttpResponse

from tickwork.common.errors import Forbidden, Invalid, NotFound
from tickwork.common.words import count_of
from tickwork.core.definitions import bundles, scripts
from tickwork.core.models import Run
from tickwork.core.submitting import requests
from tickwork.spec.rolling import Rolling
from tickwork.spec.run_options import RunOptions
from webui import policy
from webui.http.json_text import read_json
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import Control, boxes
from webui.pages.forms.notation import VARIABLES, Notation
from webui.pages.forms.typed import LOCAL_TIME, read_fields
from webui.pages.layout import form_page, go_to, show
from webui.pages.tasks import broadcast_controls
from webui.pages.tasks.task_controls import FIELDS

_OF_TASKS = {control.name: control for control in FIELDS}

KIND = Control(
    "kind",
    "What to run",
    choices=[("command", "Command"), ("script", "Stored script"), ("json", "JSON")],
)
ROUTINES = {
    "command": [_OF_TASKS["command"]],
    "script": [_OF_TASKS[name] for name in ("script", "args", "interpreter")],
}
REQUEST = [
    _OF_TASKS["bundle"],
    Control(
        "params",
        "Parameters",
        "One NAME=value a line. Each is given as TICKWORK_PARAM_<NAME>.",
        kind="lines",
        notation=VARIABLES,
        code=True,
        wide=True,
    ),
    Control(
        "not_before",
        "Not before",
        "Such as 2030-01-31 09:30, in your time zone.",
        notation=LOCAL_TIME,
        example="At once",
    ),
    Control(
        "after",
        "After these runs",
        "Their numbers, with commas between them. All must succeed.",
        notation=Notation(read=lambda text: re.findall(r"[^\s,#]+", text)),
    ),
    *(_OF_TASKS[name] for name in ("priority", "group")),
]
OPTIONS = [
    control
    for control in FIELDS
    if control.name in {*RunOptions.model_fields, *Rolling.model_fields, "description"}
    and control not in REQUEST
]
PASTED = Control(
    "json",
    "Runs as JSON",
    f'As in the API: one run, or up to {requests.MAX_BATCH:,} in {{"runs": […]}}. A run names '
    "a task, or gives a command, script, http, sql, celery or steps. All are queued, or none.",
    kind="lines",
    example='{"runs": [\n  {"task": "export", "params": {"customer": 17}}, {"task": "report"}]}',
    code=True,
    wide=True,
)
CONTROLS = [KIND, *ROUTINES["command"], *ROUTINES["script"], *REQUEST, *OPTIONS, PASTED]

_DEFAULTS = {
    control.name: control.notation.write(default)
    for control in CONTROLS
    if (default := getattr(RunOptions(), control.name, None)) is not None
}


@form_page
def ask(request: PageRequest) -> HttpResponse:
    texts = {"kind": "command", **_DEFAULTS, **request.POST.dict()}
    if not policy.allows(request.rank, "one_off_runs"):
        texts["kind"] = "json"  # The only kind that can name tasks.
    problems: dict[str, str] = {}
    if request.method == "POST":
        try:
            return _show_queued(request, _submit(request, texts))
        except Invalid as refusal:
            problems = refusal.problems
        except Forbidden as refusal:
            problems = {"body": str(refusal)}
    if problems and texts["kind"] == "json":
        problems = {"json": str(Invalid(problems)).removeprefix("body: ").removeprefix("runs: ")}
    listed = scripts.listed(request.project).order_by("script__name")
    choices = [("", "Choose a script"), *listed.values_list("script__name", "script__name")]
    latest = bundles.listed(request.project).order_by("bundle__name")
    of_bundles = [("", "None"), *latest.values_list("bundle__name", "bundle__name")]
    shown = boxes(CONTROLS, texts, problems, script=choices, bundle=of_bundles)
    options = [shown[control.name] for control in OPTIONS]
    context = {
        "boxes": shown,
        "request_boxes": [shown[control.name] for control in REQUEST],
        "options": options,
        "are_options_open": any(
            box.problem or box.text != _DEFAULTS.get(box.control.name, "") for box in options
        ),
        "problems": problems,
    }
    return show(request, "runs/new.html", context)


def _submit(request: PageRequest, texts: Mapping[str, str]) -> list[Run]:
    project, by, now = request.project, request.by, request.now
    data = _pasted(texts.get("json", "")) if texts["kind"] == "json" else _typed(texts)
    policy.require_runs(request.rank, lambda: data)
    if "runs" in data:
        return requests.submit_batch(project, data, by=by, now=now)[0]
    try:
        return [requests.submit(project, data, by=by, now=now)[0]]
    except NotFound as missing:
        raise Invalid({"task": str(missing)}) from None


def _typed(texts: Mapping[str, str]) -> dict[str, Any]:
    kind = "script" if texts["kind"] == "script" else "command"
    data = read_fields([*ROUTINES[kind], *REQUEST, *OPTIONS], texts)
    if kind not in data:
        raise Invalid({kind: f"Give a {kind}."})
    if problems := broadcast_controls.assemble(data):
        raise Invalid(problems)
    return data


def _pasted(text: str) -> dict[str, Any]:
    data = read_json(text.removeprefix("\ufeff"))
    if isinstance(data, list):
        return {"runs": data}
    if not isinstance(data, dict):
        raise Invalid({"body": "Give a JSON object, or a list of them."})
    return data


def _show_queued(request: PageRequest, runs: list[Run]) -> HttpResponse:
    if len(runs) == 1:
        return go_to(request, "run", runs[0].pk)
    span = f"#{runs[0].pk} to #{runs[-1].pk}"
    messages.success(request, f"Queued {count_of(len(runs), 'run')}, {span}.")
    return go_to(request, "runs")
