"""A task's versions: who changed what, and the way back."""

import json
from collections.abc import Iterator
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse

from tickwork.core.defining import tasks, versions
from tickwork.core.errors import Conflict
from tickwork.core.models import Definition
from tickwork.core.specs.spec import TaskSpec
from webui.pages import diffs
from webui.pages.shell import Visit, form_page, go_to, page, show

VERSIONS_A_PAGE = 20  # Each is read whole, and a workflow may take megabytes.
_DEFAULTS = TaskSpec(name="any").model_dump(mode="json", exclude={"name"})


@page
def version_list(request: Visit, name: str) -> HttpResponse:
    task = tasks.find_even_if_deleted(request.project, name)
    every = versions.of(task).order_by("-number")
    shown = Paginator(every, VERSIONS_A_PAGE).get_page(request.GET.get("page"))
    with_one_older = list(every[shown.start_index() - 1 : shown.end_index() + 1])
    pairs = zip(with_one_older[:VERSIONS_A_PAGE], [*with_one_older[1:], None], strict=False)
    rows = [(new, _changed_fields(old, new) if old else None) for new, old in pairs]
    return show(request, "tasks/versions.html", {"task": task, "page": shown, "rows": rows})


@page
def version_page(request: Visit, name: str, number: int) -> HttpResponse:
    task = tasks.find_even_if_deleted(request.project, name)
    version = versions.find(task, number)
    previous = versions.of(task).filter(number=number - 1).first()
    text = _text_of(version)
    context = {
        "task": task,
        "version": version,
        "previous": previous,
        "text": text,
        "diff": previous and diffs.compare(_text_of(previous), text),
    }
    return show(request, "tasks/version.html", context)


@form_page
def restore(request: Visit, name: str, number: int) -> HttpResponse:
    notice = ""
    if request.method == "POST":
        seen = request.POST.get("version", "")
        expected = int(seen) if seen.isdecimal() and len(seen) < 19 else 0
        try:
            task = versions.restore(
                request.project,
                name,
                number,
                by=request.by,
                now=request.now,
                expected_version=expected,
            )
        except Conflict as refusal:
            notice = str(refusal)
        else:
            messages.success(
                request, f"Restored version {number} as version {task.definition.number}."
            )
            return go_to(request, "task", name)
    task = tasks.find(request.project, name)
    version = versions.find(task, number)
    context = {
        "task": task,
        "version": version,
        "notice": notice,
        "is_same": not _changed_fields(task.definition, version),
        "diff": diffs.compare(_text_of(task.definition), _text_of(version)),
    }
    return show(request, "tasks/restore.html", context)


def _given(version: Definition) -> dict[str, Any]:
    """The fields that are not at their defaults."""
    fields = versions.fields(version).items()
    return {name: value for name, value in fields if name in _DEFAULTS and value != _DEFAULTS[name]}


def _changed_fields(old: Definition, new: Definition) -> list[str]:
    before, after = _given(old), _given(new)
    return [
        name
        for name in _DEFAULTS
        if (name in before, before.get(name)) != (name in after, after.get(name))
    ]


def _text_of(version: Definition) -> str:
    # A YAML library would take many seconds over a large workflow.
    return "\n".join(
        line for name, value in _given(version).items() for line in _outline(f"{name}:", value)
    )


def _outline(label: str, value: object) -> Iterator[str]:
    if isinstance(value, dict) and value:
        inner = [line for key, each in value.items() for line in _outline(f"{key}:", each)]
    elif isinstance(value, list) and value:
        inner = [line for each in value for line in _outline("-", each)]
    elif isinstance(value, str) and "\n" in value:
        inner = value.split("\n")
    else:
        is_plain = isinstance(value, str) and value.isprintable() and value == value.strip() != ""
        yield f"{label} {value if is_plain else json.dumps(value, ensure_ascii=False)}"
        return
    yield f"- {inner.pop(0)}" if label == "-" else label
    yield from (f"  {line}" for line in inner)
