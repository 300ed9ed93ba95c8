"""What a run executed, and what changed since the last success, in the API and on its page."""

import io
import json

import pytest

from tests.support.domain import PaperNode, define, request_run
from tests.support.secrets import set_secret
from tests.support.teams import console_as
from tests.tickwork.core.alerts.support import add_channel, outbox
from tests.tickwork.core.runs.workflows.support import Crew, child, step, workflow
from tests.webui.api.test_task_tokens import limited
from tests.webui.pages.support import count_queries, words, write_log
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import script_deletion, scripts, tasks
from tickwork.core.delivery import messages
from tickwork.core.maintenance.retention import removal
from tickwork.core.models import Edge
from tickwork.core.submitting import requests


@pytest.fixture
def crew(project):
    return Crew()


@pytest.fixture
def upload(project):
    def store(text, by="ada", name="job.sh"):
        scripts.upload(project, name, io.BytesIO(text.encode()), by=by, now=database_now())

    return store


@pytest.fixture
def viewer(project):
    return console_as(project, "viewer")


def execute(crew, task, exit_code=0, params=None, **result):
    run = crew.start(task, params=params or {})
    crew.end("", exit_code=exit_code, **result)
    return run


def play(crew, task, *failing):
    run = crew.start(task)
    crew.play(failing)
    return run


def rerun(run):
    return requests.rerun(run.pk, by="ada", now=database_now())[0]


def ran(api, run):
    return api.get(f"/runs/{run.pk}")["ran"]


def changes(api, run):
    return api.get(f"/runs/{run.pk}")["changes"]


def changed(api, run):
    return [(c["kind"], c["name"], c["before"], c["after"]) for c in changes(api, run)["items"]]


def test_what_ran_outlasts_the_task_and_its_script(api, viewer, crew, upload, project):
    upload("echo one\n")
    set_secret("KEY", "hunter2-horse")
    fields = {"args": ["a b"], "env": {"MODE": "thorough"}, "secrets": ["KEY"]}
    task = define(script="job.sh", params={"day": "mon", "n": 1}, workdir="~/x", **fields)
    run = execute(crew, task, params={"n": 2}, user="billing", folder="/home/billing/x")
    launch = {
        "attempt": 1,
        "node": "node-1",
        "user": "billing",
        "folder": "/home/billing/x",
        "image_digest": None,
        "script_version": 1,
        "script_deleted": False,
    }
    expected = launch | {
        "run": run.pk,
        "task": "job",
        "apply": None,
        "commit": None,
        "dirty": False,
        "task_version": 1,
        "kind": "script",
        "script": "job.sh",
        "args": ["a b"],
        "params": {"day": "mon", "n": 2},
        "inputs": [],
        "variables": ["MODE"],
        "secrets": ["KEY"],
        "attempts": [launch],
        "bundle_deleted": False,
        **dict.fromkeys(["bundle", "bundle_version", "bundle_digest"]),
        **dict.fromkeys(["command", "shell", "setup", "interpreter", "routine", "image"]),
    }

    upload("echo two\n")
    define(command="other")
    tasks.delete(project, "job", by="ada", now=database_now())

    assert ran(api, run) == expected
    page = viewer.get(f"/runs/{run.pk}")
    assert (
        "Script job.sh, version 1 Arguments 'a b' Parameters day=mon n=2 Variables MODE "
        "Secrets KEY User billing Folder /home/billing/x" in words(page)
    )
    for link in ("/scripts/job.sh/versions/1", "/tasks/job/versions/1"):
        assert f'href="{link}"' in page.text
        assert viewer.get(link).status_code == 200

    script_deletion.delete(project, "job.sh", None, by="ada", now=database_now())

    assert (ran(api, run)["script_version"], ran(api, run)["script_deleted"]) == (1, True)
    page = viewer.get(f"/runs/{run.pk}")
    assert "job.sh, version 1 (since deleted)" in words(page)
    assert "/scripts/job.sh" not in page.text


