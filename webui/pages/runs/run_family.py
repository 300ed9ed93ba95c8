"""The part of a workflow's or a broadcast's page that shows its children."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.core.paginator import Paginator

from tickwork.common.errors import NotFound
from tickwork.core.models import Run
from tickwork.core.reports import history
from tickwork.core.reports.history import RunReport
from tickwork.core.runs import control
from tickwork.core.runs.workflows.family import Family, Member, Span
from tickwork.spec.kinds import RunKind
from tickwork.spec.steps import Step
from webui.http.page_request import PageRequest
from webui.pages.layout import PAGE_SIZE, number_in
from webui.pages.widgets import graph
from webui.templatetags.console import seconds

GANTT_TICKS = 4
THINNEST_BAR = 1.0  # In percent, like every length in the chart.


def describe(request: PageRequest, work: RunReport) -> dict[str, Any]:
    family = Family(work.run)
    chosen = _chosen_child(request, work.run, family)
    counts, state = family.counts(), request.GET.get("state", "")
    state = state if state in counts else ""
    listed = [member for member in family.members.values() if state in ("", member.state)]
    page = Paginator(listed, PAGE_SIZE).get_page(request.GET.get("page"))
    children = Run.objects.filter(pk__in=[member.pk for member in page]).in_bulk()
    reports = history.report([children[member.pk] for member in page], request.now)
    openings = [attempt.started_at for attempt in work.attempts]
    spans = family.spans([member.step for member in page], openings, request.now)
    axis = _Axis(min(openings, default=request.now), work.run.finished_at or request.now)
    return {
        "noun": "nodes" if work.run.kind is RunKind.BROADCAST else "steps",
        "counts": counts,
        "ended": family.ended(),
        "total": len(family.members),
        "usage": family.usage(),
        "state": state,
        "page": page,
        "rows": [
            (report, [axis.bar(span) for span in spans[report.run.step]]) for report in reports
        ],
        "ticks": axis.ticks(),
        "graph": _graph(request, work.run, family, chosen),
        "chosen": chosen,
    }


def _chosen_child(request: PageRequest, parent: Run, family: Family) -> Run | None:
    if (run_id := number_in(request, "child")) is None:
        telling = family.most_telling()
        return control.find(telling.pk) if telling else None
    if not family.includes(run_id):
        raise NotFound(f"Run {run_id} is not a part of run {parent.pk}.")
    return control.find(run_id)


def _graph(request: PageRequest, parent: Run, family: Family, chosen: Run | None) -> str:
    # Its own definition: the task may have changed since, even between a run and its rerun.
    steps = parent.definition.spec.steps or [Step.model_construct(name=n) for n in family.members]
    kept = request.GET.copy()
    for parameter in ("child", "attempt"):
        kept.pop(parameter, None)
    address = f"?{kept.urlencode()}&child=" if kept else "?child="
    marks = {
        step: graph.Mark(member.state, f"{address}{member.pk}", _duration(member))
        for step, member in family.members.items()
    }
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
