"""What is shown beside a workflow's YAML: its graph, and its faults by line."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from tickwork.common.errors import Invalid
from tickwork.core.definitions import needs
from tickwork.core.models import Project
from tickwork.spec import steps, workflow_text
from tickwork.spec.steps import Step
from tickwork.spec.task import TaskSpec
from tickwork.spec.values import validate
from tickwork.spec.workflow_text import Fault
from webui.http.page_request import PageRequest
from webui.pages.forms.notation import PARAMS, STEP_DEFAULTS
from webui.pages.layout import form_page
from webui.pages.widgets import graph

FIELDS = ("name", "steps", "defaults", "params")
# The YAML reader is pure Python, and this is asked for at every pause in typing.
MOST_CHECKED_LIVE = 100_000


@dataclass(frozen=True)
class Preview:
    faults: list[Fault] = field(default_factory=list)
    graph: str = ""
    step_count: int = 0
    is_too_long: bool = False


@form_page
def preview(request: PageRequest) -> HttpResponse:
    workflow = of(request.project, request.POST.dict())
    return render(request, "tasks/workflow_preview.html", {"workflow": workflow})


def of(project: Project, texts: Mapping[str, str], refused_for: str = "") -> Preview:
    """`refused_for` is what a save has found wrong with the steps."""
    if not (text := texts.get("steps", "")).strip():
        return Preview()
    if sum(len(texts.get(name, "")) for name in FIELDS) > MOST_CHECKED_LIVE and not refused_for:
        return Preview(is_too_long=True)
    spec = _surroundings(texts)
    draft = workflow_text.read(text, steps.inheritance(spec, spec.defaults))
    problem = "" if draft.faults else refused_for or _unmet_need(project, spec, draft.steps)
    faults = [draft.locate(problem)] if problem else draft.faults
    has_cycle = steps.find_cycle({step.name: step.after for step in draft.steps})
    drawn = graph.draw(draft.steps) if draft.steps and not has_cycle else ""
    return Preview(faults, drawn, len(draft.steps))


def _surroundings(texts: Mapping[str, str]) -> TaskSpec:
    """The other fields that bear on the steps. Their own problems can wait for the save."""
    fields: dict[str, Any] = {"name": texts.get("name", "").strip()}
    for name, notation in (("defaults", STEP_DEFAULTS), ("params", PARAMS)):
        with suppress(ValueError, Invalid):
            if given := notation.read(texts.get(name, "")):
                fields[name] = getattr(validate(TaskSpec, {"name": "any", name: given}), name)
    return TaskSpec.model_construct(None, **fields)


def _unmet_need(project: Project, spec: TaskSpec, drafted: list[Step]) -> str:
    try:
        needs.require(project, spec.model_copy(update={"steps": drafted}), is_task=True)
    except Invalid as refusal:
        return refusal.problems.get("steps", "")
    return ""
