import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.domain import PaperNode, define, request_run
from tests.webui.api.support import Api
from tests.webui.pages.support import form_values, problems, start, words
from tickwork.core.accounts import tokens
from tickwork.core.db.clock import database_now
from tickwork.core.models import Task
from tickwork.core.planning import planning
from webui.pages.layout import ZONE_COOKIE

ZONE = "Asia/Tokyo"
PAST_END = {"reason": "Upgrade", "end": "time", "until": "2020-01-01T02:00"}


@pytest.fixture(autouse=True)
def in_tokyo(console):
    console.cookies[ZONE_COOKIE] = ZONE


def test_a_refused_pause_end_is_explained_in_the_viewers_zone_and_the_forms_words(console):
    define()
    bulk = {"action": "pause", "task": "job", "confirmed": "", **PAST_END}

    alone = problems(console.post("/tasks/job/pause", PAST_END))["until"]
    among_others = words(console.post("/tasks/~actions", bulk))

    now = re.fullmatch(f"This time has passed: it is now (.+) {ZONE}.", alone)[1]
    assert abs(datetime.fromisoformat(f"{now}+09:00") - database_now()) < timedelta(minutes=10)
    assert "Nothing was changed. Resume at: This time has passed" in among_others
    assert "UTC" not in among_others


def test_a_stored_reason_is_shown_in_the_viewers_zone_and_stays_utc_in_the_api(console):
    task = define(every=60, misfire="skip", timezone=ZONE)
    planning.plan_due(database_now() + timedelta(minutes=10))
    run = task.runs.get(state="missed")

    for path in ("/runs", f"/runs/{run.pk}", "/tasks/job", "/alerts"):
        page = words(console.get(path))
        assert re.search(rf"the last at [-\d]+ [:\d]+ {ZONE}", page), path
        assert "UTC" not in page, path
    api = Api(tokens.create_for_superuser("deploy"))
    assert api.get(f"/runs/{run.pk}")["reason"].endswith(" UTC)")


def test_the_audit_log_shows_the_times_in_an_entry_in_the_viewers_zone(console):
    define(at="2040-01-01 2:00")

    assert f"at 2040-01-01 11:00:00 {ZONE}" in words(console.get("/settings/audit"))


def test_the_task_form_takes_times_as_typed_and_refers_to_fields_by_their_labels(console):
    form = form_values(console.get("/tasks/new")) | {"name": "job", "timezone": ZONE}
    form |= {"routine": "command", "command": "true", "schedule": "at", "at": "1 Jan 2040 2pm"}

    refused = console.post("/tasks/new", form | {"start_at": "2040-1-2 2:00"})
    console.post("/tasks/new", form)

    assert problems(refused) == {"at": "This time is outside the window from “Start” to “End”."}
    assert Task.objects.get().spec.at == datetime(2040, 1, 1, 5, tzinfo=UTC)


def test_the_run_filter_takes_an_hour_of_one_digit(console):
    run = request_run(define(), now=datetime(2026, 12, 30, 17, 30, tzinfo=UTC))

    assert f"#{run.pk}" in words(console.get("/runs?since=2026-12-31 2:00"))
    assert f"#{run.pk}" not in words(console.get("/runs?since=2026-12-31 3:00"))


def test_pause_is_offered_only_where_it_would_work(console):
    task = define(pause_mode="never")
    running, _ = start(task, PaperNode())
    queued = request_run(task)

    assert f"/runs/{running.pk}/pause" not in console.get(f"/runs/{running.pk}").text
    assert f"/runs/{queued.pk}/pause" in console.get(f"/runs/{queued.pk}").text


def test_what_is_new_starts_in_the_viewers_zone_and_a_clone_keeps_its_own(console):
    define()

    def zone_at(path):
        return re.search(r'name="timezone"[^>]* value="(.*?)"', console.get(path).text)[1]

    for path in ("/tasks/new", "/tasks/~import", "/calendars/new"):
        assert zone_at(path) == ZONE, path
    assert zone_at("/tasks/new?clone=job") == zone_at("/tasks/job/edit") == "UTC"
    console.post("/calendars/new", {"name": "closed", "timezone": ZONE, "dates": "24.12.2030"})
    assert zone_at("/calendars/closed/edit") == ZONE
