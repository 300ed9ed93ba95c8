"""The page of locks, and resources on the pages of nodes and tasks."""

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.webui.pages.support import count_queries, form_values, problems, words
from tickwork.core.models import Lock, Project


def test_the_page_shows_who_holds_a_lock_and_who_waits(console):
    assert "No locks yet" in words(console.get("/locks"))
    Project.objects.create(name="other")
    request_run(define("theirs", locks=["db"], project="other"))
    holder, waiter = (request_run(define(name, locks=["db"])) for name in ("dump", "load"))
    PaperNode().claim()
    text = words(console.get("/locks"))
    assert f"db 1 of 1 dump #{holder.pk} load #{waiter.pk} dump , load" in text
    assert "theirs" not in text

    few = count_queries(console, "/locks")
    for number in range(8):
        request_run(define(f"more-{number}", locks=["db", f"own-{number}"]))
    assert count_queries(console, "/locks") == few
    assert "and 4 more" in words(console.get("/locks"))


def test_a_capacity_is_set_refused_and_reset(console):
    console.post("/locks", {"name": "db", "capacity": "2"})
    refused = console.post("/locks", {"name": "db", "capacity": "many"})
    assert (refused.status_code, list(problems(refused))) == (422, ["capacity"])
    assert Lock.objects.get().capacity == 2
    console.post("/locks", {"reset": "db"})
    assert not Lock.objects.exists()
    assert "No capacity is set" in words(console.post("/locks", {"reset": "db"}, follow=True))


def test_a_node_shows_what_is_reserved_but_names_no_run_of_another_project(console):
    Project.objects.create(name="other")
    request_run(define("theirs", project="other", cpus=2, memory="512MiB"))
    PaperNode().claim()
    text = words(console.get("/nodes/node-1"))
    assert "CPUs reserved 2 of 8 Memory reserved 512MiB of 8GiB" in text
    assert "Memory enforced by Watching processes" in text
    for shown in (text, words(console.get("/nodes"))):
        assert "1 run of other projects" in shown
        assert "theirs" not in shown


def test_the_task_form_edits_resources_and_locks(console):
    task = define(cpus=2, memory="1536MiB", locks=["a", "b"])
    values = form_values(console.get("/tasks/job/edit"))
    assert [values[name] for name in ("cpus", "memory", "locks")] == ["2", "1536MiB", "a, b"]
    console.post("/tasks/job/edit", values | {"cpus": "0.5", "memory": "", "locks": "c"})
    spec = fresh(task).spec
    assert (spec.cpus, spec.memory, spec.locks) == (0.5, None, ["c"])
