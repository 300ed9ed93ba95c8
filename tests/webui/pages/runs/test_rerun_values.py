"""A run's page shows the values that it really got."""

from tests.support.domain import define, request_run
from tests.support.teams import api_as
from tests.tickwork.core.runs.workflows.support import Crew
from tests.webui.pages.support import words


def test_a_rerun_shows_its_original_and_that_ones_values(console, project):
    crew = Crew()
    first = crew.start(define("first"))
    crew.end("", outputs={"dir": "2030"})
    run = crew.start(define(params={"region": "eu"}), after=[first.pk])
    crew.end("")
    define(params={"region": "us"})

    again = api_as(project, "operator").post(f"/runs/{run.pk}/rerun", status=201)
    crew.take()

    assert (again["rerun_of"], again["after"]) == (run.pk, [first.pk])
    assert again["params"] == {"region": "eu"}
    page = words(console.get(f"/runs/{again['id']}"))
    assert all(text in page for text in (f"Rerun of Run #{run.pk}", "region=eu", "dir=2030"))


def test_a_run_whose_values_no_longer_fit_has_a_page(console, project):
    run = request_run(define(params={"region": "eu"}), params={"region": "us"})
    define(params={"region": 1})

    assert "region=us" in words(console.get(f"/runs/{run.pk}"))
