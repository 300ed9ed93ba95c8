import pytest

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.support.teams import api_as, console_as, make_project
from tickwork.common.errors import Conflict, Invalid, Unstartable
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import variables
from tickwork.core.gateway import starts
from tickwork.core.maintenance import projects
from tickwork.core.models import AuditEntry, Node, Project, Schema
from tickwork.core.projects import trust
from tickwork.core.reports import changes
from tickwork.core.sql import compatibility, targets
from tickwork.core.sql import queue as queue_sql
from tickwork.spec.task import read_task

PATH = "/projects/default/variables"


def put(project, name, value="prod"):
    return variables.save(project, name, {"value": value}, by="root", now=database_now())


def test_the_api_sets_lists_and_deletes(project):
    editor, viewer = api_as(project, "editor"), api_as(project, "viewer")
    text = " $HOME ${X}\r\n<é> "

    assert editor.send("PUT", f"{PATH}/STAGE", {"value": "test"}).status_code == 201
    assert editor.send("PUT", f"{PATH}/STAGE", {"value": text}).status_code == 200
    assert editor.send("PUT", f"{PATH}/EMPTY", {"value": ""}).status_code == 201

    first = viewer.send("GET", f"{PATH}?limit=1").json()
    rest = viewer.send("GET", f"{PATH}?limit=1&cursor={first['next']}").json()
    assert [each["value"] for each in first["items"] + rest["items"]] == ["", text]
    assert rest["next"] is None
    assert make_project("other").variable_values == {}
    assert [editor.send("DELETE", f"{PATH}/STAGE").status_code for _ in range(2)] == [204, 404]
    assert "HOME" not in str(list(AuditEntry.objects.values()))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "x") for name in ("TICKWORK_URL", "tickwork_x", "1A", "A-B", "A" * 129)),
        *(("A", value) for value in ("a\0", "\ud800", "é" * 8193, None, 1.1, ["a"])),
    ],
    ids=lambda each: ascii(each)[:16],
)
def test_a_bad_name_or_value_is_refused(project, name, value):
    with pytest.raises(Invalid):
        put(project, name, value)
    assert fresh(project).variables == {}


def test_their_number_and_their_size_together_are_bounded(project, monkeypatch):
    for name in "ABC":
        put(project, name, "x" * variables.MAX_BYTES)
    with pytest.raises(Invalid, match="64 KiB together"):
        put(project, "D", "x" * variables.MAX_BYTES)
    monkeypatch.setattr(variables, "MAX_COUNT", 3)
    with pytest.raises(Invalid, match="at most 3 variables"):
        put(project, "D")
    put(project, "C")


def test_none_is_set_while_a_node_would_ignore_it(project):
    PaperNode()
    Node.objects.update(version="")
    with pytest.raises(Conflict, match=r"node-1 is of release 1\.0\.0"):
        put(project, "STAGE")


def test_the_database_serves_no_release_that_would_ignore_one(project):
    def oldest_served():
        return Schema.objects.get().oldest_served

    other = make_project("other")
    for each in (project, other):
        put(each, "STAGE")
    variables.delete(project, "STAGE", by="root")
    compatibility.record()  # As `tickwork migrate` does.
    assert (oldest_served(), compatibility.mismatch()) == (2, "")
    variables.delete(other, "STAGE", by="root")
    assert oldest_served() == 1
    put(other, "STAGE")
    projects.delete("other")
    assert oldest_served() == 1


def test_a_save_keeps_what_another_request_has_set_meanwhile(project):
    stale = Project.named("default")
    put(project, "A")
    put(stale, "B")
    assert fresh(project).variable_values == {"A": "prod", "B": "prod"}


def test_saving_a_task_knows_them_and_the_check_of_a_file_does_not_refuse_them(project):
    clash = {"stdin": "${STAGE}", "command": "cat", "params": {"STAGE": "a"}}
    read_task({"name": "job", **clash})
    with pytest.raises(Invalid, match="Write the parameter STAGE as"):
        define(**clash)

    put(project, "STAGE")

    define(**clash)
    with pytest.raises(Invalid, match=r"Write \$\{STAGE\} to have it filled in"):
        define(command="cat", stdin="$STAGE")
    with pytest.raises(Invalid, match=r"Step 'a': shell: \$\{STAGE\} is not filled in here"):
        define(command=None, steps=[{"name": "a", "command": "x", "shell": "/${STAGE}/sh"}])


