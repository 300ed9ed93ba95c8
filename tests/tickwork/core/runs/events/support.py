from tickwork.core.gateway import starts
from tickwork.core.models import Run, StartEvent


def runs_of(task):
    return list(Run.objects.filter(task=task).order_by("pk"))


def events_of(task):
    return list(StartEvent.objects.filter(task=task, is_copy=False).order_by("pk"))


def assignment_of(attempt):
    return starts.assign([attempt], "node-1", is_unprotected=False)[0][0]


def refusal_of(attempt):
    return starts.assign([attempt], "node-1", is_unprotected=False)[1][attempt.token].why
