import pytest

from tests.support.teams import api_as, make_project
from tests.webui.api.support import Api, P, fields_at_fault

TEAM = "/projects/team"


def test_a_new_project_may_use_the_default_group_and_no_os_user(api):
    made = api.put(TEAM, b"", status=201)

    assert (made["groups"], made["users"], made["os_user"]) == (["default"], [], None)
    assert set(made["quotas"].values()) == {None}
    assert (api.get(P)["groups"], api.get(P)["users"]) == (None, None)


def test_a_field_that_is_left_out_keeps_its_value(api):
    api.put(TEAM, {"os_user": "team", "quotas": {"memory": "1GiB", "tasks": 5}}, status=201)

    api.put(TEAM, b"")
    changed = api.put(TEAM, {"weight": 3, "quotas": {"tasks": None}})

    assert (changed["os_user"], changed["weight"]) == ("team", 3)
    assert (changed["quotas"]["memory"], changed["quotas"]["tasks"]) == (2**30, None)
    assert api.get(TEAM) == changed


@pytest.mark.parametrize(
    "bad", [{"os_user": "root"}, {"weight": 0}, {"groups": ["a b"]}, {"quotas": {"runing": 1}}]
)
def test_bad_terms_create_nothing(api, bad):
    assert fields_at_fault(api.send("PUT", TEAM, bad), 422).keys() == bad.keys()
    fields_at_fault(api.send("GET", TEAM), 404)


def test_each_caller_lists_only_their_own_projects(api):
    viewer = api_as(make_project("team"), "viewer")

    assert [(p["name"], p["role"]) for p in viewer.get("/projects")["items"]] == [
        ("team", "viewer")
    ]
    assert [p["name"] for p in api.get("/projects")["items"]] == ["team", "default"]


def test_only_an_unused_project_can_be_deleted(api):
    api.put("/projects/typo", {"quotas": {"running": 1}}, status=201)
    api.put(TEAM, b"", status=201)
    api.post(f"{TEAM}/runs", {"command": "true"}, status=201)

    assert api.send("DELETE", "/projects/typo").status_code == 204
    fields_at_fault(api.send("DELETE", TEAM), 409)
    fields_at_fault(api.send("DELETE", P), 409)


def test_a_token_works_until_it_is_revoked_and_is_shown_once(api, project):
    made = api.post(f"{P}/tokens", {"name": "ci", "role": "viewer"}, status=201)
    ci = Api(made["token"])
    ci.get(f"{P}/tasks")

    [listed] = api.get(f"{P}/tokens")["items"]
    assert listed["last_used_at"]
    assert (listed["created_by"], "token" in listed) == ("token deploy", False)

    stranger = api_as(make_project("team"), "admin")
    fields_at_fault(stranger.send("DELETE", f"{TEAM}/tokens/{made['id']}"), 404)
    assert api.send("DELETE", f"{P}/tokens/{made['id']}").status_code == 204
    fields_at_fault(ci.send("GET", f"{P}/tasks"), 401)


def test_a_project_cannot_make_a_superusers_token(api):
    refused = api.send("POST", f"{P}/tokens", {"name": "ci", "role": "superuser"})

    assert list(fields_at_fault(refused, 422)) == ["role"]
