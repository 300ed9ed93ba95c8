"""A test run of what is in the task form: a one-off run, watched without leaving the form."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from rich.text import Text

from tickwork.common.errors import Invalid
from tickwork.core.alerts.endings import TEST_RUN
from tickwork.core.db.database import transactional
from tickwork.core.definitions import scripts
from tickwork.core.logs import log_tail
from tickwork.core.models import Blob, Run
from tickwork.core.reports import history
from tickwork.core.runs import control
from tickwork.core.submitting import requests
from tickwork.spec import params
from tickwork.spec.params import Plain
from tickwork.spec.task import TaskSpec, Work
from webui.http.page_request import PageRequest
from webui.pages.forms.notation import VARIABLES
from webui.pages.layout import page
from webui.pages.tasks.routine_controls import code_box

CHARACTERS_SHOWN = 20_000
STEPS_SHOWN = 50

VALUES = code_box(
    "test_values",
    "Parameters of the test run",
    "One name=value a line. The others have their defaults.",
    VARIABLES,
    "",
)


def read_values(request: PageRequest, spec: TaskSpec) -> dict[str, Plain]:
    try:
        given: Any = VALUES.notation.read(VALUES.as_sent(request.POST.get(VALUES.name, "")))
        return params.defaults(spec.params) | params.check(spec.params, given)
    except ValueError as error:
        raise Invalid({VALUES.name: str(error)}) from None
    except Invalid as refusal:
        raise Invalid({VALUES.name: f"Check these: {refusal.problems['params']}"}) from None


@transactional
def start(
    request: PageRequest, spec: TaskSpec, values: dict[str, Plain], upload: Blob | None
) -> Run:
    project, by, now = request.project, request.by, request.now
    work = {field: getattr(spec, field) for field in Work.model_fields}
    if upload:
        work["script"] = scripts.add_draft(project, work["script"], upload, by=by, now=now)
    return requests.submit(project, work | {"params": values}, by=by + TEST_RUN, now=now)[0]


@page
def panel(request: PageRequest, run_id: int) -> HttpResponse:
    return render(request, "tasks/test_run.html", context_of(request, run_id))


def context_of(request: PageRequest, run_id: int) -> dict[str, Any]:
    [report] = history.report([control.find(run_id)], request.now)
    steps = Run.objects.filter(parent=run_id).order_by("pk")[:STEPS_SHOWN]
    attempt = None if report.run.is_parent else report.last_attempt
    is_whole = report.run.is_finished and (report.run.is_parent or report.log_complete)
    return {
        "now": request.now,
        "test": report,
        "test_steps": steps,
        "test_log": _end_of_log(attempt.pk) if attempt else "",
        "test_goes_on": not is_whole,
    }


def _end_of_log(attempt_id: int) -> str:
    log = log_tail.measure(attempt_id)
    tail = log_tail.read_before(log, log.end)
    text = "".join(fragment.text for fragment in tail.fragments).replace("\r\n", "\n")
    is_cut = not tail.is_last or len(text) > CHARACTERS_SHOWN
    return "…\n" * is_cut + Text.from_ansi(text[-CHARACTERS_SHOWN:]).plain
