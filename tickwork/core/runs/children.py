"""Making the children of a parent's new attempt: steps, items, or a broadcast's runs."""

import logging
import re
from collections import defaultdict, deque
from datetime import datetime
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any

from django.db import transaction

from tickwork.common.errors import Unstartable
from tickwork.core.cluster.capacity import Capacity
from tickwork.core.db.database import OUTAGES
from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import Attempt, Definition, Node, Project, Run, RunState, Task
from tickwork.core.projects import queue_length
from tickwork.core.runs import closing, launch, pins
from tickwork.core.runs.changes import Changes, End
from tickwork.core.runs.ending import end_runs
from tickwork.core.runs.outcomes import Outcome, Result
from tickwork.core.runs.workflows import dependencies, lock_order, parents, references, turns
from tickwork.core.runs.workflows.windows import Window
from tickwork.core.sql import bulk, limits, targets
from tickwork.core.sql import rows as row_sql
from tickwork.core.sql import tasks as task_sql
from tickwork.core.sql.needs import Needs
from tickwork.spec import items, params
from tickwork.spec.kinds import RunKind
from tickwork.spec.references import Reference
from tickwork.spec.resources import ResourceRequest
from tickwork.spec.rolling import Rolling
from tickwork.spec.steps import MAX_STEPS, Step
from tickwork.spec.values import format_size

logger = logging.getLogger(__name__)

MOST_WAITING = 10 * items.MAX_ITEMS  # Beyond the quota of a project that has one.


