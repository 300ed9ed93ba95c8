from tests.support.teams import api_as, make_project
from tickwork.common.errors import TooFast
from tickwork.core.projects import rates


def test_a_projects_scrape_counts_against_its_rate(project, monkeypatch):
    def refuse(counted):
        raise TooFast(f"{counted.name} asks too often.")

    monkeypatch.setattr(rates, "count_request", refuse)

    response = api_as(make_project("team"), "viewer").client.get("/metrics")

    assert (response.status_code, response.json()["detail"]) == (429, "team asks too often.")
