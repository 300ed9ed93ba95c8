"""Approving, rejecting and timing out an approval. Under its run's lock, only the first counts."""

from datetime import datetime

from django.db.models import QuerySet
from pydantic import BaseModel, ConfigDict, Field

from tickwork.common.errors import Conflict, Forbidden
from tickwork.core.accounts import requesters
from tickwork.core.accounts.actors import Actor, Rank
from tickwork.core.audit import audit, audit_states
from tickwork.core.db.database import retrying, transactional
from tickwork.core.models import Approval, Cause, Run, RunState
from tickwork.core.runs import control, task_tokens
from tickwork.core.runs.changes import Changes, End
from tickwork.core.runs.ending import end_runs
from tickwork.core.runs.outcomes import Outcome
from tickwork.core.sql import locking
from tickwork.schedules import format_duration
from tickwork.spec.values import Pasted

LONGEST_COMMENT = 2000


class Decision(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    comment: Pasted | None = Field(
        None, max_length=LONGEST_COMMENT, description="Kept with the step and in the audit log."
    )


def decide(run_id: int, decision: Decision, *, approves: bool, actor: Actor, now: datetime) -> None:
    # Apart, as the refusal that follows would undo it. No monitor may have looked yet.
    if _overdue(now).filter(pk=control.find(run_id).pk).exists():
        _time_out(run_id, now)
    _decide(run_id, (decision.comment or "").strip(), approves, actor, now)


@transactional
def _decide(run_id: int, comment: str, approves: bool, actor: Actor, now: datetime) -> None:
    locking.lock_runs([run_id])
    run = control.find(run_id)
    approval = Approval.objects.filter(pk=run_id).first()
    if approval and (objection := why_not(approval, actor, approves=approves)):
        raise Forbidden(objection)
    if not (approval and approval.is_pending):
        raise Conflict(_why_not_awaited(run))
    approval.decided_by, approval.comment = actor.name, comment
    approval.save(update_fields=["decided_by", "comment"])
    state = RunState.SUCCEEDED if approves else RunState.FAILED
    cause = Cause.APPROVED if approves else Cause.REJECTED
    reason = f"{cause} by {actor.name}" + (f": {' '.join(comment.split())}" if comment else "")
    subject = audit_states.subject_of(approval.outermost)
    after = {"step": run.step, "run": run.pk} | ({"comment": comment} if comment else {})
    action = "run.approve" if approves else "run.reject"
    audit.record(action, subject, project=run.project, by=actor.name, now=now, after=after)
    _end(run, Outcome(state, cause, reason), now)


def why_not(approval: Approval, actor: Actor, *, approves: bool) -> str:
    """Why this actor may not decide so; empty if they may. A requester may always reject."""
    if (rank := actor.rank_in(approval.project)) < Rank.of(approval.role):
        return f"This approval needs the role {approval.role}, and yours is {rank.name.lower()}."
    if approves and requesters.includes(approval.barred, actor, approval.project_id):
        asked = ", ".join(approval.barred["names"][:3])
        return (
            f"This run was asked for by {asked}, so someone else must approve it. "
            "A token counts as whoever made it."
        )
    if approves and actor.token and (place := task_tokens.where_given(actor.token, approval)):
        return f"Tasks are given this token, in {place}, so it cannot approve. Use another."
    return ""


def _why_not_awaited(run: Run) -> str:
    if not run.is_approval:
        step = Approval.pending().filter(outermost=run).order_by("pk").first()
        advice = f" Its step {step.run.step} is one: run {step.pk}." if step else ""
        return f"Run {run.pk} is not an approval.{advice}"
    if run.is_finished:
        return f"Run {run.pk} has already ended: {run.reason}."
    return f"Run {run.pk} does not ask for approval yet: the steps before it have not all ended."


@retrying
def time_out_approvals(now: datetime) -> None:
    for run_id in list(_overdue(now).values_list("pk", flat=True)):
        _time_out(run_id, now)


def _overdue(now: datetime) -> QuerySet[Approval]:
    return Approval.pending().filter(times_out_at__lte=now, paused_at=None)


@transactional
def _time_out(run_id: int, now: datetime) -> None:
    locking.lock_runs([run_id])
    if _overdue(now).filter(pk=run_id).exists():
        run = Run.objects.select_related("definition").get(pk=run_id)
        why = f"nobody decided within {format_duration(run.definition.spec.timeout or 0)}"
        _end(run, Outcome(RunState.FAILED, Cause.TIMEOUT, why), now)


def _end(run: Run, outcome: Outcome, now: datetime) -> None:
    end_runs(Changes(ends=[End(run, outcome, max(now, run.started_at or now))]), now)
