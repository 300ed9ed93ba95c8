"""The projects and what each is given, for superusers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import HttpResponse, HttpResponseRedirect

from tickwork.common import names
from tickwork.common.errors import Invalid
from tickwork.core.maintenance import projects
from tickwork.core.maintenance.retention.terms import Retention
from tickwork.core.models import Project, ProjectRole
from tickwork.core.reports import isolation
from tickwork.spec.values import validate
from webui.http import public_path
from webui.http.page_request import PageRequest
from webui.pages.forms.conflicts import Edit, Stale, Subject
from webui.pages.forms.controls import Control, boxes
from webui.pages.forms.notation import DURATION, NUMBER, SIZE, Notation
from webui.pages.forms.typed import read_fields
from webui.pages.layout import PAGE_SIZE, action, form_page, go_to, home_of, page, show

ANY = "*"


def _read_grant(text: str) -> list[str] | None:
    return None if text.strip() == ANY else text.replace(",", " ").split()


def _read_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError("Give a number, such as 2 or 0.5.") from None


GRANT = Notation(read=_read_grant, write=lambda given: ANY if given is None else ", ".join(given))
CPUS = replace(NUMBER, read=_read_number)

NAME = Control(
    "name", "Name", "It is part of every address, and cannot be changed.", example="shop"
)
TERMS = [
    Control(
        "os_user",
        "OS user",
        "Its runs execute as this user. Left empty, a node run as root chooses one.",
    ),
    Control("groups", "Node groups", f"Those that it may use, or {ANY} for any.", notation=GRANT),
    Control("users", "Other OS users", f"Those that its tasks may name, or {ANY}.", notation=GRANT),
    Control("weight", "Weight", "Its share of the slots while they are short.", example="1"),
]
QUOTAS = [
    replace(control, example="No quota")
    for control in (
        Control("running", "Running runs"),
        Control("queued", "Queued runs"),
        Control("cpus", "CPUs", "Reserved by its runs at once.", notation=CPUS),
        Control("memory", "Memory", "Reserved by its runs at once, such as 8GiB.", notation=SIZE),
        Control("tasks", "Tasks"),
        Control("stored", "Stored", "Its files and logs, such as 10GiB.", notation=SIZE),
        Control("priority", "Highest priority"),
        Control("rate", "API requests a second"),
    )
]
RETENTION = [
    *(
        replace(control, example="No limit")
        for control in (
            Control("run_age", "Runs, by age", "From their end, such as 90d.", notation=DURATION),
            Control("run_count", "Runs, by number", "Each step counts as one."),
            Control("log_age", "Logs, by age", "A log never outlives its run.", notation=DURATION),
            Control("log_bytes", "Logs, by size", "The oldest go first.", notation=SIZE),
            Control("artifact_age", "Artifacts, by age", notation=DURATION),
            Control("artifact_bytes", "Artifacts, by size", notation=SIZE),
            Control("audit_age", "Audit entries, by age", notation=DURATION),
            Control("audit_count", "Audit entries, by number"),
            Control("script_age", "Unused script and bundle versions, by age", notation=DURATION),
            Control("script_bytes", "Unused script and bundle versions, by size", notation=SIZE),
            Control("apply_age", "Replaced applies, by age", notation=DURATION),
            Control("apply_count", "Applies, by number", "Each task's latest stays."),
        )
    ),
    Control(
        "latest_runs",
        "Latest runs of each task",
        "These stay in any case, as do its last success and last failure.",
        example=str(Retention().latest_runs),
    ),
]


@page
def project_list(request: PageRequest) -> HttpResponse:
    is_admin = Q(members__role=ProjectRole.ADMIN, members__user__is_active=True)
    rows = Project.objects.visible().annotate(
        member_count=Count("members"), admin_count=Count("members", filter=is_admin)
    )
    shown = Paginator(rows.order_by("name"), PAGE_SIZE).get_page(request.GET.get("page"))
    exposure = isolation.exposures()
    listed = [(project, home_of(project), exposure[project.name]) for project in shown]
    return show(request, "settings/projects.html", {"page": shown, "rows": listed})


@form_page
def edit(request: PageRequest, name: str = "") -> HttpResponse:
    project = Project.named(name) if name else None
    form = Edit(
        request,
        Subject("project", name, project),
        (*TERMS, *QUOTAS, *RETENTION),
        lambda: _texts(projects.Terms.of(Project.named(name)) if name else projects.Terms()),
    )
    texts, problems = form.texts, {}
    if request.method == "POST":
        try:
            saved, _ = form.save(
                lambda: projects.save(name or _free_name(texts), _read(texts)),
                lock=project.lock if project else lambda: None,
            )
        except Stale:
            pass
        except Invalid as refusal:
            problems = refusal.problems
        else:
            if project:
                messages.success(request, f"Saved the project {name}.")
                return go_to(request, "projects")
            messages.success(request, f"Created the project {saved.name}. Now invite its admin.")
            return HttpResponseRedirect(f"{home_of(saved)}settings/members")
    context = {
        "edit": form,
        "edited": project,
        "exposure": project and isolation.exposures()[project.name],
        "name_box": boxes([NAME], texts, problems)["name"],
        "terms": boxes(TERMS, texts, problems).values(),
        "quotas": boxes(QUOTAS, texts, problems).values(),
        "retention": boxes(RETENTION, texts, problems).values(),
        "problems": problems,
    }
    return show(request, "settings/project.html", context, status=422 if problems else 200)


def _free_name(texts: Mapping[str, str]) -> str:
    name = names.require_name(texts.get("name", "").strip())
    if Project.objects.filter(name=name).exists():
        raise Invalid({"name": f"There is a project named {name} already."})
    return name


def _texts(terms: projects.Terms) -> dict[str, str]:
    values = dict(terms) | dict(terms.quotas) | dict(terms.retention)
    return {
        control.name: control.notation.write(values[control.name])
        for control in (*TERMS, *QUOTAS, *RETENTION)
        if values[control.name] is not None or control.notation is GRANT
    }


def _read(texts: Mapping[str, str]) -> dict[str, Any]:
    """Every field, since one that is left out would keep its value."""
    quotas = {control.name: None for control in QUOTAS} | read_fields(QUOTAS, texts)
    validate(projects.Quotas, quotas)  # On their own, so that a problem names its field.
    unlimited = {control.name: None for control in RETENTION if control.name in texts}
    retention = unlimited | read_fields(RETENTION, texts)
    retention["latest_runs"] = retention.get("latest_runs") or Retention().latest_runs
    validate(Retention, retention)
    blank: dict[str, Any] = {"groups": [], "users": [], "os_user": None, "weight": 1}
    return blank | read_fields(TERMS, texts) | {"quotas": quotas, "retention": retention}


@action
def delete(request: PageRequest, name: str) -> HttpResponse:
    projects.delete(name)
    messages.success(request, f"Deleted the project {name}.")
    if name == request.project.name:
        return HttpResponseRedirect(public_path.of("/settings/projects"))
    return go_to(request, "projects")
