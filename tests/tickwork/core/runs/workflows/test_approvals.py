"""Steps that wait for a person."""

from datetime import timedelta
from functools import partial

import pytest

from tests.support.domain import fresh
from tests.tickwork.core.runs.workflows.support import (
    Crew,
    child,
    reason_of,
    states,
    step,
    workflow,
)
from tests.tickwork.core.support import together
from tickwork.common.errors import Conflict, Forbidden
from tickwork.core.accounts import tokens
from tickwork.core.accounts.actors import Actor
from tickwork.core.alerts import channels
from tickwork.core.db.clock import database_now
from tickwork.core.delivery import messages
from tickwork.core.models import Alert, Approval, AuditEntry, Delivery, Event, QueueEntry, Run
from tickwork.core.monitoring import parent_checks, repair, task_checks
from tickwork.core.reports import diagnosis
from tickwork.core.runs import control, decisions
from tickwork.core.submitting import requests

HOUR = timedelta(hours=1)


def release(name="flow", *, of_workflow=None, **terms):
    steps = [step("build"), step("ask", "build", approval=terms), step("ship", "ask")]
    return workflow(steps, name, **of_workflow or {})


@pytest.fixture
def crew(project):
    return Crew()


def asked(crew, task, by="ada"):
    run, _ = requests.run_now(task.project, task.name, by=by, now=database_now())
    crew.take()
    crew.end("build", outputs={"version": "<b>2</b>"})
    return run


def decide(run, who="bob", *, role="operator", approves=True, comment=None, now=None):
    actor = Actor(who, False, {run.project_id: role}) if isinstance(who, str) else who
    decision, now = decisions.Decision(comment=comment), now or database_now()
    decisions.decide(child(run, "ask").pk, decision, approves=approves, actor=actor, now=now)


def rerun(crew, run, by="ada", **how):
    again, _ = requests.rerun(run.pk, requests.Rerun(**how), by=by, now=database_now())
    crew.take()
    return again


def test_it_waits_without_a_slot_alerts_and_goes_on_once_approved(crew, project):
    channels.save(project, "ops", {"url": "mailto:o@example.com"}, by="ada", now=database_now())
    run = asked(crew, release(message="Ship ${build.version}?"))
    ask = child(run, "ask")

    assert (ask.state, ask.attempt_count, QueueEntry.objects.count()) == ("waiting", 0, 0)
    assert reason_of(ask) == "waiting for approval by an operator"
    assert reason_of(run) == f"step ask (run {ask.pk}) waits for approval by an operator"
    said = messages.document(Delivery.objects.get())
    assert said["summary"] == "flow waits for approval at step ask: Ship <b>2</b>?"
    assert (said["event"], said["url"].rpartition("/runs/")[2]) == ("approval", str(ask.pk))

    decide(run, comment="Looks good")

    assert crew.play() == ["ship"]
    assert (fresh(ask).cause, fresh(ask).reason) == ("approved", "approved by bob: Looks good")
    entry = AuditEntry.objects.get(action="run.approve")
    assert (entry.actor, entry.after["comment"]) == ("bob", "Looks good")
    assert (fresh(run).state, Alert.objects.get().state) == ("succeeded", "closed")
    with pytest.raises(Conflict, match="already ended: approved by bob"):
        decide(run, "cy", approves=False)


def test_no_check_of_a_monitor_ends_it_or_calls_it_slow(crew):
    task = release()
    for _ in range(task_checks.FEWEST_SUCCESSES):
        decide(asked(crew, task))
        crew.play()
    run, later = asked(crew, task), database_now() + 1000 * HOUR

    repair.StuckRuns().free(later)
    parent_checks.time_out_workflows(later)
    decisions.time_out_approvals(later)
    task_checks.SlowRuns().note(later)
    assert (states(run)["ask"], Event.objects.filter(kind="runs_freed").count()) == ("waiting", 0)
    decide(run, now=later)
    task_checks.SlowRuns().note(later + timedelta(seconds=5))

    assert not Alert.objects.filter(event="slow").exists()
    task_checks.SlowRuns().note(later + HOUR)
    assert Alert.objects.filter(event="slow").exists()


def test_a_rejection_is_a_failure_that_no_retry_asks_again(crew):
    retries = {"retries": 2, "retry_delay": 0}
    release("inner", of_workflow={"defaults": retries, **retries})
    steps = [step("nested", task="inner"), step("alarm", "nested", when="failure")]
    run = asked(crew, workflow(steps, **retries))

    decide(child(run, "nested"), approves=False)

    assert crew.play() == ["alarm"]
    assert child(child(run, "nested"), "ship").reason == "step ask failed"
    assert (fresh(run).state, Approval.objects.count()) == ("failed", 1)