def create(attempt: Attempt, now: datetime) -> None:
    """The attempt's run is locked."""
    try:
        with transaction.atomic():
            pins.record(attempt.run)
            _Family(attempt, now).create()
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
    def __init__(self, attempt: Attempt, now: datetime) -> None:
        self._attempt = attempt
        self._parent = parent = attempt.run
        self._spec = parent.definition.spec
        self._now = now
        self._members: dict[str, Run] = {}
        self._copies: list[End] = []  # Of the children that a rerun keeps.
        self._after: dict[str, set[str]] = defaultdict(set)
        self._window: Window | None = None
        self._earlier = {run.step: run for run in _earlier_children(parent)}

    def create(self) -> None:
        launch.require_sound(self._parent)
        # Children read these when they start, and so need not load the whole workflow.
        values = launch.checked_params(self._parent)
        self._parent.params = {name: values[name] for name in self._spec.params if name in values}
        self._parent.timezone = launch.timezone_of(self._parent)
        add = {
            RunKind.WORKFLOW: self._add_steps,
            RunKind.FAN_OUT: self._add_items,
            RunKind.BROADCAST: self._add_node_runs,
        }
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
        names = sorted(node.name for node in nodes)
        if isinstance(rolling := self._spec.broadcast, Rolling):
            names.sort(key=_as_people_count)
            names += self._nodes_left_undone(names)  # Last, so that they hold up no other.
            allowed = rolling.failures_allowed(len(names))
            self._window = Window(rolling.nodes_at_once(len(names)), max_failures=allowed)
        for index, name in enumerate(names):
            position = {"shard": index, "shards": len(names)}
            self._members[name] = self._kept(name) or self._child(name, **position)

    def _nodes_left_undone(self, present: list[str]) -> list[str]:
        """Those that a rerun has yet to reach, and that are down. It must not succeed without."""
        undone = {name for name, run in self._earlier.items() if run.state != RunState.SUCCEEDED}
        if not (away := undone.difference(present)):
            return []
        members = Node.objects.listed().filter(groups__name=self._spec.group, drained=False)
        names = away.intersection(members.values_list("name", flat=True))
        return sorted(names, key=_as_people_count)

    def _add_steps(self) -> None:
        lock_order.require_at_start(self._parent)
        _require_bounded_queue(self._parent.project)
        steps = {step.name: step for step in self._spec.steps or []}
        definitions = {
            row.step: row
            for row in task_sql.steps_of(self._parent.definition_id)
            if steps[row.step].for_each is None or row.spec.steps  # The other is for its items.
        }
        kept: set[str] = set()
        graph = {name: step.after for name, step in steps.items()}
        for name in TopologicalSorter(graph).static_order():
            step = steps[name]
            # What follows a repeated step is repeated too, such as a clean-up that succeeded.
            follows_kept = kept.issuperset(step.after)
            if follows_kept and (run := self._kept_step(step, definitions)):
                kept.add(name)
            elif step.for_each is not None:
                run = self._child(name, definition=definitions[name], when=step.when)
                run.rerun_of = self._originals.get(name)
            elif step.task is None:
                run = self._child(name, definition=definitions[name], when=step.when)
            else:
                fields = self._task_fields(step, self._originals.get(name))
                run = self._child(name, when=step.when, **fields)
            self._members[name] = run
            if not follows_kept:  # What its own children work on is made anew.
                run.carries_on_id = None
            if name not in kept:
                turns.prepare(run, step)
                self._after[name].update(step.after)
        self._members = {name: self._members[name] for name in steps}  # In the order written.
        self._mark_lists()

    def _kept_step(self, step: Step, definitions: dict[str, Definition]) -> Run | None:
        """An approval, and a branch that was not taken, stand only for the very same question."""
        if (earlier := self._earlier.get(step.name)) is None:
            return None
        then = self._earlier_steps.get(step.name)
        is_an_answer = step.approval or (then and then.approval) or turns.is_not_taken(earlier)
        if is_an_answer and not (then and turns.is_asked_alike(step, then) and self._params_stand):
            return None
        if not turns.is_not_taken(earlier):
            return self._kept(step.name)
        if earlier.parent_id == self._parent.pk:
            return earlier
        # The earlier run's definition, as a step that names a task has no row of its own.
        copy = self._child(step.name, definition=definitions.get(step.name, earlier.definition))
        copy.condition, copy.is_approval = earlier.condition, earlier.is_approval
        outcome = Outcome(RunState.SKIPPED, earlier.cause, earlier.reason)
        self._copies.append(End(copy, outcome, self._now))
        return copy

    @cached_property
    def _earlier_parent(self) -> Run:
        """Only if there are earlier children."""
        return next(iter(self._earlier.values())).lineage[-2]

    @cached_property
    def _earlier_steps(self) -> dict[str, Step]:
        return {step.name: step for step in self._earlier_parent.definition.spec.steps or []}

    @cached_property
    def _params_stand(self) -> bool:
        """The step that runs this workflow may have been edited to give it other values."""
        return launch.param_values(self._earlier_parent) == launch.param_values(self._parent)

    def _mark_lists(self) -> None:
        for step in self._spec.steps or []:
            if isinstance(step.for_each, str):
                source, name = Reference.read(step.for_each, self._spec.params)
                if run := self._members.get(source):
                    run.lists = sorted({*(run.lists or []), name})

    def _add_items(self) -> None:
        _require_bounded_items(self._parent.project)
        step = self._spec.fan_out
        values = self._items_of(step)
        if items.size_when_filled(step.params, values) > items.MAX_FILLED:
            most = format_size(items.MAX_FILLED)
            raise Unstartable(f"the `params` of all its items would take more than {most}")
        if step.task is None:
            own = self._parent.definition
            rows = Definition.objects.filter(workflow=own.workflow_id, step=own.step)
            fields: dict[str, Any] = {"definition": rows.exclude(pk=own.pk).get()}
        else:
            repeated = Run.objects.filter(parent=self._parent.rerun_of_id or 0).first()
            fields = self._task_fields(step, repeated and repeated.doer)
            fields.pop("rerun_of", None)
        self._earlier = _by_new_index(list(self._earlier.values()), values)
        for index, item in enumerate(values):
            name = str(index)
            if (run := self._kept(name, item=item)) is None:
                run = self._child(name, item=item, **fields)
                if step.params:
                    run.params = run.params | items.fill(step.params, item, name)
            self._members[name] = run
        self._window = Window(step.max_parallel or items.DEFAULT_MAX_PARALLEL)
        if step.max_parallel is None:
            self._window.least_room = self._window.size // 10

    def _items_of(self, step: Step) -> list[str]:
        if not isinstance(step.for_each, str):
            return items.of_definition(step.for_each or [])
        text = references.value_of(self._parent.lineage[-2], step.for_each)
        try:
            return items.read(text)
        except ValueError as error:
            raise Unstartable(f"the list {step.for_each} {error}") from None

    @cached_property
    def _tasks(self) -> dict[str | None, tuple[Task, Definition]]:
        """Those that its steps name, each with the definition that stood when it started."""
        names = {step.task for step in self._spec.steps or [] if step.task}
        named = Task.objects.filter(project=self._parent.project_id, name__in=names)
        tasks = list(named.prefetch_related("definition"))
        pinned = pins.definitions(self._parent, tasks)
        return {task.name: (task, pinned[task.name]) for task in tasks}

    def _task_fields(self, step: Step, original: Run | None) -> dict[str, Any]:
        """For a run of the step's task. `original` is the run that it repeats."""
        task, definition = self._tasks[step.task]
        fields: dict[str, Any] = {"task": task, "definition": definition, "params": step.params}
        if original and original.task_id == task.pk:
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
        elif any(run.task_id == task.pk for run in self._parent.lineage):
            fields["fault"] = f"the task {task.name} would wait for itself"
        else:
            fields["limit_id"] = task.limit_id
        return fields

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
        if original.is_item:  # It stands for all items, which must not get what was its own.
            wanted -= original.lineage[-2].definition.spec.fan_out.params.keys()
        return {name: value for name, value in values.items() if name in wanted}

    def _kept(self, name: str, **fields: Any) -> Run | None:
        earlier = self._earlier.get(name)
        if earlier is None or earlier.state != RunState.SUCCEEDED:
            return None
        if earlier.parent_id == self._parent.pk:
            return earlier
        original = earlier.source_of_children
        copy = self._child(name, carries_on_id=original, outputs=earlier.outputs, **fields)
        outcome = Outcome(RunState.SUCCEEDED, "", f"kept from run {original}")
        self._copies.append(End(copy, outcome, self._now))
        return copy

    @cached_property
    def _place_of_events(self) -> str:
        return targets.of_events(self._parent.outermost.definition.spec)

    def _child(self, name: str, **fields: Any) -> Run:
        parent, earlier = self._parent, self._earlier.get(name)
        definition: Definition = fields.pop("definition", parent.definition)
        child = shape_of(Run).new(
            project_id=parent.project_id,
            step=name,
            due_at=parent.due_at,
            priority=parent.priority,
            max_priority=parent.max_priority,
            requested_by=parent.requested_by,
            requested_at=parent.requested_at,
            state=RunState.QUEUED,
        )
        child.definition, child.parent = definition, parent
        for field, value in fields.items():
            setattr(child, field, value)
        if parent.event_node and (
            child.is_parent or targets.of_spec(definition.spec) == self._place_of_events
        ):
            child.event_node = parent.event_node
        if earlier and earlier.state != RunState.SUCCEEDED and _goes_on_from(earlier, child):
            child.carries_on_id = earlier.source_of_children
        return child

    def _save(self) -> None:
        new = [run for run in self._members.values() if run.pk is None]
        has_branches = any(step.if_ for step in self._spec.steps or [])
        fault = launch.fault_for_old_nodes(self._parent)
        for run in new:
            run.fault = run.fault or fault
            dependencies.wait_for(run, len(self._after[run.step]), among_branches=has_branches)
        if self._window:
            copies = {id(end.run) for end in self._copies}
            self._window.take([run for run in new if id(run) not in copies])
        locked = limits.lock(run.limit_id for run in new)
        bulk.update([self._parent], ["params", "timezone"])
        end_runs(Changes(new=new, ends=self._copies, limits=locked), self._now)
        links = [(run, self._members[name]) for run in new for name in self._after[run.step]]
        first = [
            run
            for run in new
            if run.state == RunState.WAITING and turns.needs_judging(run) and not run.waiting_for
        ]
        end_runs(dependencies.link(links, self._now, first), self._now)
        if self._window:  # Only now, or the ends of the copies would be taken off it.
            self._window.save(self._attempt.pk)
        if self._parent.project.max_queued is not None:
            queue_length.add(self._parent.project_id, sum(not run.awaits_turn for run in new))


