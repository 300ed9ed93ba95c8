"""The approvals on a run's page, and their buttons."""

from django.db.models import Q
from django.http import HttpResponse

from tickwork.core.models import Approval, Run
from tickwork.core.runs import decisions
from tickwork.spec.values import validate
from webui.http.page_request import PageRequest
from webui.pages.layout import action, back
from webui.pages.widgets.approvals import Offer, offers

MOST_SHOWN = 20


def of_run(request: PageRequest, run: Run) -> list[Offer]:
    """A step's own approval, decided or not, or those that a workflow waits for."""
    if run.doer.is_approval:
        rows = Approval.objects.filter(pk=run.doer.pk)
    elif run.is_parent and not run.is_finished:
        rows = Approval.pending().filter(Q(outermost=run) | Q(run__parent=run))
    else:
        return []
    return offers(request, rows.select_related("run", "project").order_by("pk")[:MOST_SHOWN])


@action
def decide(request: PageRequest, run_id: int, approves: bool) -> HttpResponse:
    decision = validate(decisions.Decision, {"comment": request.POST.get(f"comment-{run_id}")})
    decisions.decide(run_id, decision, approves=approves, actor=request.actor, now=request.now)
    return back(request)
