"""A token that is limited to some tasks reaches those and their runs, and nothing else."""

import re

import pytest

from tests.support.domain import PaperNode, request_run
from tests.support.teams import api_as, console_as, make_project
from tests.webui.api.support import Api, P, fields_at_fault, ship
from tests.webui.pages.support import problems, shown_once, words
from tests.webui.test_policy import ROUTES, Team, undone
from tickwork.common.digests import digest
from tickwork.core.accounts import tokens
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.models import AuditEntry, Run, Token
from webui import policy

LISTS = {"GET /projects", "GET P", "GET P/tasks", "GET P/runs", "GET P/logs"}


def define(project, name, **fields):
    job = {"name": name, **(fields or {"command": "true"})}
    return tasks.save(project, job, by="ada", now=database_now())[0]


def limited(project, *names, role="operator"):
    wish = tokens.TokenRequest(name="ci", role=role, tasks=names)
    return Api(tokens.create(project, wish, by="ada", now=database_now())[1])


def ids_in(answer, field="id"):
    return {item[field] for item in answer["items"]}


@pytest.fixture
def pay(project):
    return define(project, "pay")


@pytest.fixture
def other(project):
    return define(project, "other")


@pytest.fixture
def ci(project, pay, other):
    return limited(project, "pay")


@pytest.fixture
def teams(project):
    """Two of everything, in one project."""
    node, blue = PaperNode(), make_project("blue", groups=None)
    return Team(blue, "ours", node), Team(blue, "confidential", node)


def send(caller, team, route):
    bodies = {
        "POST P/runs": {"task": team.word},
        "POST P/runs/batch": {"runs": [{"task": team.word}]},
        "POST P/task-actions": {"action": "run", "tasks": [team.word]},
        "POST P/runs/stop": {"ids": [team.run.pk]},
        "POST P/runs/rerun": {"ids": [team.run.pk]},
    }
    return undone(caller.send, *team.route(route), bodies.get(route, b""))


def test_every_route_refuses_it_or_keeps_to_its_tasks(teams):
    ours, theirs = teams
    caller, unlimited = limited(ours.project, "ours"), api_as(ours.project, "operator")
    # The limit must hold by itself, whatever the role.
    Token.objects.filter(name="ci").update(role="admin")
    assert set(ROUTES) > policy.ROUTES_WITHIN_TASKS

    for route in ROUTES:
        own, foreign = send(caller, ours, route), send(caller, theirs, route)

        assert own.streaming or "confidential" not in own.text, route
        if route not in policy.ROUTES_WITHIN_TASKS:
            assert (own.status_code, foreign.status_code) == (403, 403), route
            continue
        assert own.status_code == send(unlimited, ours, route).status_code, route
        if route not in LISTS:
            assert re.search("reaches only|There is no run", foreign.json()["detail"]), route


@pytest.mark.parametrize("names", [["ours"], ["ours", "ours2"]])
def test_lists_are_filtered(teams, names):
    ours, theirs = teams
    caller, blue = limited(ours.project, *names), "/projects/blue"
    own_runs = set(Run.objects.filter(task__name__in=names).values_list("pk", flat=True))

    assert ids_in(caller.get(f"{blue}/tasks"), "name") == set(names)
    assert ids_in(caller.get(f"{blue}/runs")) == own_runs
    assert ids_in(caller.get(f"{blue}/runs?state=failed&task=")) == {ours.run.pk}
    assert ids_in(caller.get(f"{blue}/logs?text=said"), "run") == {ours.run.pk}
    for path in ("runs?task=confidential", "logs?task=confidential", "runs?task=nothing"):
        caller.call("GET", f"{blue}/{path}", status=403)
    caller.call("GET", f"{blue}/runs?parent={theirs.run.pk}", status=422)
    assert caller.client.get("/metrics").status_code == 403


def test_it_reads_the_steps_of_its_runs_at_any_depth_and_no_others(project, other):
    define(project, "inner", steps=[{"name": "deep", "command": "true"}])
    steps = [{"name": "nested", "task": "inner"}, {"name": "borrowed", "task": "other"}]
    flow, node = define(project, "flow", steps=steps), PaperNode()
    caller, own, foreign = limited(project, "flow"), request_run(flow), request_run(other)
    node.open_parents(), node.open_parents(), node.claim()
    deep = Run.objects.get(step="deep")
    ship(deep.attempts.get(), "from the depth\n")

    assert ids_in(caller.get(f"{P}/runs?parent={own.pk}"), "step") == {"nested", "borrowed"}
    assert ids_in(caller.get(f"{P}/runs?parent={deep.parent_id}")) == {deep.pk}
    assert caller.download(f"/runs/{deep.pk}/log")[1] == b"from the depth\n"
    caller.call("GET", f"/runs/{foreign.pk}", status=404)
    caller.post(f"/runs/{deep.parent_id}/stop")
    caller.post(f"/runs/{deep.parent_id}/rerun", status=409)
    limited(project, "inner").call("GET", f"/runs/{own.pk}", status=404)


