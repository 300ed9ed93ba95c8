"""The form that asks for a task's parameters before it runs."""

from collections.abc import Mapping

from django.http import HttpResponse

from tickwork.common.errors import Invalid
from tickwork.core.definitions import tasks
from tickwork.core.submitting import requests
from tickwork.core.submitting.submissions import RunRequest
from tickwork.spec.params import Param, Plain, as_text
from tickwork.spec.values import validate
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import Control, boxes
from webui.pages.layout import form_page, go_to, show

PREFIX = "param_"  # So that no parameter is taken for one of the form's own fields.


@form_page
def ask(request: PageRequest, name: str) -> HttpResponse:
    task = tasks.find(request.project, name)
    declared = task.spec.params
    texts = first_texts(declared)
    problems: dict[str, str] = {}
    if request.method == "POST":
        texts |= request.POST.dict()
        try:
            wish = validate(RunRequest, {"params": read(declared, texts)})
            run, _ = requests.run_now(request.project, name, wish, by=request.by, now=request.now)
        except Invalid as refusal:
            problems = refusal.problems
        else:
            return go_to(request, "run", run.pk)
    context = {
        "task": task,
        "boxes": list(boxes(controls(declared), texts, problems).values()),
        "problems": problems,
    }
    return show(request, "tasks/run.html", context)


def first_texts(declared: Mapping[str, Param]) -> dict[str, str]:
    return {PREFIX + name: _first_text(param) for name, param in declared.items()}


def controls(declared: Mapping[str, Param]) -> list[Control]:
    return [_control(name, param) for name, param in declared.items()]


def _first_text(param: Param) -> str:
    return "" if param.default is None else as_text(param.read(param.default))


def _control(name: str, param: Param) -> Control:
    need = "Required." if param.required else "Optional." if param.default is None else ""
    field, about = PREFIX + name, f"{need} {param.description}".strip()
    options = param.choices or ([True, False] if param.type == "boolean" else [])
    if texts := [as_text(param.read(option)) for option in options]:
        blank = [("", "Not given")] if param.default is None else []
        return Control(
            field, name, about, kind="select", choices=[*blank, *zip(texts, texts, strict=True)]
        )
    has_lines = param.type == "string"  # A box of one line would drop them from pasted text.
    return Control(field, name, about, kind="lines" if has_lines else "text", example=param.type)


def read(declared: Mapping[str, Param], texts: Mapping[str, str]) -> dict[str, Plain]:
    values, problems = {}, {}
    for name, param in declared.items():
        control = _control(name, param)
        text = control.as_sent(texts[control.name])
        try:
            if text != control.as_sent(_first_text(param)):
                values[name] = param.read(text if param.type == "string" else text.strip())
            elif param.default is not None:
                values[name] = param.default
            elif param.required:
                problems[control.name] = "Give a value."
        except ValueError as error:
            problems[control.name] = str(error)
    if problems:
        raise Invalid(problems)
    return values
