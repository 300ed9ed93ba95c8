import pytest

from tests.support.domain import define
from tests.support.teams import api_as, console_as, make_project
from tests.tickwork.core.runs.workflows.support import Crew, child, step, workflow
from tests.webui.api.support import Api, fields_at_fault
from tickwork.core.accounts import tokens
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import secrets, variables
from tickwork.core.models import Run


def start():
    terms = {"role": "editor", "message": "Ship <b>${params.v}</b>?"}
    steps = [step("ask", approval=terms), step("ship", "ask")]
    run = Crew().start(workflow(steps, params={"v": "2"}))
    return run, child(run, "ask").pk


def test_only_the_role_decides_and_only_once(project):
    (run, ask), editor = start(), api_as(project, "editor")
    wish = tokens.TokenRequest(name="own", role="operator", tasks=["flow"])
    of_task = Api(tokens.create(project, wish, by="tester", now=database_now())[1])

    for verb in ("approve", "reject"):
        for other in (api_as(project, "viewer"), api_as(project, "operator"), of_task):
            other.post(f"/runs/{ask}/{verb}", status=403)
    api_as(make_project("shop"), "admin").post(f"/runs/{ask}/approve", status=404)
    assert f"run {ask}" in editor.post(f"/runs/{run.pk}/approve", status=409)["detail"]
    too_long = editor.send("POST", f"/runs/{ask}/approve", {"comment": "x" * 2001})
    assert "comment" in fields_at_fault(too_long, 422)
    assert editor.get(f"/runs/{ask}")["approval"]["pending"]

    done = editor.post(f"/runs/{ask}/reject", {"comment": "Not on a Friday"})

    assert (done["state"], done["cause"]) == ("failed", "rejected")
    assert done["approval"] == {
        "pending": False,
        "role": "editor",
        "message": "Ship <b>2</b>?",
        "allow_requester": True,
        "times_out_at": None,
        "decided_by": "token editor",
        "comment": "Not on a Friday",
    }
    assert "rejected by token editor" in editor.post(f"/runs/{ask}/approve", status=409)["detail"]


@pytest.mark.parametrize("place", ["secret", "variable", "definition", "--env-file"])
def test_a_token_that_tasks_are_given_cannot_approve(project, place):
    (_, ask), now = start(), database_now()
    wish = tokens.TokenRequest(name="handed", role="editor")
    row, token = tokens.create(project, wish, by="tester", now=now)
    if place == "--env-file":
        row.is_in_env_file = True  # As a node's joining does.
        row.save()
    elif place == "definition":
        define(env={"API": token})
    else:
        store = secrets if place == "secret" else variables
        store.save(make_project("shop"), "API", {"value": f"Bearer {token}"}, by="tester", now=now)

    assert place in Api(token).post(f"/runs/{ask}/approve", status=403)["detail"]
    assert api_as(project, "editor").post(f"/runs/{ask}/approve")["state"] == "succeeded"


def test_every_step_has_a_page_whatever_became_of_it(project):
    crew, viewer, api = Crew(), console_as(project, "viewer"), api_as(project, "admin")
    never = {"if": {"params.v": 0}}
    steps = [step("ask", approval={}), step("unasked", approval={}, **never), step("no", **never)]
    steps += [step("each", for_each=[1], **never), step("ship", "ask unasked")]
    run = crew.start(workflow(steps, params={"v": 2}))
    api.post(f"/runs/{child(run, 'ask').pk}/approve", {"comment": "Fine"})
    crew.play(failing=["ship"])
    again = api.post(f"/runs/{run.pk}/rerun", status=201)["id"]
    assert crew.play() == ["ship"]

    for each in Run.objects.all():
        page = viewer.get(f"/runs/{each.pk}").content.decode()
        assert api.get(f"/runs/{each.pk}")["step"] == (each.step or None)
        assert ("token admin:</strong> Fine" in page) == (each.step == "ask")
    assert viewer.get(f"/runs/{again}").content.decode().count("Not taken</text>") == 3


def test_the_console_offers_the_buttons_only_to_those_who_may_decide(project):
    run, ask = start()
    operator, editor = console_as(project, "operator"), console_as(project, "editor")

    for path in ("/", f"/runs/{run.pk}", f"/runs/{ask}"):
        for client in (operator, editor):
            page = client.get(path).content.decode()
            assert "Ship &lt;b&gt;2&lt;/b&gt;?" in page
            assert (f"/runs/{ask}/approve" in page) == (client is editor)
    assert operator.post(f"/runs/{ask}/approve").status_code == 403


def test_a_task_is_read_back_with_every_field_of_its_steps(api, project):
    steps = [
        step("list", broadcast=False),
        step("each", "list", for_each="list.items", max_parallel=2, **{"if": {"list.n": [1]}}),
        step("ask", "each", approval={"role": "admin", "allow_requester": False}),
        step("roll", "ask", broadcast={"at_once": "25%", "max_failures": 1}),
    ]
    workflow(steps)

    assert api.get("/projects/default/tasks/flow")["steps"] == steps