def test_each_attempt_has_its_own_node_and_user(api, viewer, crew):
    run = crew.start(define(retries=1, retry_delay=0))
    crew.finish(crew.executing.pop(""), exit_code=1, user="old")
    other = Crew("node-2")
    other.take()
    assert (ran(api, run)["node"], ran(api, run)["user"]) == ("node-2", None)
    other.end("", user="new")

    attempts = [(each["node"], each["user"]) for each in ran(api, run)["attempts"]]
    assert attempts == [("node-1", "old"), ("node-2", "new")]
    assert "Attempt 1 on node-1 as old Attempt 2 on node-2 as new" in words(
        viewer.get(f"/runs/{run.pk}")
    )


def test_nothing_is_claimed_that_is_not_known(api, viewer, crew):
    first = execute(crew, define("first"), outputs={"rows": "7"})
    run = request_run(define(), after=[first.pk])
    assert ran(api, run) is None
    assert "What it will run" in words(viewer.get(f"/runs/{run.pk}"))
    crew.play()

    Edge.objects.all().delete()  # As 1.0.0 expired a run.

    assert (ran(api, run)["inputs"], ran(api, run)["user"]) == (None, None)
    page = words(viewer.get(f"/runs/{run.pk}"))
    assert "Inputs No longer known" in page
    assert "User Not recorded" in page


def test_inputs_outlast_the_runs_that_gave_them(api, crew):
    first = execute(crew, define("first"), outputs={"rows": "7"})
    run = request_run(define(), after=[first.pk])
    crew.play()

    removal.remove_runs([first.pk])

    assert ran(api, run)["inputs"] == [{"step": None, "name": "rows", "value": "7"}]


def test_a_step_that_was_kept_shows_what_its_original_ran(api, crew):
    first = play(crew, workflow([step("a", command="old"), step("b", "a")]), "b")
    workflow([step("a", command="new"), step("b", "a")])
    second = rerun(first)
    crew.play()

    kept = ran(api, child(second, "a"))
    assert (kept["run"], kept["command"], kept["task_version"]) == (child(first, "a").pk, "old", 1)
    assert (ran(api, second)["kind"], ran(api, second)["task_version"]) == ("workflow", 2)


def test_a_one_off_run_shows_no_value_of_a_variable_or_a_header(api, viewer, crew, project):
    http = {"url": "https://example.com/ping", "headers": {"X-Key": "swordfish"}}
    work = {"http": http, "env": {"PASSWORD": "swordfish"}}
    run = requests.submit(project, work, by="ada", now=database_now())[0]
    crew.play([""])

    answer = api.get(f"/runs/{run.pk}")
    assert (answer["ran"]["task"], answer["changes"]) == (None, None)
    for text in (json.dumps(answer), viewer.get(f"/runs/{run.pk}").text):
        assert "swordfish" not in text
        assert all(part in text for part in ("X-Key", "PASSWORD", "https://example.com/ping"))


