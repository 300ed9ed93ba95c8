"""What holds for every route, checked for each one in the OpenAPI document."""

import json
import re

import pytest
from django.contrib.auth.models import User
from django.test import Client

from tests.support.domain import define
from tests.webui.api.support import Api, P, fields_at_fault
from tickwork.core.planning import hold


@pytest.fixture
def document():
    return Client().get("/api/v1/openapi.json", headers={"Host": "localhost"}).json()


def routes(document, project="default"):
    given = {"project": project, "name": "job"}
    return [
        (
            method.upper(),
            re.sub(r"{(\w+)}", lambda part: given.get(part[1], "1"), path.removeprefix("/api/v1")),
        )
        for path, operations in document["paths"].items()
        for method in operations
    ]


@pytest.mark.parametrize("credentials", ["", "Bearer", "Bearer tw_wrong", "Basic YTpi", "Bearer é"])
def test_every_route_needs_a_token(api, document, credentials):
    assert len(routes(document)) > 20
    for method, path in routes(document):
        response = api.send(method, path, Authorization=credentials)

        assert list(fields_at_fault(response, 401)) == ["Authorization"]
        assert response["WWW-Authenticate"] == "Bearer"


def test_a_session_is_no_token(db):
    stranger = Api("")
    stranger.client.force_login(User.objects.create_superuser("admin"))

    fields_at_fault(stranger.send("POST", "/hold"), 401)


def test_an_unknown_project_is_not_found(api, document):
    define()
    for method, path in routes(document, project="other"):
        if "other/" in path:
            response = api.send(method, path, {"command": "true"})

            fields_at_fault(response, 404)
            assert "project" in response.json()["detail"]


@pytest.mark.parametrize("path", ["", "/", "/nothing", "/nodes/", f"{P}/tasks/a/b", "/%00"])
def test_an_unknown_route_is_a_problem_document(api, path):
    fields_at_fault(api.send("GET", path), 404)
    fields_at_fault(api.send("POST", path), 404)


def test_a_wrong_method_is_told_the_right_ones(api):
    response = api.send("PATCH", f"{P}/tasks/job")

    fields_at_fault(response, 405)
    assert response["Allow"] == "DELETE, GET, PUT"


def test_an_unknown_host_is_told_what_to_set(api):
    problems = fields_at_fault(api.send("GET", "/nodes", Host="other.invalid"), 400)

    assert "TICKWORK_PUBLIC_URL" in problems["Host"]


def test_too_many_parameters_are_a_problem_document(api):
    fields_at_fault(api.send("GET", "/nodes?" + "a&" * 1500), 400)


def test_even_a_bug_is_a_problem_document_and_shows_no_detail(api, monkeypatch):
    monkeypatch.setattr(hold, "current", lambda: {}["private"])
    api.client.raise_request_exception = False

    response = api.send("GET", "/hold")

    fields_at_fault(response, 500)
    assert b"private" not in response.content


def test_the_document_describes_what_is_sent_and_answered(api, document):
    schemas = document["components"]["schemas"]
    put = document["paths"]["/api/v1/projects/{project}/tasks/{name}"]["put"]
    sent = put["requestBody"]["content"]["application/json"]["schema"]
    task = api.put(f"{P}/tasks/job", {"command": "true"}, status=201)
    run = api.post(f"{P}/tasks/job/runs", status=201)

    assert set(sent["properties"]) == set(schemas["Task"]["required"]) == set(task)
    assert set(schemas["Run"]["required"]) == set(run)
    assert "application/problem+json" in put["responses"]["422"]["content"]
    assert set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(document))) <= set(schemas)


def test_nested_models_are_shared_components_each_time_the_document_is_made(api, document):
    assert api.get("/openapi.json") == document
    assert "$defs" not in json.dumps(document)
    assert "after" in document["components"]["schemas"]["Step"]["properties"]
