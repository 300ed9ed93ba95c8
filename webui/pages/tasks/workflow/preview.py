"""Answers the editor: makes its edit in the text, checks the steps, and describes them."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace

from django.http import HttpResponse, HttpResponseBadRequest, JsonResponse
from django.template.loader import render_to_string
from pydantic import ValidationError

from tickwork.core.models import Project
from tickwork.spec import step_edits, workflow_text
from tickwork.spec.task import TaskSpec
from tickwork.spec.workflow_text import Draft
from tickwork.spec.yaml_text import Document
from webui.http.page_request import PageRequest
from webui.pages.layout import form_page
from webui.pages.tasks.task_controls import FIELDS
from webui.pages.tasks.workflow import checks, edits, outline, step_form

# The YAML reader is pure Python, and this is asked for at every pause in typing.
MOST_CHECKED_LIVE = 100_000
MOST_STEPS_DRAWN = 500
MOST_ARROWS_DRAWN = 2000

[_STEPS] = [control for control in FIELDS if control.name == "steps"]
# An edit starts from the text that the one before it made.
_parse = functools.lru_cache(maxsize=4)(workflow_text.document_of)


@form_page
def answer(request: PageRequest) -> HttpResponse:
    texts = request.POST.dict()
    outcome = edits.Outcome(_STEPS.as_sent(texts.get("steps", "")))
    try:
        edit = edits.Edit.model_validate_json(texts["edit"]) if "edit" in texts else None
    except ValidationError:
        return HttpResponseBadRequest("This is no edit of a workflow.", content_type="text/plain")
    yaml = (outcome.text, texts.get("defaults", ""), texts.get("params", ""))
    if sum(map(len, yaml)) > MOST_CHECKED_LIVE:
        return _described(outcome, None, {})
    workflow = checks.surroundings(texts)
    if edit:
        outcome = edits.make(edit, outcome.text, _parse, workflow.params)
    draft = _checked(request.project, workflow, outcome.text, _parse)
    return _described(outcome, draft, step_form.inherited_texts(workflow))


def of_refusal(project: Project, texts: Mapping[str, str], refused_for: str) -> Draft:
    """The faults by line, for a form whose save has found this wrong with the steps."""
    text, workflow = texts.get("steps", ""), checks.surroundings(texts)
    draft = _checked(project, workflow, text, workflow_text.document_of)
    if draft.faults or not draft.steps:
        return draft
    return replace(draft, faults=[draft.locate(refused_for)])


def _checked(
    project: Project, workflow: TaskSpec, text: str, parse: Callable[[str], Document]
) -> Draft:
    return workflow_text.read(text, functools.partial(checks.problems, project, workflow), parse)


def _described(
    outcome: edits.Outcome, draft: Draft | None, inherited: dict[str, str]
) -> HttpResponse:
    stopped = _why_not_drawn(draft)
    summary = {"workflow": draft, "is_too_long": draft is None}
    return JsonResponse(
        asdict(outcome)
        | {
            "steps": outline.of(draft) if draft and not stopped else None,
            "stopped": stopped,
            "first_fault": draft.faults[0].line if draft and draft.faults else 1,
            "inherited": inherited,
            "summary": render_to_string("tasks/workflow_preview.html", summary),
        }
    )


def _why_not_drawn(draft: Draft | None) -> str:
    if draft is None:
        return f"The canvas takes up to {MOST_CHECKED_LIVE:,} characters. Edit this one as text."
    if draft.steps is None:
        return f"The text is kept, and is drawn again once line {draft.faults[0].line} is mended."
    arrows = sum(len(step_edits.earlier_names(step)) for step in draft.document.data or [])
    if len(draft.steps) > MOST_STEPS_DRAWN or arrows > MOST_ARROWS_DRAWN:
        most = f"{MOST_STEPS_DRAWN} steps and {MOST_ARROWS_DRAWN:,} arrows"
        return f"The canvas takes up to {most}. Edit this one as text."
    return ""