def test_it_starts_no_other_work(ci):
    for run in ({"task": "other"}, {"task": "PAY"}, {"task": ["pay"]}, {"command": "id"}, {}):
        ci.post(f"{P}/runs", run, status=403)
        ci.post(f"{P}/runs/batch", {"runs": [{"task": "pay"}, run]}, status=403)
    ci.post(f"{P}/runs", {"task": "pay", "command": "id"}, status=403)
    ci.post(f"{P}/task-actions", {"action": "run", "tasks": ["pay", "other"]}, status=403)
    ci.post(f"{P}/task-actions", {"action": "run", "tasks": "other"}, status=422)
    ci.post(f"{P}/task-actions", {"action": "move", "tasks": ["pay"], "group": "g"}, status=403)

    assert not Run.objects.exists()


@pytest.mark.parametrize("spell", [int, float, str, " {} ".format, "{}.0".format])
def test_another_run_cannot_be_named_however_its_id_is_written(ci, pay, other, spell):
    own, foreign = request_run(pay).pk, request_run(other).pk

    def answers(run_id):
        ids = [own, spell(run_id)]
        sent = [
            ci.send("POST", f"{P}/tasks/pay/runs", {"after": ids}),
            ci.send("POST", f"{P}/runs", {"task": "pay", "after": ids}),
            ci.send("POST", f"{P}/runs/batch", {"runs": [{"task": "pay", "after": ids}]}),
            ci.send("POST", f"{P}/runs/stop", {"ids": ids}),
        ]
        return [(one.status_code, one.text.replace(str(run_id), "")) for one in sent]

    assert {status for status, _ in answers(foreign)} == {422}
    assert all("There is no run" in text for _, text in answers(foreign) + answers(10**9))
    assert [status for status, _ in answers(own)] == [201, 201, 201, 200]


def test_its_role_still_counts(project, pay):
    viewer = limited(project, "pay", role="viewer")

    viewer.get(f"{P}/tasks/pay")
    viewer.post(f"{P}/tasks/pay/runs", status=403)


def test_it_is_made_and_listed_by_the_api(api, pay, other):
    wish = {"name": "ci", "role": "operator", "tasks": ["pay", "other", "pay"]}

    made = api.post(f"{P}/tokens", wish, status=201)
    api.post(f"{P}/tokens", {"name": "all", "role": "operator"}, status=201)

    assert [one["tasks"] for one in api.get(f"{P}/tokens")["items"]] == [None, ["other", "pay"]]
    assert AuditEntry.objects.get(subject="ci").after["tasks"] == made["tasks"]
    for bad, field, text in (
        ({"tasks": []}, "tasks", ""),
        ({"tasks": "pay"}, "tasks", ""),
        ({"tasks": ["Pay"]}, "tasks", "Did you mean pay?"),
        ({"role": "editor"}, "role", "a viewer or an operator"),
    ):
        assert text in fields_at_fault(api.send("POST", f"{P}/tokens", wish | bad), 422)[field]


def test_it_is_made_and_listed_in_the_console(project, pay, other):
    console = console_as(project, "admin")

    def create(typed):
        form = {"name": "ci", "role": "operator", "life": "Never", "tasks": typed}
        return console.post("/settings/tokens", form)

    assert [list(problems(create(bad))) for bad in ("pya", ",", "a/b")] == [["tasks"]] * 3
    assert "Operator only other, pay" in words(made := create(" pay,other "))
    assert tokens.find(shown_once(made)).tasks == ["other", "pay"]


def test_a_release_without_limits_does_not_find_it(project, pay):
    """1.0.0 looks a token up by the SHA-256 of whatever it is sent."""
    wish = tokens.TokenRequest(name="ci", role="operator", tasks=["pay"])
    token, secret = tokens.create(project, wish, by="ada", now=database_now())

    assert not re.fullmatch("[0-9a-fA-F]+", token.digest)
    assert not Token.objects.filter(digest=digest(secret)).exists()
    Token.objects.update(tasks=None)
    assert tokens.find(secret) is None
