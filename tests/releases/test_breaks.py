"""Each comparison with a release can fail, and lets additions pass."""

import copy

import pytest

from tests.releases import breaks, surface

GONE = object()
TASK = ("paths", "/api/v1/projects/{project}/tasks/{name}")
BODY = (*TASK, "put", "requestBody", "content", "application/json", "schema")
RUN = ("components", "schemas", "Run")
DESCRIBED, API = surface.describe(), surface.openapi()


def changed(document, path, value):
    place = document = copy.deepcopy(document)
    for key in path[:-1]:
        place = place[key]
    if value is GONE:
        del place[path[-1]]
    else:
        place[path[-1]] = value
    return document


@pytest.mark.parametrize(
    ("path", "value", "complaint"),
    [
        (("tickwork backup",), GONE, "tickwork backup is gone"),
        (("setting TICKWORK_LEASE",), GONE, "TICKWORK_LEASE is gone"),
        (("tickwork.sdk.progress",), GONE, "progress is gone"),
        (("tickwork.Workflow.step",), GONE, "step is gone"),
        (("tickwork.client.Run", "state"), GONE, "state is gone"),
        (("tickwork.sdk.fields.TaskFields", "cron"), GONE, "cron is gone"),
        (("tickwork restore", "--key-file"), GONE, "--key-file is gone"),
        (("tickwork restore", "--key-file", "many"), False, "--key-file is narrower"),
        (("tickwork restore", "--key-file", "required"), True, "--key-file is required"),
        (("tickwork next", "--count", "maximum"), 2, "--count is narrower"),
        (("tickwork.Client.wait", "timeout"), GONE, "timeout is gone"),
        (("tickwork.Client.wait", "run_id", "position"), 2, "run_id is narrower"),
        (("tickwork.Client.wait", "run_id", "by_name"), False, "run_id is narrower"),
        (("tickwork.Client.log", "attempt", "types"), ["int"], "attempt is narrower"),
        (("tickwork.Client.wait", "extra"), {"required": True}, "extra is required"),
        (("tickwork.Client.wait", "extra"), {"required": False}, None),
    ],
)
def test_the_surface(path, value, complaint):
    found = list(breaks.in_surface(DESCRIBED, changed(DESCRIBED, path, value)))

    assert [line.endswith(complaint or "") for line in found] == ([True] if complaint else [])


@pytest.mark.parametrize(
    ("path", "value", "complaint"),
    [
        ((*TASK, "delete"), GONE, "{name} is gone"),
        ((*TASK, "get", "parameters"), [], "path name is gone"),
        ((*BODY, "properties", "cron"), GONE, "cron is gone"),
        ((*BODY, "properties", "cron"), {"type": "string"}, "cron has another type"),
        ((*BODY, "properties", "description", "maxLength"), 1, "narrower maxLength"),
        ((*BODY, "properties", "description", "pattern"), "a", "narrower pattern"),
        ((*BODY, "properties", "overlap", "enum"), ["skip"], "narrower enum"),
        ((*BODY, "required"), ["cron"], "cron is required"),
        ((*RUN, "properties", "state"), GONE, "state is gone"),
        ((*RUN, "properties", "id"), {"type": "string"}, "id has another type"),
        ((*RUN, "required"), [], "id is not always there"),
        ((*BODY, "properties", "extra"), {"type": "string"}, None),
        ((*RUN, "properties", "extra"), {"type": "string"}, None),
    ],
)
def test_the_api(path, value, complaint):
    found = list(breaks.in_api(API, changed(API, path, value)))

    assert any(line.endswith(complaint) for line in found) if complaint else not found