def test_a_failed_run_tells_all_that_changed(api, viewer, crew, upload):
    channel = add_channel()
    upload("set -e\necho one\n")
    set_secret("KEY", "hunter2-horse")
    fields = {"script": "job.sh", "secrets": ["KEY"], "params": {"day": "mon"}}
    good = execute(crew, define(**fields), user="old")
    upload("set -e\necho <two>\n", by="bob")
    set_secret("KEY", "hunter3-horse")
    task = define(timeout=5, **fields)
    bad = execute(Crew("node-2"), task, 1, {"day": "tue"}, user="new")

    found = changes(api, bad)
    assert found["last_success"] == good.pk
    assert changed(api, bad) == [
        ("definition", "job", 1, 2),
        ("script", "job.sh", 1, 2),
        ("secret", "KEY", None, None),
        ("parameter", "day", "mon", "tue"),
        ("node", None, "node-1", "node-2"),
        ("user", None, "old", "new"),
    ]
    definition, script = found["items"][:2]
    assert "\n+timeout: 5" in definition["diff"]
    assert script["diff"] == " set -e\n-echo one\n+echo <two>"
    assert [(edit["by"], edit["version"]) for edit in script["edits"]] == [("bob", 2)]
    page = viewer.get(f"/runs/{bad.pk}")
    assert "Script job.sh from version 1 to 2 Version 2 by bob" in words(page)
    assert "Parameter day was mon , now tue" in words(page)
    assert "echo &lt;two&gt;" in page.text
    assert "hunter" not in page.text + json.dumps(found)
    [said] = outbox(channel)
    assert found["summary"] == (
        f"Changed since the last success (run {good.pk}): definition of job (version 1 to 2 by "
        "tester: timeout); script job.sh (version 1 to 2 by bob); secret KEY (set again by "
        "tester); parameter day; node (node-1 to node-2); user (old to new)."
    )
    assert said["changes"].endswith(
        ": definition of job; script job.sh; secret KEY; parameter day; node; user."
    )
    short = messages.text(said | {"log": "x" * 2000}).fitted(lambda text: len(text) <= 280)
    assert said["changes"] in short

    set_secret("KEY", "hunter4-horse")
    upload("echo three\n")
    mended = execute(crew, define(**fields))

    assert changes(api, bad) == found
    assert changes(api, mended) is None
    assert outbox(channel)[-1]["changes"] is None


def test_no_success_and_no_change_are_said_in_words(api, viewer, crew):
    set_secret("KEY", "hunter2-horse")
    first = execute(crew, define(secrets=["KEY"]), 1)
    good = execute(crew, first.task)
    define(command="undone")
    bad = execute(crew, define(secrets=["KEY"]), 1)
    set_secret("KEY", "hunter3-horse")

    assert changes(api, first)["last_success"] is None
    assert "No earlier success is on record." in words(viewer.get(f"/runs/{first.pk}"))
    assert (changes(api, bad)["last_success"], changed(api, bad)) == (good.pk, [])
    assert "Nothing that Tickwork records" in words(viewer.get(f"/runs/{bad.pk}"))


def test_the_last_success_is_the_last_to_have_started_before(api, crew):
    task = define(concurrency=None)
    execute(crew, task)
    delayed, overtaking = request_run(task), request_run(task, priority=9)
    crew.finish(crew.claim(1)[0])
    crew.take()
    attempt = crew.executing.pop("")
    execute(crew, task)  # Meanwhile.
    crew.finish(attempt, exit_code=1)

    assert changes(api, delayed)["last_success"] == overtaking.pk


def test_a_workflow_tells_what_changed_in_any_step_that_ran(api, crew, upload):
    upload("one\n")
    upload("one\n", name="unreached.sh")
    define("load")
    steps = [
        step("a", command=None, script="job.sh"),
        step("b", "a", task="load"),
        step("c", "b", command=None, script="unreached.sh"),
    ]
    good = play(crew, flow := workflow(steps))
    upload("two\n")
    upload("two\n", name="unreached.sh")
    define("load", command="false")
    bad = play(Crew("node-2"), flow, "b")

    assert changes(api, bad)["last_success"] == good.pk
    assert changed(api, bad) == [
        ("definition", "load", 1, 2),
        ("script", "job.sh", 1, 2),
        ("node", "b", "node-1", "node-2"),
    ]
    assert changes(api, child(bad, "b"))["last_success"] == child(good, "b").pk

    ci = limited(flow.project, "flow")
    assert [item["diff"] for item in changes(ci, bad)["items"]] == [None] * 3
    assert (ran(ci, child(bad, "b")), changes(ci, child(bad, "b"))) == (None, None)
    assert ran(ci, child(bad, "a"))["script"] == "job.sh"


