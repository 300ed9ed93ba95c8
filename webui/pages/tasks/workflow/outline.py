"""What the canvas draws of each step, and the panel shows."""

import re
from itertools import pairwise
from typing import Any

from django.utils.text import Truncator, capfirst

from tickwork.spec import conditions, step_edits
from tickwork.spec.step_edits import Fields
from tickwork.spec.steps import Step
from tickwork.spec.workflow_text import Draft, Fault, cycle_in
from tickwork.spec.yaml_text import Path
from webui.pages.forms.controls import in_form_words
from webui.pages.tasks.task_form import NEEDED
from webui.pages.tasks.workflow import step_form
from webui.pages.tasks.workflow.step_controls import CONTROLS, PLACES
from webui.pages.widgets.graph import CONDITIONS

LONGEST_NOTE = 120

_NEEDED = NEEDED | {"task": "Give the name of a task."}
# The control whose text says most briefly what a step does.
_GIST = {
    "http": "http_url",
    "sql": "sql_statements",
    "celery": "celery_task",
    "approval": "approval_message",
}


def of(draft: Draft) -> list[dict[str, Any]]:
    outline = [
        _described(step, draft.document.data[index], draft.document.line_of(index))
        for index, step in enumerate(draft.steps or [])
    ]
    for fault in draft.faults:
        arrows = list(pairwise(cycle_in(fault.problem)))
        for path in fault.paths:
            step = outline[int(path[0])]
            step["cycle_after"] += [start for start, end in arrows if end == step["name"]]
            step["problems"].append(_problem(fault, path, step["texts"]))
    return outline


def _described(step: Step, written: Fields, line: int) -> dict[str, Any]:
    texts, kind = step_form.texts_of(written), step_form.kind_of(written)
    notes = [
        CONDITIONS[step.when],
        f"if {conditions.describe(step.if_)}" if step.if_ else "",
        f"each of {texts['for_each']}" if step.for_each is not None else "",
        "on every node" if step.broadcast else "",
        texts.get(_GIST.get(kind, kind), "").strip() or kind,
    ]
    note = " ".join(" · ".join(filter(None, notes))[: 2 * LONGEST_NOTE].split())
    after = [name for name in step_edits.earlier_names(written) if isinstance(name, str)]
    return {
        "name": step.name,
        "line": line,
        "kind": kind,
        "note": Truncator(note).chars(LONGEST_NOTE),
        "after": list(dict.fromkeys(after)),
        "is_conditional": step.when != "success" or bool(step.if_),
        "is_repeated": step.for_each is not None or bool(step.broadcast),
        "texts": texts,
        "cycle_after": [],
        "problems": [],
    }


def _problem(fault: Fault, path: Path, texts: dict[str, str]) -> dict[str, Any]:
    """In the words of a form, at the control that can mend it; at none if only the text can."""
    text = re.sub(r"^Step '.+?': ", "", fault.problem)
    field = str(path[1]) if path[1:] else ""
    if (named := re.match(r"(\w+): ", text)) and _control_of(named[1]):
        field, text = named[1], text[named.end() :]
    control = _control_of(field)
    part = re.match(r"(?:The value of '(\w+)'|(\w+)): ", text)
    if part and (of_part := _control_of(field, part[1] or part[2])):
        control, text = of_part, text[part.end() :]
    if control in _NEEDED and not texts.get(control, "").strip():
        text = _NEEDED[control]
    said = in_form_words(capfirst(text) if control else text, list(CONTROLS.values()))
    return {"control": control, "text": said, "line": fault.line}


def _control_of(field: str, part: str = "") -> str:
    fitting = (name for name, at in PLACES.items() if at[0] == field and part in ("", at[1]))
    return next(fitting, "")
