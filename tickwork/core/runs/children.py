"""Making the children of a parent's new attempt: a workflow's steps, or a broadcast's runs."""

import logging
from collections import defaultdict
from datetime import datetime
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any

from django.db import transaction

from tickwork.common.errors import Unstartable
from tickwork.core.cluster.capacity import Capacity
from tickwork.core.db.database import OUTAGES
from tickwork.core.models import Attempt, Definition, Project, Run, RunState, Task
from tickwork.core.projects import queue_length
from tickwork.core.runs import closing, launch, pins
from tickwork.core.runs.changes import Changes, End
from tickwork.core.runs.ending import end_runs
from tickwork.core.runs.outcomes import Outcome, Result
from tickwork.core.runs.workflows import dependencies, lock_order, parents
from tickwork.core.sql import bulk, limits, targets
from tickwork.core.sql import tasks as task_sql
from tickwork.core.sql.needs import Needs
from tickwork.spec import params
from tickwork.spec.kinds import RunKind
from tickwork.spec.resources import ResourceRequest
from tickwork.spec.steps import MAX_STEPS, Step

logger = logging.getLogger(__name__)


def create(attempt: Attempt, now: datetime) -> None:
    """The attempt's run is locked."""
    try:
        with transaction.atomic():
            pins.record(attempt.run)
            _Family(attempt.run, now).create()
    except Unstartable as error:
        _fail_to_start(attempt, str(error), now)
    except OUTAGES:
        raise
    except Exception as error:
        # Left at the head of the queue, it would keep every other workflow from starting.
        logger.exception("Could not create the children of run %s", attempt.run_id)
        _fail_to_start(attempt, f"its steps could not be created: {error}", now)
    else:
        end_runs(parents.close_finished([attempt.run_id], now), now)


def _fail_to_start(attempt: Attempt, why: str, now: datetime) -> None:
    result = Result(token=attempt.token, ending="start_error", finished_at=now, error=why)
    changes = Changes(limits=limits.lock([attempt.run.limit_id]))
    closing.close(attempt, result, changes)
    end_runs(changes, now)


