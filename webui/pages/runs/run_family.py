"""The part of a parent's page that shows its children."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from django.core.paginator import Paginator
from django.urls import reverse

from tickwork.common.errors import NotFound
from tickwork.core.models import Cause, Run, RunState
from tickwork.core.reports import history
from tickwork.core.reports.history import RunReport
from tickwork.core.runs import control
from tickwork.core.runs.workflows.family import Family, Member, Span
from tickwork.core.runs.workflows.totals import Totals
from tickwork.spec.kinds import RunKind
from tickwork.spec.rolling import Rolling
from tickwork.spec.steps import Step
from webui.http.page_request import PageRequest
from webui.pages.layout import PAGE_SIZE, number_in
from webui.pages.runs import run_items
from webui.pages.widgets import graph
from webui.pages.widgets.approvals import Offer
from webui.templatetags.console import seconds

GANTT_TICKS = 4
THINNEST_BAR = 1.0  # In percent, like every length in the chart.


def describe(request: PageRequest, work: RunReport, offers: Sequence[Offer]) -> dict[str, Any]:
    if work.run.kind is RunKind.FAN_OUT:
        return _of_fan_out(request, work)
    family = Family(work.run)
    chosen = _chosen_child(request, work.run, family)
    counts, state = family.counts(), request.GET.get("state", "")
    state = state if state in counts else ""
    listed = [member for member in family.members.values() if state in ("", member.state)]
    page = Paginator(listed, PAGE_SIZE).get_page(request.GET.get("page"))
    fan_outs = run_items.totals_by_step(work.run, family)
    return {
        "noun": f"{work.run.kind.child_noun}s",
        "outcome": _outcome_of_nodes(work.run, family),
        "counts": counts,
        "ended": family.ended(),
        "total": len(family.members),
        "usage": run_items.with_usage_of(fan_outs.values(), **family.usage()),
        "state": state,
        "page": page,
        **_gantt_chart(work, family, list(page), request.now),
        "graph": _graph(request, work.run, family, chosen, fan_outs, offers),
        "chosen": chosen,
    }


def _of_fan_out(request: PageRequest, work: RunReport) -> dict[str, Any]:
    items = run_items.find(request, work.run)
    listed = list(items.on_page.members.values())
    return {
        "noun": "items",
        "counts": items.totals.counts,
        "ended": items.totals.ended,
        "total": items.totals.total,
        "usage": items.totals,
        "state": items.state,
        "page": items.page,
        **_gantt_chart(work, items.on_page, listed, request.now),
        "chosen": items.chosen,
        "item_ids": {member.step: member.pk for member in listed},
    }


def _gantt_chart(
    work: RunReport, family: Family, listed: Sequence[Member], now: datetime
) -> dict[str, Any]:
    children = Run.objects.filter(pk__in=[member.pk for member in listed]).in_bulk()
    reports = history.report([children[member.pk] for member in listed], now)
    openings = [attempt.started_at for attempt in work.attempts]
    spans = family.spans([member.step for member in listed], openings, now)
    axis = _Axis(min(openings, default=now), work.run.finished_at or now)
    rows = [(report, [axis.bar(span) for span in spans[report.run.step]]) for report in reports]
    return {"rows": rows, "ticks": axis.ticks()}


def _outcome_of_nodes(parent: Run, family: Family) -> str:
    """Of a rolling broadcast, in an operator's words."""
    if not (
        parent.kind is RunKind.BROADCAST and isinstance(parent.definition.spec.broadcast, Rolling)
    ):
        return ""
    counts = dict.fromkeys(("done", "failed", "under way", "untouched"), 0)
    for member in family.members.values():
        if member.state == RunState.SUCCEEDED:
            counts["done"] += 1
        elif member.started_at or member.cause == Cause.NODE_LOST:
            counts["failed" if member.finished_at else "under way"] += 1
        else:
            counts["untouched"] += 1
    return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)


def _chosen_child(request: PageRequest, parent: Run, family: Family) -> Run | None:
    if (run_id := number_in(request, "child")) is None:
        telling = family.most_telling()
        return control.find(telling.pk) if telling else None
    if not family.includes(run_id):
        raise NotFound(f"Run {run_id} is not a part of run {parent.pk}.")
    return control.find(run_id)


def _graph(
    request: PageRequest,
    parent: Run,
    family: Family,
    chosen: Run | None,
    fan_outs: Mapping[str, Totals],
    offers: Sequence[Offer],
) -> str:
    # Its own definition: the task may have changed since, even between a run and its rerun.
    steps = parent.definition.spec.steps or [Step.model_construct(name=n) for n in family.members]
    kept = request.GET.copy()
    for parameter in ("child", "attempt"):
        kept.pop(parameter, None)
    address = f"?{kept.urlencode()}&child=" if kept else "?child="
    offer_for = {offer.approval.pk: offer for offer in offers}
    marks = {
        step: graph.Mark(
            member.state,
            f"{address}{member.pk}",
            _duration(member),
            is_not_taken=member.cause == Cause.CONDITION,
            offer=offer_for.get(member.pk),
        )
        for step, member in family.members.items()
    }
    for step, member in family.members.items():
        if step in fan_outs:
            marks[step] = replace(
                marks[step], href=reverse("run", args=[member.pk]), items=fan_outs[step]
            )
        elif parent.kind is RunKind.BROADCAST and member.state == RunState.SKIPPED:
            marks[step] = replace(marks[step], is_untouched=True)
    return graph.draw(steps, marks, selected=chosen.step if chosen else "", live_id="run-graph")


def _duration(member: Member) -> str:
    if not (member.started_at and member.finished_at):
        return ""
    return seconds(max(0, (member.finished_at - member.started_at).total_seconds()))


@dataclass(frozen=True)
class _Axis:
    """The Gantt chart's time, from the parent's first start to its end."""

    start: datetime
    end: datetime

    @property
    def length(self) -> float:
        return max((self.end - self.start).total_seconds(), 0.001)

    def percent(self, instant: datetime) -> float:
        return min(100, max(0, 100 * (instant - self.start).total_seconds() / self.length))

    def bar(self, span: Span) -> dict[str, Any]:
        left = min(self.percent(span.start), 100 - THINNEST_BAR)
        return {
            "attempt": span.attempt,
            "x": f"{left:.2f}%",
            "width": f"{max(self.percent(span.end) - left, THINNEST_BAR):.2f}%",
            "length": seconds(max(0, (span.end - span.start).total_seconds())),
        }

    def ticks(self) -> list[str]:
        return [seconds(self.length * index / GANTT_TICKS) for index in range(GANTT_TICKS + 1)]
