"""What a definition runs, in a line."""

from tickwork.common.words import count_of
from tickwork.spec.steps import Step
from tickwork.spec.task import Work


def list_of(step: Step) -> str:
    """What a step with `for_each` goes through."""
    if isinstance(step.for_each, str):
        return f"each of {step.for_each}"
    return f"each of {count_of(len(step.for_each or []), 'item')}"


def routine_of(work: Work) -> str:
    if ping := getattr(work, "ping", None):
        return f"Runs elsewhere: {ping.command}" if ping.command else "Runs elsewhere"
    if work.steps:
        return f"A workflow of {count_of(len(work.steps), 'step')}"
    if work.http:
        return f"{work.http.method} {work.http.url}"
    if work.sql:
        return f"SQL on {work.sql.connection}"
    if work.celery:
        return f"Celery task {work.celery.task}"
    return work.script or work.command or ""