def test_its_timeout_stands_still_in_a_pause_and_holds_without_a_monitor(crew):
    run, now = asked(crew, release(timeout="2h")), database_now()
    control.pause(run.pk, by="ada")
    decisions.time_out_approvals(now + 5 * HOUR)
    control.resume(run.pk, now=now + 5 * HOUR)
    decisions.time_out_approvals(now + 6 * HOUR)
    assert states(run)["ask"] == "waiting"

    with pytest.raises(Conflict, match="nobody decided within 2h"):
        decide(run, now=now + 8 * HOUR)

    assert (child(run, "ask").cause, fresh(run).state) == ("timeout", "failed")


def test_a_turn_that_comes_in_a_pause_alerts_only_after_it(crew):
    run = crew.start(release())
    with pytest.raises(Conflict, match="does not ask for approval yet"):
        decide(run)
    control.pause(run.pk, by="ada")
    crew.end("build")
    assert not Alert.objects.exists()

    control.resume(run.pk, now=database_now())
    assert (states(run)["ask"], Alert.objects.get().state) == ("waiting", "open")
    control.stop(run.pk, by="ada", now=database_now())

    assert (fresh(run).state, Alert.objects.get().state) == ("stopped", "closed")
    with pytest.raises(Conflict, match="stopped by ada"):
        decide(run)


def test_it_needs_no_node_of_any_group(project):
    Crew(groups=["web"])
    task = release(of_workflow={"group": "web"})

    assert not [
        each for each in diagnosis.diagnose(task, database_now()).obstacles if "group" in each
    ]


def test_a_message_that_lacks_its_value_fails_the_step(crew):
    run = asked(crew, release(message="${build.size}"))

    assert "step build did not publish size" in child(run, "ask").reason
    assert (fresh(run).state, Approval.objects.count()) == ("failed", 0)


def token_of(project, maker, name):
    wish = tokens.TokenRequest(name=name, role="admin")
    return Actor.of_token(tokens.create(project, wish, by=maker, now=database_now())[0])


def test_the_requester_cannot_approve_by_a_token_or_a_rerun(crew, project):
    ci, laptop = token_of(project, "ada", "ci"), token_of(project, "ada", "laptop")
    minted = token_of(project, laptop.name, "minted")
    task = release(allow_requester=False)
    run, _ = requests.run_now(project, task.name, by=ci.name, now=database_now())
    tokens.revoke(project, tokens.of(project).get(name="ci").pk)
    crew.play()

    for who in ("ada", Actor("ada", True, {}), laptop, minted):
        with pytest.raises(Forbidden, match="someone else must approve"):
            decide(run, who)
    decide(run, "ada", approves=False)
    again = rerun(crew, run, by="bob")
    for who in ("ada", "bob", token_of(project, "bob", "his")):
        with pytest.raises(Forbidden):
            decide(again, who)
    decide(again, token_of(project, "cy", "hers"))

    assert crew.play() == ["ship"]


def test_a_rerun_keeps_it_only_for_the_same_question(crew):
    run = asked(crew, release())
    decide(run)
    crew.play(failing=["ship"])

    for _ in range(2):
        run = rerun(crew, run)
        assert crew.play(failing=["ship"]) == ["ship"]
    assert child(run, "ask").doer.approval.decided_by == "bob"
    release(role="admin")
    run = rerun(crew, run)

    assert (crew.play(), states(run)["ask"]) == ([], "waiting")
    with pytest.raises(Forbidden, match="needs the role admin, and yours is editor"):
        decide(run, role="editor")


def test_a_step_that_runs_again_voids_an_approval_in_a_workflow_after_it(crew):
    workflow([step("ask", approval={}), step("ship", "ask")], "inner")
    run = crew.start(
        workflow([step("build"), step("nested", "build", task="inner", when="always")])
    )
    crew.play(failing=["build"])
    decide(child(run, "nested"))
    crew.play(failing=["ship"])

    again = rerun(crew, run)

    assert crew.play() == ["build"]
    assert states(child(again, "nested")) == {"ask": "waiting", "ship": "waiting"}


@pytest.mark.mysql
def test_of_two_decisions_and_the_timeout_one_wins(crew):
    task = release(timeout="1h")
    for _ in range(8):
        run, won = asked(crew, task), []

        def attempt(approves, run=run, won=won):
            try:
                decide(run, approves=approves)
            except Conflict:
                return
            won.append("approved" if approves else "rejected")

        time_out = partial(decisions.time_out_approvals, database_now() + 2 * HOUR)
        together(partial(attempt, True), partial(attempt, False), time_out)

        assert (won or ["timeout"]) == [child(run, "ask").cause]
        assert crew.play() == ["ship"] * (won == ["approved"])
    assert not Run.objects.unfinished().exists()
