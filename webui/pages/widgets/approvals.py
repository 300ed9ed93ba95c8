"""Approvals, as the run's page, its graph and the Overview offer them to one viewer."""

from collections.abc import Iterable
from dataclasses import dataclass

from tickwork.core.models import Approval
from tickwork.core.runs import decisions
from webui.http.page_request import PageRequest


@dataclass(frozen=True)
class Offer:
    """What `parts/decide.html` shows."""

    approval: Approval
    objection: str  # Why the viewer may not approve.
    may_reject: bool


def offers(request: PageRequest, approvals: Iterable[Approval]) -> list[Offer]:
    return [
        Offer(
            approval,
            decisions.why_not(approval, request.actor, approves=True),
            not decisions.why_not(approval, request.actor, approves=False),
        )
        for approval in approvals
    ]
