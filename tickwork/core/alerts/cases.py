"""A case is one run, or one task, that an alert is about. Alerts are routed by their cases."""

from typing import TypedDict

from tickwork.core.models import AlertEvent, Channel, Run, Silence, Task

MOST_REASON = 500


class Case(TypedDict):
    task: str | None
    tags: list[str]
    run: int | None
    state: str | None
    cause: str | None
    reason: str


def of_run(run: Run, reason: str = "") -> Case:
    """A step stands under the name and the tags of its workflow."""
    whole = run.outermost
    return Case(
        task=whole.definition.task_name or None,
        tags=list(whole.definition.spec.tags),
        run=run.pk,
        state=str(run.state),
        cause=str(run.cause) or None,
        reason=(reason or run.reason)[:MOST_REASON].encode(errors="replace").decode(),
    )


def of_task(task: Task, reason: str) -> Case:
    tags = list(task.spec.tags)
    return Case(task=task.name, tags=tags, run=None, state=None, cause=None, reason=reason)


def is_routed(case: Case | None, channel: Channel) -> bool:
    """None stands for an alert that is about no task."""
    if not (channel.tasks or channel.tags):
        return True
    return case is not None and (
        case["task"] in channel.tasks or any(tag in channel.tags for tag in case["tags"])
    )


def is_silenced(case: Case | None, event: str, silence: Silence) -> bool:
    task, tags = (case["task"], case["tags"]) if case else (None, [])
    # Held output is never sent, so only a silence that names it holds it back.
    events = (event,) if event == AlertEvent.OUTPUT else ("", event)
    return silence.event in events and silence.task in ("", task) and silence.tag in ("", *tags)
