"""What happens when the turn of a step with an `if` or an `approval` comes."""

from collections.abc import Callable
from datetime import datetime
from functools import cache, partial

from tickwork.common.errors import Unstartable
from tickwork.core.models import Cause, Run, RunState
from tickwork.core.runs import launch
from tickwork.core.runs.outcomes import Outcome
from tickwork.core.runs.workflows import approvals, references
from tickwork.spec import conditions
from tickwork.spec.approval_step import ApprovalTerms
from tickwork.spec.steps import Step

# During an upgrade, a node that knows neither field may end the step before, and queue this one.
_UNJUDGED = "a node of an earlier release ignored its `if` or `approval`. Upgrade it, and rerun"


def prepare(run: Run, step: Step) -> None:
    """Mark the step's unsaved run, so that an ending need not load the workflow to find out."""
    run.condition, run.is_approval = step.if_ or {}, step.approval is not None
    if needs_judging(run):
        run.fault = run.fault or _UNJUDGED


def needs_judging(run: Run) -> bool:
    return bool(run.condition) or run.is_approval


def is_not_taken(run: Run) -> bool:
    return run.cause == Cause.CONDITION


def is_asked_alike(step: Step, other: Step) -> bool:
    """Whether they agree in all that decides if they run. As JSON, in which 1 is not `true`."""
    fields = {"after", "when", "if_", "approval"}
    return (
        len({each.model_dump_json(include=fields, exclude_defaults=True) for each in (step, other)})
        == 1
    )


class Turns:
    """Within one transaction, it reads each workflow and each value once."""

    def __init__(self, now: datetime) -> None:
        self._now = now
        self._workflow = cache(lambda pk: Run.objects.select_related("definition").get(pk=pk))
        self._value = cache(lambda pk, text: references.value_of(self._workflow(pk), text))

    def take(self, run: Run) -> Outcome | None:
        """How the locked run ends instead of going on, if it does. An approval is asked for."""
        value_of = partial(self._value, run.parent_id)
        try:
            if run.condition and (why := _why_not(run, value_of)):
                return Outcome(RunState.SKIPPED, Cause.CONDITION, why)
        except (Unstartable, conditions.Incomparable) as error:
            return _failure(f"its `if` cannot be judged, as {error}")
        if run.is_approval:
            try:
                approvals.ask(run, self._terms_of(run), value_of, self._now)
            except Unstartable as error:
                return _failure(f"its message cannot be filled in, as {error}")
        elif run.fault == _UNJUDGED:
            fault = launch.fault_for_old_nodes(self._workflow(run.parent_id))
            Run.objects.filter(pk=run.pk).update(fault=fault)
        return None

    def _terms_of(self, run: Run) -> ApprovalTerms:
        steps = self._workflow(run.parent_id).definition.spec.steps
        terms: ApprovalTerms = next(step.approval for step in steps if step.name == run.step)
        return terms


def _why_not(run: Run, value_of: Callable[[str], str]) -> str:
    values = {text: value_of(text) for text in conditions.references(run.condition)}
    if conditions.holds(run.condition, values):
        return ""
    # The values first, as a long reason is cut.
    found = ", ".join(f"{text} is {conditions.show(value)}" for text, value in values.items())
    return f"not taken, as {found}; it runs only if {conditions.describe(run.condition)}"


def _failure(why: str) -> Outcome:
    return Outcome(RunState.FAILED, Cause.START_ERROR, f"could not start: {why}")
