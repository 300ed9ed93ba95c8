"""Finding tasks, acting on many, and a task's record, pause, versions and backfill."""

import html
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.webui.pages.support import count_queries, problems, start, words
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.models import Run, Task
from webui.pages.layout import PAGE_SIZE, ZONE_COOKIE
from webui.pages.tasks.task_versions import VERSIONS_A_PAGE


def listed(console, query):
    return re.findall(r'class="name" href="/tasks/(.*?)"', console.get(f"/tasks?{query}").text)


def run_to_end(task, node, exit_code=0, seconds=1):
    _, attempt = start(task, node)
    node.finish(attempt, exit_code=exit_code, now=attempt.started_at + timedelta(seconds=seconds))


def hidden_fields(page):
    form = page.text.partition("<main")[2].partition("</main>")[0]
    fields = {}
    for name, value in re.findall(r'type="hidden" name="(.*?)"(?: value="(.*?)")?>', form):
        fields.setdefault(name, []).append(html.unescape(value))
    return fields


def test_search_and_filters_combine(console):
    node = PaperNode()
    broken = define("broken", command="pg_dump 100%", tags=["db", "night"], every="2h")
    mended = define("mended", description="Größe prüfen", tags=["db"], every="1h")
    define("resting", group="gpu", paused=True, tags=["DB"])
    for task, exit_code in [(broken, 0), (broken, 1), (mended, 1), (mended, 0)]:
        run_to_end(task, node, exit_code)
    start(broken, node)
    expected = {
        "q=PG_DUMP+night": ["broken"],
        "q=%25": ["broken"],
        "q=GRÖSSE": ["mended"],
        "q=timezone": [],
        "q=%00x&group=%00&tag=%00": [],
        "tag=db": ["broken", "mended"],
        "tag=db&tag=night": ["broken"],
        "group=gpu": ["resting"],
        "state=failing": ["broken"],
        "state=running": ["broken"],
        "state=paused": ["resting"],
        "state=paused&tag=db": [],
        "state=scheduled&order=next": ["mended", "broken"],
        "state=unscheduled": [],
    }

    assert {query: listed(console, query) for query in expected} == expected
    assert "State: Use one of" in words(console.get("/tasks?state=odd"))


def test_filters_follow_edits_and_deletions(console, project):
    define("a", tags=["old"])
    define("a", tags=["new"])
    define("b", tags=["gone"], group="lost")
    tasks.delete(project, "b", by="ada", now=database_now())

    assert (listed(console, "tag=old"), listed(console, "tag=new")) == ([], ["a"])
    assert not re.search("gone|lost", words(console.get("/tasks")))


def test_pages_make_a_fixed_number_of_queries(console):
    node = PaperNode()

    def grow_and_count(names):
        for name in names:
            run_to_end(define(name, tags=[name], every="1h"), node)
            run_to_end(define(description=name), node)
        paths = ["/tasks", "/tasks?state=scheduled&q=true", "/tasks/job", "/tasks/job/versions"]
        return [count_queries(console, path) for path in [*paths, "/tasks/job/versions/1"]]

    assert grow_and_count("a") == grow_and_count("bcdef")


def test_a_task_shows_its_success_rate_and_durations(console):
    task, node = define(), PaperNode()
    for exit_code, seconds in [(0, 10), (0, 30), (1, 2), (0, 500)]:
        run_to_end(task, node, exit_code, seconds)
    request_run(task)

    page = console.get("/tasks/job")

    assert "Success rate 75% 3 of the last 4 Usual duration 30s" in words(page)
    assert re.findall(r'class="bar (\w+)" x="[\d.]+%"', page.text) == [
        *["succeeded"] * 2,
        "failed",
        "succeeded",
    ]
    assert 'href="/tasks/new?clone=job"' in page.text


def test_a_pause_needs_a_reason_and_ends_in_the_viewers_zone(console):
    task = define(every="1h")
    console.cookies[ZONE_COOKIE] = "Asia/Tokyo"
    form = {"reason": "<b>Upgrade", "end": "time", "until": "2090-01-01T09:00"}

    for field, text in [("reason", " "), ("until", ""), ("until", "2001-01-01T00:00")]:
        assert list(problems(console.post("/tasks/job/pause", form | {field: text}))) == [field]
    assert not fresh(task).paused
    console.post("/tasks/job/pause", form)

    assert fresh(task).paused_until == datetime(2090, 1, 1, tzinfo=UTC)
    assert 'value="2090-01-01T09:00"' in console.get("/tasks/job/pause").text
    for path in ("/tasks", "/tasks/job"):
        assert re.search("Paused by ada.*<b>Upgrade", words(page := console.get(path)))
        assert "<b>" not in page.text


