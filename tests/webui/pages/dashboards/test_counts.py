"""Every count that is a link leads to just what it counts."""

import html
import re
from datetime import timedelta
from urllib.parse import urljoin

import pytest
from django.utils.html import strip_tags

from tests.support.domain import PaperNode, define, request_run
from tests.support.teams import make_project
from tests.tickwork.core.runs.workflows.support import Crew, step, workflow
from tests.webui.pages.support import words
from tickwork.core.db import scanning
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import calendars, tasks
from tickwork.core.gateway import nodes
from tickwork.core.models import Attempt, Run
from tickwork.core.planning import planning
from tickwork.core.reports import attention
from tickwork.core.reports.statistics import rolling
from tickwork.core.reports.statistics.counted import FIGURES
from tickwork.core.runs import control
from tickwork.core.submitting import backfill, requests
from webui.pages.dashboards import counted, overview
from webui.pages.dashboards import nodes as node_pages


@pytest.fixture
def crew(project):
    return Crew(groups=("default", "gpu"), slots=50)


def end(crew, *exit_codes):
    for code in exit_codes:
        crew.finish(crew.claim(1)[0], exit_code=code)


@pytest.fixture
def history(project, crew):
    """Endings of every kind that is counted in a way of its own."""
    asked = {"by": "ada", "now": database_now()}
    flaky = define("flaky", retries=2, retry_delay=0)
    request_run(flaky), request_run(flaky)
    end(crew, 1, 1, 0, 1, 1, 1)

    calendars.save(project, {"name": "off", "dates": ["2020-01-02", "2020-01-03"]}, **asked)
    define("daily", cron="@daily", calendars=["off"], group="gpu")
    days = backfill.BackfillRequest(start="2020-01-01T00:00", end="2020-01-05T00:00")
    backfill.start(project, "daily", days, **asked)
    end(crew, 1, 0, 1)

    for _ in range(2):
        requests.submit(project, {"command": "false"}, **asked)
    end(crew, 1, 1)
    define("part")
    crew.start(workflow([step("a"), step("b", task="part"), step("c", "a b")]))
    crew.play(failing=["a", "b"])
    crew.start(define("everywhere", broadcast=True))
    crew.play(failing=["node-1"])
    control.stop(request_run(flaky).pk, **asked)

    define("late", every="1m", misfire="skip", now=asked["now"] - timedelta(minutes=30))
    planning.plan_due(asked["now"])
    tasks.delete(project, "late", **asked)

    lost = PaperNode("lost", groups=("far",))
    request_run(define("far", group="far", retries=1, retry_delay=0))
    [attempt] = lost.claim()
    nodes.declare_crashed(lost.session_id, beats=1, now=database_now())
    lost.finish(attempt)

    make_project("shop")
    request_run(define("flaky", project="shop"))
    end(crew, 1)
    rolling.roll_up(database_now())


def links(page):
    """The address and the text of each link."""
    found = re.findall(r'<a [^>]*href="([^"]+)"[^>]*>(.*?)</a>', page.text, re.S)
    here = page.wsgi_request.get_full_path()
    return [
        (urljoin(here, html.unescape(to)), strip_tags(text.replace("<", " <")))
        for to, text in found
    ]


def counts(page):
    """The links to lists whose text has a count, with that."""
    return {
        (address, int(number[1]))
        for address, text in links(page)
        if re.match(r"/(runs|tasks|statistics)\?", address)
        and (number := re.search(r"(?<!\S)(\d+)(?!\S)", text))
    }


def listed(console, address):
    """The rows on all its pages. The record of several due times counts for each."""
    page = console.get(address)
    assert page.status_code == 200, address
    body = page.text.partition("<tbody>")[2]
    count = body.count("<tr>") + sum(int(n) - 1 for n in re.findall(r'stands for">.(\d+)', body))
    following = [to for to, text in links(page) if text.strip() in ("Older", "Look further")]
    return count + sum(listed(console, to) for to in following)


def test_the_counts_of_the_statistics(console, history, monkeypatch):
    monkeypatch.setattr(counted, "PAGE_SIZE", 7)
    monkeypatch.setattr(scanning, "FIRST_REACH", 9)
    scopes = ["", "task=flaky", "task=flow", "task=part", "node=lost", "group=gpu"]
    found = {each for scope in scopes for each in counts(console.get(f"/statistics?{scope}"))}

    assert {(address, listed(console, address)) for address, _ in found} == found
    assert {address.rpartition("list=")[2] for address, _ in found} == {
        *("executions", "failures", "cause.exit_code", "cause.children", "cause.node_lost"),
        *("run.succeeded", "run.failed", "run.stopped", "run.skipped", "run.missed"),
        *("succeeded_on_retry", "late_results", "late_successes"),
    }
    assert counted.TITLES.keys() == FIGURES.keys()


def test_the_counts_of_the_overview(console, project, crew, history, monkeypatch):
    monkeypatch.setattr(attention, "MOST_OF_A_KIND", 1)
    monkeypatch.setattr(overview, "MOST_ROWS", 1)
    busy = workflow([step("a"), step("b"), step("c", "a"), step("d", group="nowhere")], "busy")
    crew.start(busy)
    control.pause(request_run(busy).pk, by="ada")
    define("resting", cron="@daily", paused=True)
    page = console.get("/")

    found = counts(page)

    assert {(address, listed(console, address)) for address, _ in found} == found
    assert {re.search(r"(state|attention)=(\w+)", address)[2] for address, _ in found} >= {
        *("running", "paused", "queued", "waiting", "active", "failing", "one_off")
    }
    monkeypatch.setattr(attention, "MOST_OF_A_KIND", 8)
    [(of_backfill, count)] = [each for each in counts(console.get("/")) if "backfill" in each[0]]
    assert listed(console, of_backfill) == count == 2
    [lost_runs] = [address for address, text in links(page) if "Lost runs" in text]
    assert listed(console, lost_runs) == 1


def test_the_rest_of_what_a_node_runs_is_on_its_page(console, crew, monkeypatch):
    monkeypatch.setattr(node_pages, "RUNS_IN_A_ROW", 1)
    run = crew.start(workflow([step("a"), step("b"), step("c")]))
    control.pause(run.children.first().pk, by="ada")

    [address] = [to for to, text in links(console.get("/nodes")) if "and 2 more" in text]

    assert console.get(address).text.count('class="chip') == 3


def test_a_list_says_how_many_of_its_rows_have_expired(console, crew):
    first, _ = request_run(define()), request_run(define())
    end(crew, 1, 1)
    rolling.roll_up(database_now())
    Attempt.objects.filter(run=first).delete()
    Run.objects.filter(pk=first.pk).delete()

    for key in ("failures", "run.failed"):
        assert "Of those, 1 has expired" in words(console.get(f"/statistics?list={key}"))
