from django.db import transaction

from tests.support.domain import fresh, request_run
from tests.tickwork.core.runs.workflows.support import DIAMOND, Crew, child, workflow
from tests.tickwork.core.support import START, at, define
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.models import Cause, Signal
from tickwork.core.monitoring import parent_checks
from tickwork.core.runs import control, signals


def sent_to(run):
    return [(each.kind, each.sent_by) for each in signals.sent_to([fresh(run)])[run.pk]]


def test_each_signal_is_recorded_once_with_its_sender(project):
    run, other = request_run(task := define()), request_run(task)
    for _ in range(2):
        control.pause(run.pk, by="ada")
    for _ in range(2):
        control.resume(run.pk, by="bob", now=START)
    for _ in range(2):
        control.stop(run.pk, by="cy", now=START)
    control.withdraw(other.pk, by="di", now=START)

    assert sent_to(run) == [("paused", "ada"), ("resumed", "bob"), ("stopped", "cy")]
    assert sent_to(other) == [("withdrawn", "di")]


def test_tickwork_gives_its_reason_in_place_of_a_sender(project):
    replaced, orphan = request_run(task := define()), request_run(task)
    with transaction.atomic():
        control.end([replaced.pk], Cause.OVERLAP, "replaced by a later due time", START)
    tasks.delete(project, task.name, by="ada", now=START)

    assert (sent_to(replaced), sent_to(orphan)) == ([("replaced", "")], [("stopped", "")])
    assert orphan.signals.get().reason == "its task was deleted by ada"


def test_a_step_has_the_signals_that_its_workflow_got_before_it_ended(project):
    crew = Crew()
    run = crew.start(workflow(DIAMOND))
    crew.end("a")

    control.stop(run.pk, by="ada", now=database_now())

    assert Signal.objects.get().run == run
    assert sent_to(child(run, "a")) == []
    assert sent_to(child(run, "b")) == sent_to(child(run, "d")) == [("stopped", "ada")]


def test_a_timeout_is_the_workflows_signal(project):
    run = Crew().start(workflow(DIAMOND, timeout=60))

    parent_checks.time_out_workflows(database_now() + (at(61) - START))

    assert Signal.objects.get().run == run
    assert sent_to(run) == sent_to(child(run, "a")) == [("timed_out", "")]