def test_a_bulk_action_says_what_it_will_do_and_what_it_did(console):
    define("a")
    define("b", params={"day": {"required": True}})

    asked = console.post("/tasks/~actions", {"action": "run", "task": ["a", "b"], "next": "/tasks"})

    assert "Run 1 task?" in words(asked)
    assert "Left out b It needs a value for day." in words(asked)
    assert not Run.objects.exists()
    done = console.post("/tasks/~actions", hidden_fields(asked), follow=True)
    assert "Queued a run of 1 task: a." in words(done)
    assert Run.objects.get().task.name == "a"


def test_all_that_match_are_chosen_across_pages(console):
    for number in range(PAGE_SIZE + 1):
        define(f"job-{number}")
    define("other")
    asked = console.post("/tasks/~actions?q=job", {"action": "pause", "all": "on", "task": "job-1"})
    form = hidden_fields(asked)

    assert list(problems(console.post("/tasks/~actions", form))) == ["reason"]
    console.post("/tasks/~actions", form | {"reason": "Upgrade", "end": "1 hour"})

    assert Task.objects.get(paused_until=None).name == "other"


@pytest.mark.django_db(transaction=True)
def test_a_move_is_refused_if_a_task_changed_since_it_was_shown(console):
    a, _ = define("a"), define("b")
    asked = console.post("/tasks/~actions", {"action": "move", "task": ["a", "b"]})
    define("b", group="db")

    refused = console.post("/tasks/~actions", hidden_fields(asked) | {"group": "gpu"})

    assert "Nothing was changed. The task b is no longer at version 1" in words(refused)
    assert fresh(a).spec.group == "default"
    console.post("/tasks/~actions", hidden_fields(refused) | {"group": "gpu"})
    assert listed(console, "group=gpu") == ["a", "b"]


def test_versions_show_what_changed_across_pages(console):
    for number in range(VERSIONS_A_PAGE + 1):
        define(command=f"cd /\necho <i>{number}", env={"A": "1"})

    assert "Version 2 command tester" in words(console.get("/tasks/job/versions"))
    assert "Version 1 Created tester" in words(console.get("/tasks/job/versions?page=2"))
    page = console.get("/tasks/job/versions/2")
    assert "1 line added, 1 removed" in words(page)
    assert "+ echo <i>1" in words(page)
    assert "<i>" not in page.text
    assert console.get("/tasks/job/versions/99").status_code == 404


@pytest.mark.django_db(transaction=True)
def test_a_restore_is_a_new_version_unless_someone_saved_meanwhile(console):
    task = define(command="one")
    define(command="two")
    path = "/tasks/job/versions/1/restore"
    asked = console.get(path)
    define(command="three")

    refused = console.post(path, hidden_fields(asked))

    assert "tester saved version 3" in words(refused)
    assert "command: three" in words(refused)
    done = console.post(path, hidden_fields(refused), follow=True)
    assert "Restored version 1 as version 4." in words(done)
    assert (fresh(task).spec.command, fresh(task).definition.author) == ("one", "ada")
    assert "There is nothing to restore" in words(console.get(path))


def test_a_backfill_queues_only_what_it_has_counted_and_only_once(console):
    define(cron="@daily", params={"rows": 10})
    path = "/tasks/job/backfill"
    form = {"start": "2020-01-01T00:00", "end": "2020-01-03T00:00", "param_rows": "5"}

    counted = console.post(path, form)
    assert "Queue 3 runs" in words(counted)
    [seen] = re.findall(r'name="confirmed" value="(.*?)"', counted.text)
    form |= hidden_fields(counted) | {"confirmed": seen}
    assert "Queue 9 runs" in words(console.post(path, form | {"end": "2020-01-09T00:00"}))
    assert not Run.objects.exists()

    console.post(path, form)
    console.post(path, form)

    assert [run.params for run in Run.objects.all()] == [{"rows": 5}] * 3


@pytest.mark.parametrize(
    ("fields", "end", "why"),
    [
        ({"every": 1}, "2020-02-01T00:00", "at most 10,000 due times"),
        ({"every": 1}, "2090-01-01T00:00", "must be past"),
        ({"cron": "@yearly"}, "2020-02-01T00:00", "nothing to run"),
        ({}, "2020-02-01T00:00", "has no schedule"),
    ],
)
def test_a_backfill_that_cannot_be_made_says_why(console, fields, end, why):
    define(**fields)

    page = console.post("/tasks/job/backfill", {"start": "2020-01-02T00:00", "end": end})

    assert why in words(page)
    assert 'name="confirmed"' not in page.text
