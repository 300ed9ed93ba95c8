"""The controls of one step: those of the task form that a step has too, and its own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tickwork.spec.rolling import Rolling
from tickwork.spec.run_options import ROUTINES, RunOptions
from webui.pages.forms.controls import Box, Choices, Control
from webui.pages.forms.notation import DURATION, FLAG, LIST, VERBATIM, YAML
from webui.pages.tasks.routine_controls import BODY_FORMAT, PARTS, code_box
from webui.pages.tasks.task_controls import FIELD_GROUPS, FIELDS, ROUTINE
from webui.pages.tasks.task_form import SWITCHED

ICONS = {
    "command": "terminal",
    "script": "file-code",
    "http": "globe",
    "sql": "database",
    "celery": "send",
    "task": "calendar-clock",
    "approval": "user-check",
}
KINDS = tuple(ICONS)

_OF_TASKS = {control.name: control for control in FIELDS}
_KIND_LABELS = {**dict(ROUTINE.choices), "task": "Another task", "approval": "Wait for approval"}

KIND = Control("kind", "Task type", kind="select", choices=[(k, _KIND_LABELS[k]) for k in KINDS])

_OF_TASK_STEPS = (
    Control("task", "Task", "It runs as it is defined, and inherits no options.", code=True),
    code_box("params", "Values of its parameters", "Optional, as YAML.", YAML, "customer: 17"),
)

_OF_APPROVALS = (
    Control(
        "approval_message",
        "Message",
        "Optional. ${STEP.OUTPUT} is filled in.",
        kind="lines",
        notation=VERBATIM,
        example="Ship ${build.version}?",
    ),
    Control(
        "approval_role",
        "Least role",
        kind="select",
        choices=[("operator", "Operator"), ("editor", "Editor"), ("admin", "Admin")],
    ),
    Control(
        "approval_allow_requester",
        "Whoever asked for the run",
        kind="select",
        notation=FLAG,
        choices=[("true", "May approve"), ("false", "May not approve")],
    ),
    Control("approval_timeout", "Fail if undecided after", notation=DURATION, example="No limit"),
)

_MAIN = (
    Control("name", "Step name", code=True),
    KIND,
    *(_OF_TASKS[name] for name in ("command", "script", "args", "interpreter")),
    *(control for kind in ROUTINES if kind in PARTS for control in PARTS[kind].controls),
    *_OF_TASK_STEPS,
    *_OF_APPROVALS,
    Control("after", "Comes after", "Steps, with commas between them.", notation=LIST, code=True),
    Control(
        "when",
        "Runs when those",
        kind="select",
        choices=[
            ("success", "Have all succeeded"),
            ("failure", "Have ended, and one has failed"),
            ("always", "Have ended, in any way"),
        ],
    ),
)

_BRANCHING = (
    code_box(
        "if",
        "Only if",
        "As YAML: outputs and parameters, each with the value that it must have.",
        YAML,
        "list.mode: full",
    ),
    code_box(
        "for_each",
        "For each item of",
        "An output as STEP.NAME, a parameter as params.NAME, or a list such as [eu, us].",
        YAML,
        "list.items",
    ),
    Control("max_parallel", "Items at once", "Across all nodes."),
)

OPTIONS = {*RunOptions.model_fields, *Rolling.model_fields}

GROUPS = {
    "": _MAIN,
    "Condition and fan-out": _BRANCHING,
    **{
        group.title: options
        for group in FIELD_GROUPS
        if (options := tuple(each for each in group.controls if each.name in OPTIONS))
    },
    "Bundle and shell": tuple(_OF_TASKS[name] for name in ("bundle", "setup", "shell")),
    "Container": (_OF_TASKS["image"], _OF_TASKS["registry_login"]),
    "Description": (_OF_TASKS["description"],),
}
CONTROLS = {control.name: control for controls in GROUPS.values() for control in controls}

# The choice that a field has when it is left out, for those that inherit none.
USUAL = {
    name: control.choices[0][0]
    for name, control in CONTROLS.items()
    if control.choices and name not in OPTIONS and control is not KIND
}


def _place_of(control: str) -> tuple[str, str]:
    """The step's field that a control sets, and the part of it, if the control sets only one."""
    if control in Rolling.model_fields:
        return "broadcast", control
    field, _, part = control.partition("_")
    return (field, part) if field in KINDS else (control, "")


PLACES = {name: _place_of(name) for name in CONTROLS if name not in (KIND.name, BODY_FORMAT.name)}


def kinds_with(control: str) -> tuple[str, ...]:
    """The task types that a control goes with."""
    field, _ = _place_of(control)
    if routines := tuple(kind for kind in ROUTINES if field in SWITCHED[ROUTINE.name][kind]):
        return routines
    if field in OPTIONS:
        return ROUTINES
    if field in ("for_each", "max_parallel"):
        return (*ROUTINES, "task")
    return {"task": ("task",), "params": ("task",), "approval": ("approval",)}.get(field, KINDS)


def context(choices: Mapping[str, Choices]) -> dict[str, Any]:
    """For tasks/workflow_editor.html. The boxes are empty, as the browser fills them."""
    groups = [
        (title, [(c.name, kinds_with(c.name), _box(c, choices)) for c in controls])
        for title, controls in GROUPS.items()
    ]
    return {"step_groups": groups, "step_icons": ICONS}


def _box(control: Control, known: Mapping[str, Choices]) -> Box:
    name = control.name
    choices = known.get(name, control.choices)
    if name in USUAL:
        choices = [("", choices[0][1]), *choices[1:]]
    elif control.choices and name in OPTIONS:
        choices = [("", "Inherited"), *choices]
    return Box(replace(control, name=f"step-{name}", language="", wide=False), "", "", choices)