def test_a_step_is_compared_with_its_own_last_success(api, crew):
    def attempt(command, rows, *failing):
        run = crew.start(workflow([step("a"), step("b", "a", command=command), step("c", "b")]))
        crew.end("a", outputs={"rows": rows})
        crew.play(failing)
        return child(run, "b")

    good, bad = attempt("old", "7", "c"), attempt("new", "0", "b")

    assert changes(api, bad)["last_success"] == good.pk
    assert changed(api, bad) == [("definition", "flow", 1, 2), ("input", "a.rows", "7", "0")]
    assert changes(api, bad)["items"][0]["diff"] == "-command: old\n+command: new"
    assert changes(api, bad.parent)["last_success"] is None

    attempt("new", "7")

    assert changed(api, attempt("new", "0", "b").parent) == [("input", "a.rows", "7", "0")]


def test_a_broadcast_tells_of_its_script_once_and_of_a_new_node(api, crew, upload):
    upload("one\n")
    good = play(crew, task := define(script="job.sh", broadcast=True))
    upload("two\n")
    newcomer = Crew("node-2")
    bad = play(crew, task, "node-1")
    newcomer.play(["node-2"])

    assert ran(api, bad)["script_version"] == 2
    assert changed(api, bad) == [("script", "job.sh", 1, 2), ("node", None, "node-1", "node-2")]
    assert changes(api, child(bad, "node-1"))["last_success"] == child(good, "node-1").pk


def test_a_workflow_of_many_steps_costs_no_more_queries(viewer, crew, upload):
    upload("one\n")

    def cost(count):
        steps = [step(f"s{n}", command=None, script="job.sh") for n in range(count)]
        play(crew, flow := workflow(steps, f"of-{count}"))
        path = f"/runs/{play(crew, flow, 's0').pk}"
        viewer.get(path)
        return count_queries(viewer, path)

    assert cost(12) <= cost(2)


def test_an_alert_has_the_log_of_the_step_that_failed_a_workflow_and_not_of_its_clean_up(crew):
    channel = add_channel()
    crew.start(workflow([step("load"), step("tidy", "load", when="always")]))
    for name in ("load", "tidy"):
        write_log(crew.executing[name], f"{name} failed\n")
        crew.end(name, exit_code=1, log_chunks=1)

    assert [said["log"] for said in outbox(channel)] == ["load failed"]


def test_a_deleted_version_has_no_diff(api, crew, upload, project):
    upload("password\n")
    execute(crew, task := define(script="job.sh"))
    upload("two\n")
    bad = execute(crew, task, 1)

    script_deletion.delete(project, "job.sh", 1, by="ada", now=database_now())

    [change] = changes(api, bad)["items"]
    assert (change["diff"], change["no_diff"]) == (None, "Version 1 has been deleted.")


def test_any_two_versions_of_a_task_are_compared(viewer):
    for command in ("one", "two", "three"):
        define(command=command)

    page = words(viewer.get("/tasks/job/versions/1?from=3"))

    assert "Changes from version 3" in page
    assert "command: three" in page
    assert "command: two" not in page
    assert "has no version 4" in words(viewer.get("/tasks/job/versions/1?from=4"))


def test_an_image_waits_for_an_engine_and_its_digest_shows_when_its_tag_has_moved(api, viewer):
    plain = PaperNode("plain")
    task = define(image="registry.example.com/etl:1.4")
    old, new = (f"sha256:{digit * 64}" for digit in "12")
    good = request_run(task)
    assert not plain.claim()
    assert "has a container engine" in api.get(f"/runs/{good.pk}")["reason"]

    node = PaperNode("docked", capabilities=["containers", "docker"])
    node.finish(*node.claim(), image_digest=old)
    bad = request_run(task)
    node.finish(*node.claim(), exit_code=1, image_digest=new)

    assert (ran(api, bad)["image"], ran(api, bad)["image_digest"]) == (task.spec.image, new)
    assert changed(api, bad) == [("image", task.spec.image, old, new)]
    assert f"Image {task.spec.image} Digest {new}" in words(viewer.get(f"/runs/{bad.pk}"))
    assert f"Container image {task.spec.image}" in words(viewer.get("/tasks/job"))
    assert "Container engine Docker" in words(viewer.get("/nodes/docked"))
    engines = {each["name"]: each["container_engine"] for each in api.get("/nodes")["items"]}
    assert engines == {"docked": "docker", "plain": None}