class _Family:
    def __init__(self, parent: Run, now: datetime) -> None:
        self._parent = parent
        self._spec = parent.definition.spec
        self._now = now
        self._members: dict[str, Run] = {}
        self._copies: list[End] = []  # Of the children that a rerun keeps.
        self._after: dict[str, set[str]] = defaultdict(set)
        source = parent.pk if parent.attempt_count > 1 else parent.carries_on_id
        earlier = Run.objects.filter(parent=source).order_by("pk") if source else []
        self._earlier = {run.step: run for run in earlier}

    def create(self) -> None:
        launch.require_sound(self._parent)
        # Children read these when they start, and so need not load the whole workflow.
        values = launch.checked_params(self._parent)
        self._parent.params = {name: values[name] for name in self._spec.params if name in values}
        self._parent.timezone = launch.timezone_of(self._parent)
        add = {RunKind.WORKFLOW: self._add_steps, RunKind.BROADCAST: self._add_node_runs}
        add[self._parent.kind]()
        self._save()

    def _add_node_runs(self) -> None:
        # Silent nodes too: after an outage, all but the first one back are silent for a moment.
        target, user = targets.of_spec(self._spec), self._spec.user or ""
        amount = ResourceRequest.of(self._spec, is_node_run=True).amount
        wish = target, user, amount, Needs().of(self._spec, self._parent.project_id)
        if not (nodes := Capacity(self._now, count_silent=True).takers(*wish)):
            raise Unstartable(
                f"no node of its group was taking runs{f' of {amount}' if amount else ''}"
            )
        for index, name in enumerate(sorted(node.name for node in nodes)):
            position = {"shard": index, "shards": len(nodes)}
            self._members[name] = self._kept(name) or self._child(name, **position)

    def _add_steps(self) -> None:
        lock_order.require_at_start(self._parent)
        _require_bounded_queue(self._parent.project)
        steps = {step.name: step for step in self._spec.steps or []}
        definitions = {row.step: row for row in task_sql.steps_of(self._parent.definition_id)}
        named = Task.objects.filter(
            project=self._parent.project_id, name__in={s.task for s in steps.values() if s.task}
        )
        tasks = {task.name: task for task in named.prefetch_related("definition")}
        pinned = pins.definitions(self._parent, tasks.values()) if tasks else {}
        above = {run.task_id for run in self._parent.lineage} if tasks else set()
        kept: set[str] = set()
        graph = {name: step.after for name, step in steps.items()}
        for name in TopologicalSorter(graph).static_order():
            step = steps[name]
            # What follows a repeated step is repeated too, such as a clean-up that succeeded.
            if kept.issuperset(step.after) and (run := self._kept(name)):
                kept.add(name)
            elif step.task is None:
                run = self._child(name, definition=definitions[name], when=step.when)
            else:
                run = self._task_step(step, tasks[step.task], pinned[step.task], above)
            self._members[name] = run
            if name not in kept:
                self._after[name].update(step.after)
        self._members = {name: self._members[name] for name in steps}  # In the order written.

    def _task_step(
        self, step: Step, task: Task, definition: Definition, above: set[int | None]
    ) -> Run:
        fields = {"task": task, "definition": definition, "params": step.params}
        if (original := self._originals.get(step.name)) and original.task_id == task.pk:
            fields["rerun_of"] = original
            fields["params"] = values = self._params_of(original, definition) | step.params
            unset = original.definition.spec.params.keys() - values.keys() - self._passed_on
            if why := params.why_not_without(definition.spec.params, unset):
                fields["fault"] = f"the parameters of run {original.pk} no longer fit. {why}"
        # Saving checks these too, but a run's definition may be older than the last save.
        if task.deleted_at:
            fields["fault"] = f"the task {task.name} was deleted"
        elif definition.spec.ping:
            fields["fault"] = f"the task {task.name} is a watched job, which runs elsewhere"
        elif task.pk in above:
            fields["fault"] = f"the task {task.name} would wait for itself"
        else:
            fields["limit_id"] = task.limit_id
        return self._child(step.name, when=step.when, **fields)

    @cached_property
    def _originals(self) -> dict[str, Run]:
        """In a rerun: by step, the run that did the work in the workflow that is repeated."""
        if not (repeated := self._parent.rerun_of_id):
            return {}
        steps = Run.objects.filter(parent=repeated).order_by("pk")
        return {run.step: run.doer for run in steps.prefetch_related("definition", "carries_on")}

    @cached_property
    def _passed_on(self) -> set[str]:
        return {*launch.inherited_params(self._parent), *self._parent.params}

    def _params_of(self, original: Run, definition: Definition) -> dict[str, params.Plain]:
        """Its values, where the workflow gives none: today's defaults may be other ones."""
        values = params.defaults(original.definition.spec.params) | original.params
        wanted = definition.spec.params.keys() - self._passed_on
        return {name: value for name, value in values.items() if name in wanted}

    def _kept(self, name: str) -> Run | None:
        earlier = self._earlier.get(name)
        if earlier is None or earlier.state != RunState.SUCCEEDED:
            return None
        if earlier.parent_id == self._parent.pk:
            return earlier
        original = earlier.source_of_children
        copy = self._child(name, carries_on_id=original, outputs=earlier.outputs)
        outcome = Outcome(RunState.SUCCEEDED, "", f"kept from run {original}")
        self._copies.append(End(copy, outcome, self._now))
        return copy

    def _child(self, name: str, **fields: Any) -> Run:
        parent, earlier = self._parent, self._earlier.get(name)
        definition: Definition = fields.pop("definition", parent.definition)
        child = Run(
            project_id=parent.project_id,
            definition=definition,
            parent=parent,
            step=name,
            due_at=parent.due_at,
            priority=parent.priority,
            max_priority=parent.max_priority,
            requested_by=parent.requested_by,
            requested_at=parent.requested_at,
            state=RunState.QUEUED,
            **fields,
        )
        if earlier and earlier.state != RunState.SUCCEEDED and child.is_parent:
            child.carries_on_id = earlier.source_of_children
        return child

    def _save(self) -> None:
        new = [run for run in self._members.values() if run.pk is None]
        for run in new:
            dependencies.wait_for(run, len(self._after[run.step]))
        locked = limits.lock(run.limit_id for run in new)
        bulk.update([self._parent], ["params", "timezone"])
        end_runs(Changes(new=new, ends=self._copies, limits=locked), self._now)
        links = [(run, self._members[name]) for run in new for name in self._after[run.step]]
        end_runs(dependencies.link(links, self._now), self._now)
        if self._parent.project.max_queued is not None:
            queue_length.add(self._parent.project_id, len(new))


def _require_bounded_queue(project: Project) -> None:
    """Steps are let past the quota, but workflows within workflows would multiply without end."""
    most = project.max_queued
    if most is not None and queue_length.read(project) > most + MAX_STEPS:
        raise Unstartable(f"the project is far past its quota of {most:,} queued runs")
