import re
from datetime import UTC, datetime, timedelta

import pytest
from django.test import Client

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.webui.pages.support import count_queries, file_of, start, words
from tickwork.core.cluster import services
from tickwork.core.db.clock import database_now
from tickwork.core.models import Node, Role
from tickwork.core.planning import hold
from webui.pages.urls import project_pages

PAGES = ["/tasks", "/tasks/new", "/tasks/job", "/tasks/job/edit", "/runs", "/nodes", "/scripts"]
GUARDED = [
    "/" + re.sub("<.*?>", "1", str(route.pattern))
    for route in project_pages
    if route.name != "sign_out"
]


def test_every_route_is_behind_the_login(client, project):
    for path in GUARDED:
        answers = [client.get(path), client.post(path)]
        allowed = [answer for answer in answers if answer.status_code != 405]
        assert allowed, path
        assert all(answer.url.startswith("/login") for answer in allowed), path


def test_a_live_page_whose_session_has_ended_is_told_to_reload(client, project):
    assert client.get("/runs", headers={"HX-Request": "true"})["HX-Refresh"] == "true"


def test_a_button_needs_a_post_with_its_token(ada):
    task = define()
    strict = Client(enforce_csrf_checks=True)
    strict.force_login(ada)

    assert strict.get("/tasks/job/resume").status_code == 405
    assert "This form has expired" in words(strict.post("/tasks/job/pause", {"reason": "x"}))
    assert not fresh(task).paused


@pytest.mark.parametrize("origin", ["https://example.com/", "//example.com", "tasks", "/a\nb"])
def test_a_button_leads_back_only_to_the_console(console, origin):
    assert console.post("/release", {"next": origin}).url == "/"


def test_a_poll_leaves_a_message_for_the_next_page(console):
    console.post("/tasks/gone/run")

    poll = console.get("/tasks", headers={"HX-Request": "true", "HX-Trigger": "poller"})

    assert "no task named 'gone'" not in words(poll)
    assert "no task named 'gone'" in words(console.get("/tasks"))


def test_pages_allow_only_their_own_files(console):
    policy = console.get("/tasks")["Content-Security-Policy"]

    assert set(re.findall("'.*?'", policy)) == {"'self'", "'none'"}
    assert "default-src 'none'" in policy


def test_every_page_shows_the_banners_while_they_hold(console):
    define()
    PaperNode("shared")
    Node.objects.update(isolates_tasks=False)
    hold.hold(by="ada", reason="restoring")
    banners = ["restoring", "No monitor is running", "On shared, tasks are not confined"]
    for path in [*PAGES, "/banners"]:
        text = words(console.get(path))
        assert all(banner in text for banner in banners), path

    hold.release(by="ada")
    services.beat(Role.MONITOR, "watcher", database_now())
    Node.objects.update(state="stopped")

    assert not any(banner in words(console.get("/tasks")) for banner in banners)


@pytest.mark.parametrize(
    ("zone", "shown"), [("Asia/Tokyo", "18:30:00"), ("UTC", "09:30:00"), ("Nowhere", "09:30:00")]
)
def test_times_are_in_the_viewers_zone_with_utc_at_hand(console, zone, shown):
    define(at=datetime(2090, 1, 31, 9, 30, tzinfo=UTC))
    console.cookies["tickwork_zone"] = zone

    page = console.get("/tasks")

    assert f"31 Jan 2090, {shown}" in words(page)
    assert '2090-01-31 09:30:00 UTC">' in page.text


@pytest.mark.parametrize("path", ["/tasks/x", "/tasks/x/edit", "/runs/7", f"/runs/{10**30}", "/x"])
def test_what_does_not_exist_is_a_404_page(console, path):
    page = console.get(path)

    assert page.status_code == 404
    assert "There is no" in words(page)


def test_the_number_of_queries_does_not_grow_with_the_rows(console):
    def add(name):
        console.post("/scripts", {"file": file_of(f"{name}.sh", name.encode())})
        node = PaperNode(name)
        hold.hold(by="ada")
        hold.release(by="ada")
        services.beat(Role.WEB, name, database_now())
        task = define(name, script=f"{name}.sh", concurrency=None)
        node.finish(start(task, node)[1])
        start(task, node)
        for each in (task, job):
            request_run(each, not_before=database_now() + timedelta(hours=1))
        node.finish(run.attempts.open().get(), exit_code=1)
        node.claim()

    job = define(retries=10, retry_delay=0)
    run, _ = start(job, PaperNode())
    paths = [*PAGES, f"/runs/{run.pk}"]
    add("first")
    few = [count_queries(console, path) for path in paths]
    for name in ("second", "third", "fourth"):
        add(name)

    assert [count_queries(console, path) for path in paths] == few
