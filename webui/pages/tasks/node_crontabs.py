"""Importing the crontabs of a node's machine, which one-off runs read there."""

from collections.abc import Sequence
from typing import Any

from django.http import HttpResponse, HttpResponseRedirect
from django.urls import reverse

from tickwork.common.errors import Invalid, NotFound, TooLarge
from tickwork.core.importing.crontabs import machine
from tickwork.core.importing.crontabs.order import read_order
from tickwork.core.models import Run, RunState
from tickwork.core.projects.grants import Grants
from tickwork.core.reports import reasons
from tickwork.core.store import artifacts, blobs
from tickwork.core.submitting import requests
from tickwork.schedules import zone_names
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import boxes, explain, number_of
from webui.pages.layout import action, form_page, show
from webui.pages.tasks import crontab_import

MOST_USERS = 50


@action
def read(request: PageRequest, name: str) -> HttpResponse:
    node, grants = request.visibility.node(name), Grants.of(request.project)
    users = [user for user in node.allowed_users if grants.has_user(user) and user != "nobody"]
    batch = {"runs": machine.readers(name, users[:MOST_USERS])}
    runs, _ = requests.submit_batch(request.project, batch, by=request.by, now=request.now)
    query = {"run": [run.pk for run in runs]}
    return HttpResponseRedirect(reverse("node_crontabs", args=[name], query=query))


@form_page
def choose(request: PageRequest, name: str) -> HttpResponse:
    node, runs = request.visibility.node(name), _readers(request, name)
    reason_of = reasons.explain(runs, request.now)
    context: dict[str, Any] = {"node": node}
    if awaited := next((run for run in runs if not run.is_finished), None):
        context |= {"awaited": awaited, "reason": reason_of[awaited.pk]}
        return show(request, "crontabs/of_node.html", context)
    found, failed = machine.Findings(), []
    for run in runs:
        user = run.definition.spec.user
        if run.state != RunState.SUCCEEDED:
            failed.append((machine.path_of(user), run, reason_of[run.pk]))
        elif (output := _output(run)) is None:
            found.left_out.append(
                (machine.path_of(user), "what was read is too long, or has expired")
            )
        else:
            found.add(output, user)
    context |= {
        "found": found,
        "failed": failed,
        "users": [user for run in runs if (user := run.definition.spec.user)],
        **_preview_or_import(request, name, found),
    }
    return show(request, "crontabs/of_node.html", context)


def _readers(request: PageRequest, node: str) -> Sequence[Run]:
    ids = set(filter(None, map(number_of, request.GET.getlist("run")[: MOST_USERS + 1])))
    rows = Run.objects.filter(project=request.project, pk__in=ids).select_related("definition")
    runs = [
        run
        for run in rows.order_by("pk")
        if run.definition.spec.node == node
        and run.definition.spec.command in (machine.READ_SYSTEM, machine.READ_OWN)
    ]
    if not runs or len(runs) < len(ids):
        raise NotFound(f"This reading of the crontabs of {node} has expired. Begin on its page.")
    return runs


def _output(run: Run) -> str | None:
    """Empty for a user who has no crontab."""
    listing = artifacts.of_run(run)
    if not (file := next((each for each in listing.files if each.name == machine.ARTIFACT), None)):
        return None if listing.expired else ""
    if file.size > machine.MOST_OUTPUT:
        return None
    return b"".join(blobs.read(file.blob_id)).decode(errors="replace")


def _preview_or_import(request: PageRequest, node: str, found: machine.Findings) -> dict[str, Any]:
    is_sent = request.method == "POST"
    zone = request.POST.get("timezone", "").strip() if is_sent else found.zone or ""
    ticked = request.POST.getlist("file") if is_sent else [file.path for file in found.files]
    context: dict[str, Any] = {"ticked": ticked, "zone_name": zone}
    problems = {}
    if not zone:
        problems = {"timezone": "Name the machine's zone, as timedatectl shows it there."}
    elif files := [file for file in found.files if file.path in ticked]:
        try:
            order = read_order({"files": files, "node": node, "timezone": zone})
            context |= crontab_import.preview_or_import(request, order)
        except (Invalid, TooLarge) as refusal:
            context["refusal"] = explain(refusal, [crontab_import.ZONE])
    zones = [(name, name) for name in zone_names()]
    context["boxes"] = boxes([crontab_import.ZONE], {"timezone": zone}, problems, timezone=zones)
    return context