def test_an_editors_variable_keeps_a_superusers_task_from_unconfined_nodes(project):
    node, task = PaperNode(), define()
    request_run(task)
    [attempt] = node.claim()
    node.finish(attempt)
    request_run(task)
    Node.objects.update(isolates_tasks=False)

    def claimable():
        ready = queue_sql.superusers_definitions(targets.executed_by("node-1", ["default"]))
        return trust.claimable_definitions(ready.fetch())

    def assigned():
        return starts.assign([fresh(attempt)], "node-1", is_unprotected=False)[0][0]

    api_as(project, "editor").send("PUT", f"{PATH}/BASH_ENV", {"value": "/tmp/own"})
    assert claimable() == []
    why = "token editor set the project's variable BASH_ENV"
    assert trust.objections([task.definition_id]) == {task.definition_id: why}
    with pytest.raises(Unstartable, match=why):
        trust.require(attempt, fresh(project))
    assert not assigned().is_superusers

    put(project, "BASH_ENV", "/tmp/own")
    assert claimable() == [task.definition_id]
    trust.require(attempt, fresh(project))
    assert assigned().is_superusers


@pytest.mark.parametrize("replaces_it_first", [False, True])
def test_an_editor_who_deletes_a_superusers_variable_needs_approval(project, replaces_it_first):
    editor, definition = api_as(project, "editor"), define().definition_id
    editor.send("PUT", f"{PATH}/OWN", {"value": "1"})
    editor.send("DELETE", f"{PATH}/OWN")
    put(project, "ROOT", "/srv/data")
    assert trust.objections([definition]) == {definition: ""}
    if replaces_it_first:
        editor.send("PUT", f"{PATH}/ROOT", {"value": "/"})

    assert [editor.send("DELETE", f"{PATH}/ROOT").status_code for _ in range(2)] == [204, 404]

    why = "token editor deleted the project's variable ROOT"
    assert trust.objections([definition]) == {definition: why}
    assert (fresh(project).has_editors_variable, fresh(project).variable_values) == (True, {})
    assert editor.send("GET", PATH).json()["items"] == []
    assert put(project, "ROOT")[1]
    variables.delete(project, "ROOT", by="root")
    assert (fresh(project).has_editors_variable, fresh(project).variables) == (False, {})


def test_a_failed_run_names_a_variable_that_changed_since_the_last_success(project):
    node, task = PaperNode(), define()
    put(project, "SAME")
    request_run(task)
    node.finish(node.claim()[0])
    put(project, "SAME")
    put(project, "HOST")
    failed = request_run(task)
    node.finish(node.claim()[0], exit_code=1)
    put(project, "LATER")

    found = changes.since_last_success(fresh(failed))

    assert [change.summary for change in found.items] == ["variable HOST (changed by root)"]
    page = console_as(project, "viewer").get(f"/runs/{failed.pk}").text
    assert "Variable HOST</strong> was changed" in " ".join(page.split())


def test_the_console_adds_and_edits_and_notices_a_stale_save(project):
    console = console_as(project, "editor")
    console.post("/variables", {"name": " STAGE ", "value": "<b>test\r\n"})
    assert "&lt;b&gt;test" in console.get("/variables").text
    assert "already" in console.post("/variables", {"name": "STAGE", "value": "x"}).text
    form = {"opened": console.get("/variables/STAGE").context["edit"].opened, "value": "mine"}
    put(project, "STAGE", "theirs")

    stale = console.post("/variables/STAGE", form)

    assert "was changed while you were editing it" in stale.text
    assert fresh(project).variable_values == {"STAGE": "theirs"}
    console.post("/variables/STAGE", form | {"opened": stale.context["edit"].opened})
    assert fresh(project).variable_values == {"STAGE": "mine"}
