"""The routes that decide on an approval."""

from ninja import Router

from tickwork.core.runs import control, decisions
from tickwork.spec.values import validate
from webui.api import openapi
from webui.api.bodies import read_object
from webui.api.routes.runs import RUN, show_runs
from webui.api.run_schemas import Run
from webui.api.tokens import ApiRequest

router = Router(tags=["runs"])

_BODY = openapi.json_body(decisions.Decision, required=False)


@router.post(RUN + "/approve", response=Run, openapi_extra=_BODY)
def approve_run(request: ApiRequest, id: int) -> Run:
    """Approve an `approval` step, which may ask for a higher role. A second decision gets 409."""
    return _decide(request, id, approves=True)


@router.post(RUN + "/reject", response=Run, openapi_extra=_BODY)
def reject_run(request: ApiRequest, id: int) -> Run:
    """Reject an `approval` step, which then fails."""
    return _decide(request, id, approves=False)


def _decide(request: ApiRequest, run_id: int, *, approves: bool) -> Run:
    decision = validate(decisions.Decision, read_object(request))
    decisions.decide(run_id, decision, approves=approves, actor=request.auth, now=request.now)
    return show_runs([control.find(run_id)])[0]
