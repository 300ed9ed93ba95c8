"""The list of nodes and a node's page, with what an operator can do there."""

from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import HttpResponse

from tickwork.common.errors import Invalid
from tickwork.core.cluster import services
from tickwork.core.gateway import nodes
from tickwork.core.gateway.agents import control
from tickwork.core.models import Attempt, Event, Node, NodeGroup, NodeState, Role
from tickwork.core.planning import hold
from tickwork.core.projects.grants import Grants
from tickwork.core.reports import overview
from tickwork.core.reports.overview import NodeReport
from tickwork.spec.resources import NOTHING
from tickwork.spec.values import format_size
from webui.http.page_request import PageRequest
from webui.pages.forms.conflicts import Edit, Stale, Subject, lines
from webui.pages.forms.controls import Control
from webui.pages.layout import PAGE_SIZE, action, back, form_page, go_to, page, show
from webui.pages.widgets.run_rows import titles

RECENT_EVENTS = 20
RUNS_IN_A_ROW = 4
GROUPS_OFFERED = 200
GROUPS = Control("group", "Groups", kind="lines")


@page
def node_list(request: PageRequest) -> HttpResponse:
    reports = overview.nodes(request.visibility, request.now)
    shown = Paginator(reports, PAGE_SIZE).get_page(request.GET.get("page"))
    context: dict[str, Any] = {"page": shown, "nodes": _rows(request, list(shown), RUNS_IN_A_ROW)}
    if request.actor.is_superuser:
        context["events"] = Event.objects.order_by("-pk")[:RECENT_EVENTS]
        context["services"] = [
            service
            for role in Role
            for service in services.live(role, request.now).order_by("name")
        ]
    return show(request, "nodes/list.html", context)


def _rows(request: PageRequest, reports: Sequence[NodeReport], most: int) -> list[dict[str, Any]]:
    """Each node with its first runs, and what is reserved. Other projects' are only counted."""
    ours = set(Attempt.objects.open_in(request.project.pk).values_list("pk", flat=True))
    named = [[attempt for attempt in report.attempts if attempt.pk in ours] for report in reports]
    title = titles([attempt.run_id for attempts in named for attempt in attempts[:most]])
    return [
        {
            "row": report,
            "group_names": request.visibility.groups_among(report.node.group_names),
            "executing": [(attempt, title[attempt.run_id]) for attempt in attempts[:most]],
            "more": len(attempts[most:]),
            "of_others": len(report.attempts) - len(attempts),
            "reserved": _reserved(report),
        }
        for report, attempts in zip(reports, named, strict=True)
    ]


def _reserved(report: NodeReport) -> dict[str, object]:
    node, amount = report.node, sum((a.demand.amount for a in report.attempts), NOTHING)
    return {
        "amount": amount,
        "cpus": f"{amount.cpus:g} of {node.cpus:g}",
        "memory": f"{format_size(amount.memory)} of {format_size(node.memory)}",
    }


@form_page
def node_page(request: PageRequest, name: str) -> HttpResponse:
    node = request.visibility.node(name)
    form = Edit(
        request,
        Subject("node", name, None),
        [GROUPS],
        lambda: {GROUPS.name: lines(nodes.find(name).group_names)},
        checkboxes=GROUPS.name,
    )
    if request.method != "POST":
        return _show_node(request, node, form)
    groups = [*form.ticked, *form.texts.get("new_groups", "").replace(",", " ").split()]
    try:
        node = form.save(
            lambda: nodes.move(name, groups, by=request.by),
            lock=Node.objects.select_for_update().filter(pk=node.pk).get,
        )
    except Stale:
        return _show_node(request, node, form)
    except Invalid as refusal:
        return _show_node(request, node, form, refusal.problems["groups"])
    messages.success(request, f"{name} now takes the runs of {', '.join(node.group_names)}.")
    return go_to(request, "node", name)


def _show_node(request: PageRequest, node: Node, form: Edit, problem: str = "") -> HttpResponse:
    attempts = list(node.attempts.open().order_by("pk"))
    report = NodeReport(node, attempts, node.is_silent(request.now))
    context = {"node": node, **_rows(request, [report], len(attempts))[0]}
    context["is_granted"] = any(map(Grants.of(request.project).has_group, node.group_names))
    if request.actor.is_superuser:
        events = Event.objects.filter(subject=f"node:{node.name}", ongoing=None)
        context |= {
            "events": events.order_by("-pk")[:RECENT_EVENTS],
            "groups": [(name, name in form.ticked, others) for name, others in _groups_for(node)],
            "rejoining_token": control.rejoining_token(node, request.now),
            "edit": form,
            "typed": form.texts.get("new_groups", ""),
            "problem": problem,
        }
    return show(request, "nodes/node.html", context, status=422 if problem else 200)


def _groups_for(node: Node) -> list[tuple[str, int]]:
    """The groups to choose from, its own first, each with the number of its other live nodes."""
    is_other = Q(nodes__state=NodeState.ALIVE) & (Q(nodes__lt=node.pk) | Q(nodes__gt=node.pk))
    groups = NodeGroup.objects.annotate(
        has_it=Count("nodes", filter=Q(nodes=node.pk)), others=Count("nodes", filter=is_other)
    )
    return list(groups.order_by("-has_it", "name").values_list("name", "others")[:GROUPS_OFFERED])


@action
def reset_groups(request: PageRequest, name: str) -> HttpResponse:
    nodes.reset_groups(name, by=request.by)
    return back(request)


@action
def dismiss_crash(request: PageRequest, name: str) -> HttpResponse:
    nodes.dismiss_crash(name)
    return back(request)


@action
def set_drained(request: PageRequest, name: str, drained: bool) -> HttpResponse:
    nodes.set_drained(name, drained, by=request.by)
    return back(request)


@action
def upgrade(request: PageRequest, name: str) -> HttpResponse:
    control.request_upgrade(name, by=request.by)
    return back(request)


@action
def revoke(request: PageRequest, name: str) -> HttpResponse:
    control.revoke(name, by=request.by, now=request.now)
    messages.success(request, f"Revoked the agent {name}.")
    return back(request)


@action
def remove(request: PageRequest, name: str) -> HttpResponse:
    control.remove(name, by=request.by, now=request.now)
    messages.success(request, f"Removed the node {name}.")
    return go_to(request, "nodes")


@action
def place_hold(request: PageRequest) -> HttpResponse:
    hold.hold(by=request.by, reason=request.POST.get("reason", "").strip())
    return go_to(request, "nodes")


@action
def release_hold(request: PageRequest) -> HttpResponse:
    hold.release(by=request.by)
    return back(request)
