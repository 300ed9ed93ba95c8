"""Watched jobs: which record each due time gets, and what a ping becomes."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.domain import PaperNode, define, fresh, request_run
from tickwork.common.errors import Conflict, Invalid
from tickwork.core.cluster import uptime
from tickwork.core.definitions import calendars, tasks, watched
from tickwork.core.importing.crontabs import taking_over
from tickwork.core.logs import logs
from tickwork.core.maintenance.transfer import freezing
from tickwork.core.models import Alert, Attempt, Presence, Project, QueueEntry, Run, Uptime, Watch
from tickwork.core.planning import planning
from tickwork.core.planning.watched_jobs import checks, ping_keys, pings
from tickwork.core.planning.watched_jobs.pings import Answer, Ping
from tickwork.core.reports import diagnosis
from tickwork.core.runs import control
from tickwork.core.submitting import backfill, requests

NOON = datetime(2020, 3, 28, 12, tzinfo=UTC)
A, B = "a" * 36, "b" * 36


def at(minutes):
    return NOON + timedelta(minutes=minutes)


class Job:
    """Times are in minutes after noon. It is created half a minute before."""

    def __init__(self, project):
        self.project = project
        Uptime.objects.create(server="web", since=at(-60), until=at(10_000))

    def define(self, *, now=-0.5, **fields):
        schedule = {} if "every" in fields else {"cron": "0 * * * *"}
        fields = {"command": None, "ping": {"grace": "10m"}, **schedule, **fields}
        self.task = define(now=at(now), **fields)
        self.key = ping_keys.unseal(Watch.objects.get(task=self.task))

    def ping(self, minutes, action="success", **fields):
        return pings.receive(
            [Ping("default", self.key, action, at(minutes), **fields)], at(minutes)
        )

    def records(self, minutes):
        """Each one's due time or None, its state, and how many it stands for if several."""
        checks.record_lack_of_pings(at(minutes))
        return [
            (run.planned_at and (run.planned_at - NOON).total_seconds() / 60, run.state)
            + (run.count,) * (run.count > 1)
            for run in self.task.runs.order_by("due_at", "pk")
        ]

    def outage(self, since, until):
        Uptime.objects.update(until=at(since))
        Uptime.objects.create(server="next", since=at(until), until=at(10_000))


@pytest.fixture
def job(project):
    return Job(project)


def log_of(attempt):
    return "".join(logs.pages(attempt.pk))


def test_each_due_time_has_one_record_and_other_pings_are_extra_runs(job):
    job.define()
    for minutes in (-0.2, 30, 69.9, 131, 180, 181):
        job.ping(minutes)

    assert job.records(249) == [
        *((0, "succeeded"), (None, "succeeded"), (60, "succeeded")),
        *((120, "missed"), (None, "succeeded"), (180, "succeeded"), (None, "succeeded")),
    ]
    assert Alert.objects.get(event="missed").closed_at == at(131)
    assert job.records(431)[-1] == (240, "missed", 4)
    assert (planning.next_moment(), QueueEntry.objects.count()) == (None, 0)


def test_a_grace_longer_than_the_period_hides_no_miss(job):
    job.define(cron="* * * * *")
    for minutes in (0.01, 2.01, 4.1, 4.6, *range(5, 12)):
        job.ping(minutes)

    assert job.records(11.5) == [(n, "missed" if n == 1 else "succeeded") for n in range(12)]


def test_an_end_that_is_sent_again_vouches_for_no_other_due_time_or_run(job):
    job.define(cron="* * * * *")
    job.ping(0, "start")  # It dies, and the next never starts.
    job.ping(2, "start")
    for minutes in (2.1, 2.2):
        job.ping(minutes)

    assert job.records(11.5) == [
        *((0, "failed"), (1, "missed"), (2, "succeeded"), (None, "succeeded"))
    ]


def test_a_period_with_no_set_start_takes_a_ping_at_any_time_in_it(job):
    job.define(every="1h", now=0)
    for minutes in (37, 97, 100, 157):
        job.ping(minutes)

    records = job.records(251)
    assert [each for each in records if each[0]] == [
        *((60, "succeeded"), (120, "succeeded"), (180, "succeeded"), (240, "missed"))
    ]


