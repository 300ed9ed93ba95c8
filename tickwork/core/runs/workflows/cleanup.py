"""The steps that still run when a workflow is stopped, is replaced or times out.

They are its `always` steps, and after a timeout its `failure` steps too. See `parent_checks`.
"""

from collections.abc import Collection, Iterable

from tickwork.core.models import Attempt, Cause, Run, RunState, Wanted


def is_under_way(run: Run) -> bool:
    return run.attempts.open().filter(is_cleaning_up=True).exists()


def failed_step(workflow: Run) -> Run | None:
    """An `always` step that failed or ran out of time. One that somebody stopped did not fail."""
    # A retry adds new runs for the steps that it repeats, and the last of each counts.
    last = {run.step: run for run in workflow.children.filter(when="always").order_by("pk")}
    for step in last.values():
        if step.state in (RunState.FAILED, RunState.CRASHED) or step.cause == Cause.TIMEOUT:
            return step
    return None


def workflows_involved(project_id: int) -> set[int]:
    """A project's workflows that are cleaning up, and those within them."""
    parents = Attempt.objects.open_in(project_id).of_parents().order_by("run")
    found: set[int] = set()
    for pk, parent, is_cleaning_up in parents.values_list("run", "run__parent", "is_cleaning_up"):
        if is_cleaning_up or parent in found:
            found.add(pk)
    return found


class Cleanup:
    """Sorts the steps of locked workflows as a stop goes down through them."""

    def __init__(self, cause: Cause, *, is_second_stop: bool = False) -> None:
        self.is_second_stop = is_second_stop
        self.spared: list[int] = []
        self._kinds = ("always", "failure") if cause == Cause.TIMEOUT else ("always",)
        self._parent_of: dict[int, int] = {}
        self._with_spared: set[int] = set()
        self._nested: set[int] = set()  # Those that were cleaning up already.

    def to_stop(self, parent_ids: Collection[int]) -> list[int]:
        attempts = Attempt.objects.open()
        cleaning = attempts.filter(is_cleaning_up=True).values_list("run", flat=True)
        begun = set(cleaning.filter(run__in=parent_ids))
        attempts.filter(run__in=parent_ids).update(times_out_at=None, is_cleaning_up=False)
        steps = Run.objects.unfinished().filter(parent__in=parent_ids).order_by("pk")
        if self.is_second_stop:
            return list(steps.values_list("pk", flat=True))
        self._nested.update(cleaning.filter(run__parent__in=parent_ids))
        others = []
        for pk, parent, when, wanted in steps.values_list("pk", "parent", "when", "wanted"):
            self._parent_of[pk] = parent
            if wanted != Wanted.STOPPED and (when in self._kinds or parent in begun):
                self.spared.append(pk)
                self._with_spared.add(parent)
            else:
                others.append(pk)
        return others

    def must_await_earlier_steps(self, step: Run) -> bool:
        """Ending it now would let a clean-up begin while an earlier step still executes."""
        return bool(step.waiting_for) and step.parent_id in self._with_spared

    def begin(self) -> None:
        """Mark the workflows that have steps to wait for, at any depth."""
        if not (workflows := set(self._with_ancestors(self._with_spared | self._nested))):
            return
        attempts = Attempt.objects.open().filter(run__in=workflows)
        attempts.update(is_cleaning_up=True, state=RunState.RUNNING, paused_at=None)
        Run.objects.filter(pk__in=workflows).update(state=RunState.RUNNING)

    def _with_ancestors(self, run_ids: Iterable[int]) -> Iterable[int]:
        for pk in run_ids:
            yield pk
            while pk in self._parent_of:
                yield (pk := self._parent_of[pk])
