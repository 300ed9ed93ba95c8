"""A page of a fan-out's items, at a cost that does not grow with their number."""

from collections.abc import Collection
from typing import Any, NamedTuple

from django.core.paginator import Page, Paginator

from tickwork.common.errors import NotFound
from tickwork.core.db.indexes import along
from tickwork.core.models import Run, RunState
from tickwork.core.runs import control
from tickwork.core.runs.workflows import totals
from tickwork.core.runs.workflows.family import Family
from tickwork.core.runs.workflows.totals import Totals
from webui.http.page_request import PageRequest
from webui.pages.layout import number_in

ITEMS_A_PAGE = 20
_FAILED = {RunState.FAILED, RunState.CRASHED}


class Items(NamedTuple):
    totals: Totals
    state: str  # That which they are filtered by.
    page: "Page[Any]"
    on_page: Family
    chosen: Run | None


def find(request: PageRequest, fan_out: Run) -> Items:
    whole = totals.of([fan_out.pk]).get(fan_out.pk, Totals({}))
    state = request.GET.get("state", "")
    state = state if state in whole.counts else ""
    items = along("runs_of_parent", Run.objects.filter(parent=fan_out)).order_by("pk")
    listed = items.filter(state=state) if state else items
    paginator = Paginator(listed, ITEMS_A_PAGE)
    paginator.count = whole.counts.get(state, whole.total)
    page = paginator.get_page(request.GET.get("page"))
    on_page = Family(fan_out, listed[(page.number - 1) * ITEMS_A_PAGE :][:ITEMS_A_PAGE])
    run_id = number_in(request, "child")
    if run_id is None and whole.counts.keys() & _FAILED and not (state or page.has_previous()):
        run_id = items.filter(state__in=_FAILED).values_list("pk", flat=True).first()
    if run_id is None and (telling := on_page.most_telling()):
        run_id = telling.pk
    chosen = None if run_id is None else control.find(run_id)
    if chosen and chosen.parent_id != fan_out.pk:
        raise NotFound(f"Run {run_id} is not a part of run {fan_out.pk}.")
    return Items(whole, state, page, on_page, chosen)


def totals_by_step(workflow: Run, family: Family) -> dict[str, Totals]:
    """Of those of its fan-outs that have started, or that a rerun has kept."""
    names = [
        step.name for step in workflow.definition.spec.steps or [] if step.for_each is not None
    ]
    ids = [family.members[name].pk for name in names if name in family.members]
    runs = list(Run.objects.filter(pk__in=ids))
    found = totals.of([run.doer.pk for run in runs])
    return {
        run.step: Totals(each.by_state) if run.is_kept else each  # It used nothing in this run.
        for run in runs
        if (each := found.get(run.doer.pk))
    }


def with_usage_of(
    fan_outs: Collection[Totals], cpu_seconds: float | None, peak_memory: float | None
) -> dict[str, float | None]:
    """A workflow's own usage, with that of its items."""
    times = [cpu_seconds, *(each.cpu_seconds for each in fan_outs)]
    peaks = [peak_memory, *(each.peak_memory for each in fan_outs)]
    return {
        "cpu_seconds": sum(filter(None, times)) or cpu_seconds,
        "peak_memory": max(filter(None, peaks), default=None),
    }