def test_a_clock_change_and_a_calendar_miss_nothing(job, project):
    calendars.save(project, {"name": "closed", "dates": ["2020-03-30"]}, by="ada", now=NOON)
    job.define(cron="30 2 * * *", timezone="Europe/Berlin", calendars=["closed"])
    job.ping(13 * 60)  # There is no 02:30 that night, and cron runs the job at 03:00.

    assert [state for _, state in job.records(3 * 24 * 60)] == ["succeeded", "skipped", "missed"]


def test_rid_pairs_overlapping_runs_and_a_repeat_changes_nothing(job):
    job.define(timeout="3h", success_codes=[0, 4])
    define("after", on=[{"task": "job", "when": "failure"}], now=NOON)
    sent = [
        (0, "start", A, None, ""),
        (60, "start", B, None, ""),
        (70, "success", B, 3, "bad"),
        (90, "success", A, 4, "done\0\n"),
    ]
    job.ping(-0.4, "log", text="early")
    for minutes, action, rid, code, text in sent:
        for _ in range(2):
            job.ping(minutes, action, rid=rid, exit_code=code, text=text)
    job.ping(90.1, "start", rid=A)

    assert job.records(100) == [(0, "succeeded"), (60, "failed")]
    first, second = Attempt.objects.order_by("pk")
    assert (first.finished_at - first.started_at, second.exit_code) == (timedelta(minutes=90), 3)
    assert (log_of(first), log_of(second)) == ("early\ndone\0\n", "bad\n")
    assert Run.objects.filter(task__name="after").count() == 1

    job.ping(120, rid=A, text="again")
    assert job.records(121)[2:] == [(120, "succeeded")]
    assert log_of(Attempt.objects.latest("pk")) == "again\n"


def test_all_of_a_run_can_come_in_one_batch(job):
    job.define(max_log=1024)
    sent = [("start", ""), ("start", ""), ("log", "a"), ("fail", "b" * 2000)]
    batch = [Ping("default", job.key, action, NOON, text=text) for action, text in sent]
    strangers = [Ping("other", job.key, "fail", NOON), Ping("default", A, "fail", NOON)]

    assert pings.receive(batch + strangers, NOON) == [Answer.TAKEN] * 4 + [Answer.UNKNOWN] * 2
    assert job.records(1) == [(0, "failed")]
    attempt = Attempt.objects.with_log_complete().get()
    assert attempt.log_complete
    assert log_of(attempt).startswith("a\n" + "b" * 1022 + "\n[tickwork] the log has reached")


def test_a_long_log_that_comes_before_its_run_keeps_its_start_and_its_end(job):
    job.define()
    for letter in "abcd":
        job.ping(0, "log", text=letter * 99_999)
    job.ping(0)

    notice = "[tickwork] some output is left out here"
    assert log_of(Attempt.objects.get()) == f"{'a' * 99_999}\n\n{notice}\n{'d' * 99_999}\n"


def test_a_start_with_no_end_times_out_and_a_late_end_is_shown(job):
    job.define()
    job.ping(5, "start", rid=A)
    assert job.records(14.9) == [(0, "running")]
    assert job.records(15) == [(0, "failed")]

    job.ping(50, rid=A, exit_code=0, text="slow")

    attempt = Attempt.objects.get()
    assert (attempt.cause, attempt.late_result) == ("timeout", "succeeded: exited with code 0")
    assert (log_of(attempt), job.records(51)) == ("slow\n", [(0, "failed")])
    assert Alert.objects.filter(event="failed").exists()


def test_an_outage_is_not_held_against_the_job(job):
    job.define()
    job.ping(0)
    job.outage(5, 150)
    uptime.note_refusals(uptime.Outage(at(245), at(245.01)))

    assert job.records(251) == [
        *((0, "succeeded"), (60, "skipped", 2), (180, "missed"), (240, "skipped"))
    ]
    assert [(alert.event, alert.count) for alert in Alert.objects.all()] == [("missed", 1)]


def test_a_start_whose_end_may_have_been_lost_in_an_outage_alerts_and_says_so(job):
    job.define(timeout="30m")
    job.ping(0, "start", rid=A)
    job.outage(5, 6)

    assert job.records(29) == [(0, "running")]
    assert job.records(30) == [(0, "crashed")]
    alert = Alert.objects.get()
    assert alert.event == "crashed"
    assert "it is not known how it ended: Tickwork could not take pings until" in alert.summary

    job.ping(40, rid=A, exit_code=0)
    attempt = Attempt.objects.get()
    assert (attempt.cause, attempt.late_result) == ("outage", "succeeded: exited with code 0")


