import logging

import pytest

from tests.support.domain import define
from tests.support.secrets import set_secret
from tests.webui.api.support import P, fields_at_fault
from tickwork.core.definitions import secrets
from tickwork.core.models import Secret

VALUE = "hunter2-correct-horse"
URL = f"{P}/secrets/DB_PASSWORD"


def test_a_secret_is_set_replaced_listed_and_deleted_but_never_read(api, project):
    created = api.put(URL, {"value": "the first"}, status=201)
    replaced = api.put(URL, {"value": VALUE})

    assert set(replaced) == {"name", "updated_by", "updated_at", "masked"}
    assert replaced["updated_at"] > created["updated_at"]
    assert "deploy" in replaced["updated_by"]
    assert api.get(f"{P}/secrets") == {"items": [replaced], "next": None}
    fields_at_fault(api.send("GET", URL), 405)
    assert secrets.reveal(project.pk, ["DB_PASSWORD"]) == {"DB_PASSWORD": VALUE}
    assert api.send("DELETE", URL).status_code == 204
    fields_at_fault(api.send("DELETE", URL), 404)


def test_a_task_needs_its_secret_and_keeps_it_from_being_deleted(api):
    task = {"command": "true", "secrets": ["DB_PASSWORD"]}
    assert "secrets" in fields_at_fault(api.send("PUT", f"{P}/tasks/job", task), 422)
    api.put(URL, {"value": VALUE}, status=201)
    api.put(f"{P}/tasks/job", task, status=201)

    assert "job" in api.call("DELETE", URL, status=409)["detail"]
    define("job")
    assert api.send("DELETE", URL).status_code == 204


def test_a_bad_body_is_refused_without_an_echo(api, caplog):
    caplog.set_level(logging.DEBUG)
    for body, field in [
        ({}, "value"),
        ({"value": ""}, "value"),
        ({"value": None}, "value"),
        ({"value": 1234}, "value"),
        ({"value": {VALUE: VALUE}}, "value"),
        ({"value": f"{VALUE}\0"}, "value"),
        ({"value": f"{VALUE}\ud800"}, "value"),
        ({"value": VALUE + "é" * (secrets.MAX_BYTES // 2)}, "value"),
        ({"value": VALUE, "note": VALUE}, "note"),
        (VALUE, "body"),
        (f'{{"value": "{VALUE}'.encode(), "body"),
    ]:
        response = api.send("PUT", URL, body)

        assert list(fields_at_fault(response, 422)) == [field]
        assert VALUE not in response.content.decode() + caplog.text
    assert not Secret.objects.exists()


@pytest.mark.parametrize("method", ["PUT", "DELETE"])
def test_a_name_is_that_of_a_variable(api, method):
    for name in ["db-password", "1A", "tickwork_x", "A" * 300, "A%20", "%F0%9F%98%80", "%00"]:
        body = {"value": VALUE} if method == "PUT" else b""
        response = api.send(method, f"{P}/secrets/{name}", body)

        assert list(fields_at_fault(response, 422)) == ["name"]


def test_a_value_too_short_to_mask_is_refused_and_a_stored_one_is_marked(api):
    set_secret("DB_PASSWORD", "1")
    refusal = api.send("PUT", URL, {"value": " 54321\n"})
    assert "value" in fields_at_fault(refusal, 422)
    assert "env" in refusal.text
    assert [each["masked"] for each in api.get(f"{P}/secrets")["items"]] == [False]
    assert api.put(URL, {"value": "654321"})["masked"] is True
