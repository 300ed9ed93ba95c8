import pytest

from settings import environment
from tests.support.agents import enrol
from tests.support.domain import PaperNode
from tests.webui.api.support import Api, fields_at_fault

EDGE = {"groups": ["edge"]}


def test_a_token_is_shown_once_listed_and_withdrawn(api):
    made = api.post("/join-tokens", EDGE, status=201)

    [listed] = api.get("/join-tokens")["items"]
    assert (listed["groups"], listed["uses"], listed["used"]) == (["edge"], 1, 0)
    assert made["token"] not in str(listed)
    assert api.send("DELETE", f"/join-tokens/{made['id']}").status_code == 204
    assert api.get("/join-tokens")["items"] == []
    for missing in (made["id"], 10**30):
        fields_at_fault(api.send("DELETE", f"/join-tokens/{missing}"), 404)


def test_neither_a_join_token_nor_a_credential_opens_the_api(api):
    for secret in (api.post("/join-tokens", EDGE, status=201)["token"], enrol()):
        assert Api(secret).send("GET", "/nodes").status_code == 401
        assert Api(secret).send("POST", "/join-tokens", EDGE).status_code == 401


def test_bad_terms_are_refused_by_field(api):
    for field, terms in [
        ("groups", {}),
        ("groups", {"groups": []}),
        ("groups", {"groups": ["a b"]}),
        ("uses", EDGE | {"uses": 0}),
        ("uses", EDGE | {"uses": 2, "name": "far"}),
        ("expires_in", EDGE | {"expires_in": 0}),
        ("expires_in", EDGE | {"expires_in": "soon"}),
    ]:
        assert list(fields_at_fault(api.send("POST", "/join-tokens", terms), 422)) == [field]


@pytest.mark.parametrize(
    ("public", "bound", "url", "flag", "advice"),
    [
        ("https://cron.example.com", "", "https://cron.example.com", "", ""),
        ("", "http://box:8000", "http://box:8000", " --allow-http", "plain HTTP"),
        ("", "http://127.0.0.1:8000", "http://localhost", "", "ssh -R 80:localhost:80"),
    ],
)
def test_the_lines_fit_the_address(api, monkeypatch, public, bound, url, flag, advice):
    monkeypatch.setenv("TICKWORK_PUBLIC_URL", public)
    if bound:
        monkeypatch.setattr(environment, "console_url", lambda: bound)

    made = api.post("/join-tokens", EDGE | {"name": "far"}, status=201)

    assert made["commands"] == [
        f"curl -fsSO {url}/agent.pyz",
        f"python3 agent.pyz --url {url} --join-token {made['token']} --name far{flag}",
    ]
    assert advice in made["advice"]
    assert bool(advice) == bool(made["advice"])


def test_an_agent_is_listed_revoked_and_removed_and_a_live_trigger_is_not(api):
    PaperNode()
    enrol("far")

    kinds = {node["name"]: node["kind"] for node in api.get("/nodes")["items"]}
    assert kinds == {"node-1": "trigger", "far": "agent"}
    for method, path in [("POST", "/revoke"), ("POST", "/upgrade"), ("DELETE", "")]:
        fields_at_fault(api.send(method, f"/nodes/node-1{path}"), 409)
    assert api.post("/nodes/far/revoke")["revoked_at"]
    assert api.send("DELETE", "/nodes/far").status_code == 204
    assert [node["name"] for node in api.get("/nodes")["items"]] == ["node-1"]