def test_nothing_is_judged_while_no_web_node_vouches_for_the_time(job):
    job.define()
    Uptime.objects.update(until=at(9))
    assert job.records(500) == []

    uptime.note_serving("web", at(500))
    assert job.records(500) == [(0, "skipped", 9)]


def test_a_move_excuses_its_own_time_and_keeps_an_open_run(job, project):
    job.define(timeout="1d")
    job.ping(0, "start", rid=A)
    Project.objects.update(presence=Presence.LEAVING)
    freezing.freeze(project, wait=0, may_lose_output=False, on_wait=print)
    assert (job.ping(60), job.records(100)) == ([Answer.FROZEN], [(0, "running")])

    Project.objects.update(presence=Presence.HERE)
    freezing.thaw(project)
    job.ping(101, rid=A)
    assert job.records(102) == [(0, "succeeded"), (60, "skipped")]


def test_a_pause_an_edit_and_a_deletion_leave_no_due_time_without_a_record(job, project):
    job.define()
    key = job.key
    tasks.set_paused(project, "job", True, tasks.Pause(until=at(150)), by="ada", now=at(5))
    job.ping(60)
    planning.plan_due(at(150))
    job.define(now=181, description="edited")
    job.ping(182)
    job.define(now=241, cron="30 * * * *")
    job.ping(270, "start")
    tasks.delete(project, "job", by="ada", now=at(275))

    assert job.records(1000) == [
        *((0, "skipped"), (None, "succeeded"), (180, "succeeded")),
        *((240, "skipped"), (270, "stopped")),
    ]
    assert (job.key, job.ping(276)) == (key, [Answer.UNKNOWN])


def test_nothing_can_run_or_steer_it(job, project):
    job.define()
    job.ping(0)
    job.ping(60, "start")
    ended, running = job.task.runs.order_by("pk")
    past = backfill.Range(start=at(-600), end=NOON)
    for refused in (
        lambda: request_run(job.task),
        lambda: requests.rerun(ended.pk, by="ada", now=NOON),
        lambda: backfill.preview(project, "job", past, now=NOON),
        lambda: control.stop(running.pk, by="ada", now=NOON),
        lambda: control.pause(running.pk, by="ada"),
    ):
        with pytest.raises(Conflict, match="watched job"):
            refused()
    with pytest.raises(Invalid, match="watched job"):
        define("flow", command=None, steps=[{"name": "a", "task": "job"}])
    assert diagnosis.diagnose(fresh(job.task), at(61)).obstacles == []  # It needs no node.


@pytest.mark.parametrize(
    ("fields", "at_fault"),
    [
        ({"command": "true"}, "command"),
        ({"cron": None}, "ping"),
        ({"ping": {"grace": 0}}, "ping"),
        ({"retries": 2}, "retries"),
        ({"workdir": "here"}, "workdir"),
    ],
)
def test_a_senseless_definition_is_refused(job, fields, at_fault):
    with pytest.raises(Invalid) as refusal:
        job.define(**fields)
    assert refusal.value.problems.keys() == {at_fault}


def test_a_task_that_is_in_use_cannot_become_watched(job):
    request_run(define())
    with pytest.raises(Invalid, match="has not ended"):
        job.define()
    define("flow", command=None, steps=[{"name": "a", "task": "job"}])
    with pytest.raises(Invalid, match="A workflow runs this task"):
        job.define()


def test_taking_over_keeps_the_history_and_shows_a_further_ping(job, project):
    job.define(ping={"command": "cat", "shell": "/bin/bash"}, stdin="in", user="ana")
    job.ping(0, "start", rid=A)

    def take_over():
        return taking_over.take_over(project, "job", taking_over.Takeover(), by="ada", now=at(2))

    with pytest.raises(Conflict, match="stays watched"):
        take_over()
    assert fresh(job.task).spec.ping
    PaperNode(users=["ana"], now=at(2))
    task = take_over()
    job.ping(3, rid=A)

    def warning(minutes):
        return watched.runs_twice(task, Watch.objects.get(), at(minutes))

    spec = task.spec
    assert (spec.command, spec.shell, spec.stdin, spec.user) == ("cat", "/bin/bash", "in", "ana")
    assert (warning(4), task.next_at) == ("", at(60))
    planning.plan_due(at(60))
    job.ping(60, "start", rid=B)
    assert job.records(75) == [(0, "succeeded"), (60, "queued")]
    assert "runs twice" in warning(119)
    assert not warning(131)
