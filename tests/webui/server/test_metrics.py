import json
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.test import Client

from tests.support.domain import PaperNode, define, request_run
from tests.support.metrics import parse
from tests.support.teams import make_project
from tests.support.waiting import wait_until
from tests.webui.server.support import P, Web, with_token
from tickwork.core.accounts import tokens
from tickwork.core.db.clock import database_now
from tickwork.core.models import Token
from tickwork.core.reports.statistics import rolling

OWN_TOKEN = "a-token-that-only-reads-the-metrics"


def get(secret, path="/metrics", **headers):
    return Client().get(path, headers={"Authorization": f"Bearer {secret}", **headers})


def viewer_of(project):
    wish = tokens.TokenRequest(name="prometheus", role="viewer")
    return tokens.create(project, wish, by="tester", now=database_now())[1]


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer ", "Bearer né", f"Basic {OWN_TOKEN}"])
def test_it_takes_a_bearer_token(project, settings, header):
    settings.TICKWORK_METRICS_TOKENS = [OWN_TOKEN]

    response = Client().get("/metrics", headers={"Authorization": header})

    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")


def test_an_expired_token_is_refused(project):
    secret = viewer_of(project)
    Token.objects.update(expires_at=database_now() - timedelta(seconds=1))

    assert get(secret).status_code == 401


def test_the_metrics_token_reads_all_metrics_under_any_host_name_and_nothing_else(
    project, settings
):
    settings.TICKWORK_METRICS_TOKENS = ["the-token-that-is-being-replaced", OWN_TOKEN]

    assert get(OWN_TOKEN, Host="unlisted").text == get(tokens.create_for_superuser("all")).text
    assert ("hold",) in parse(get(OWN_TOKEN).text)
    assert get(OWN_TOKEN, "/api/v1/nodes").status_code == 401
    assert Client().post("/metrics").status_code == 405


def test_a_projects_token_reads_that_project_alone(project):
    PaperNode()
    request_run(define())
    blue = make_project("blue")

    figures = parse(get(viewer_of(blue)).text)

    assert figures["queued_runs", "blue", "ready"] == 0
    assert all("blue" in key for key in figures)


def test_an_outage_fails_the_scrape(project):
    def fail(*_):
        raise OperationalError("gone away")

    secret = viewer_of(project)
    with connection.execute_wrapper(fail):
        assert get(secret).status_code == 503


def test_two_nodes_give_the_same_figures_and_log_requests_by_run(web, tmp_path):
    node, task, headers = PaperNode(), define(), with_token()
    settings = {"TICKWORK_METRICS_TOKEN": OWN_TOKEN, "TICKWORK_LOG_FORMAT": "json"}
    with Web(tmp_path, **settings) as other:
        run = other.http.post(f"{P}/tasks/job/runs", headers=headers).json()["id"]
        node.finish(node.claim()[0])
        rolling.roll_up(database_now())
        waiting = request_run(task).pk
        other.http.post(f"/setup/{'s' * 43}")
        other.http.post(f"/api/v1/runs/{waiting}/stop", headers=headers)
        first = parse(web.http.get("/metrics", headers=headers).text)
        second = other.http.get("/metrics", headers={"Authorization": f"Bearer {OWN_TOKEN}"})
        wait_until(lambda: other.output.count("Request answered") == 3, "the requests' lines")

    def timeless(figures):
        moving = ("node_heartbeat_age_seconds", "counting_lag_seconds", "services")
        return {key: figure for key, figure in figures.items() if key[0] not in moving}

    assert timeless(first) == timeless(parse(second.text))
    assert first["runs_total", "default", "succeeded"] == 1
    lines = [json.loads(line) for line in other.output.splitlines()]
    answered = [line for line in lines if line["message"] == "Request answered"]
    assert [line.get("run") for line in answered] == [run, None, waiting]
    assert (answered[1]["role"], answered[1]["route"]) == ("web", "/setup/<secret>")
    assert "s" * 43 not in other.output