def _earlier_children(parent: Run) -> list[Run]:
    """Of its own earlier attempts, or of the last run that it carries on and that had any."""
    source = parent.pk if parent.attempt_count > 1 else parent.carries_on_id
    while source:
        if rows := row_sql.rows_of(Run, "parent_id = %s", source):
            return list(map(shape_of(Run).read, rows))
        source = Run.objects.filter(pk=source).values_list("carries_on", flat=True).first()
    return []


def _goes_on_from(earlier: Run, child: Run) -> bool:
    """Not once the step names another task, whose steps and approvals only share their names."""
    if not child.is_parent or child.task_id != earlier.task_id:
        return False
    if child.kind is RunKind.FAN_OUT and earlier.kind is RunKind.FAN_OUT:
        return bool(child.definition.spec.fan_out.task == earlier.definition.spec.fan_out.task)
    return True


def _by_new_index(earlier: list[Run], values: list[str]) -> dict[str, Run]:
    """An item is known by its text, as a list that is written out may have been edited since."""
    by_item: dict[str | None, deque[Run]] = defaultdict(deque)
    for run in earlier:
        by_item[run.item].append(run)
    return {
        str(index): runs.popleft()
        for index, item in enumerate(values)
        if (runs := by_item.get(item))
    }


def _as_people_count(name: str) -> str:
    """So that web-2 comes before web-10."""
    return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), name)


def _require_bounded_items(project: Project) -> None:
    """Those that await their turn are in no queue, but fan-outs within fan-outs multiply them."""
    _require_bounded_queue(project)
    if (most := project.max_queued) is not None:
        waiting = Run.objects.filter(project=project, state=RunState.WAITING).count()
        if waiting > most + MOST_WAITING:
            raise Unstartable(f"the project has {waiting:,} runs waiting, far past its quota")


def _require_bounded_queue(project: Project) -> None:
    """Steps are let past the quota, but workflows within workflows would multiply without end."""
    most = project.max_queued
    if most is not None and queue_length.read(project) > most + MAX_STEPS:
        raise Unstartable(f"the project is far past its quota of {most:,} queued runs")
