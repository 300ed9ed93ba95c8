"""What becomes of the files that nodes report."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection

from tests.support.domain import define, fresh
from tests.tickwork.core.gateway.watching.support import CSV, WatchingNode, found, places_of
from tests.tickwork.core.runs.events.support import assignment_of, events_of, runs_of
from tests.trigger.node.support import gateway_of
from tickwork.common.errors import Invalid, NotFound
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.gateway import nodes
from tickwork.core.gateway.agents import control
from tickwork.core.gateway.watching import files
from tickwork.core.models import Definition, FileWatch, Node, Project, SeenFile
from tickwork.core.monitoring import stranded_events
from tickwork.core.reports import file_watches
from tickwork.core.submitting import requests
from tickwork.protocol import FilePattern, Watch

HERE, THERE = {"disk": "boot1:8"}, {"disk": "boot2:8"}


@pytest.fixture
def task(project):
    return define(on=[CSV])


@pytest.fixture
def one(project):
    return WatchingNode("one")


@pytest.fixture
def two(project):
    return WatchingNode("two")


def problems(task):
    return " ".join(file_watches.problems(fresh(task), database_now()))


def test_a_file_starts_one_run_on_its_node_with_its_exact_path(task, one, two):
    name = "a b\n\udcff.csv"
    assert two.report(task, found(name)) == 1
    assert not one.claim()
    [attempt] = two.claim()
    env = assignment_of(attempt).env
    assert (env["TICKWORK_EVENT_FILE"], env["TICKWORK_EVENT_NODE"]) == (f"/in/{name}", "two")
    assert events_of(task)[0].details["file"] == "/in/a b\n\\xff.csv"

    two.finish(attempt)
    requests.rerun(attempt.run_id, by="tester", now=database_now())
    assert places_of(task) == ["node:two"]


SECOND_SIGHTINGS = {
    "a restart": ("one", HERE, HERE, 1),
    "a chmod": ("one", HERE, HERE | {"ctime": 300}, 1),
    "a chmod that makes it readable": ("one", {}, {"ctime": 300, "sample": "aa"}, 1),
    "a chmod after a reboot": ("one", HERE, THERE | {"ctime": 300}, 1),
    "a remount that renumbers inodes": ("one", {}, {"inode": 8}, 1),
    "another client of NFS": ("two", {}, {}, 1),
    "another client, after a chmod": ("two", {}, {"ctime": 300}, 1),
    "the NFS server itself": ("two", {}, HERE, 1),
    "another node of the machine": ("two", HERE, HERE | {"ctime": 300}, 1),
    "another node of the machine, after a reboot": ("two", HERE, THERE, 1),
    "a rewrite": ("one", HERE, HERE | {"mtime": 101, "ctime": 300}, 2),
    "a mv that keeps size and mtime": ("one", HERE, HERE | {"inode": 8, "ctime": 300}, 2),
    "the same on NFS": ("one", {}, {"inode": 8, "ctime": 300}, 2),
    "a cp -p over it": ("one", {"sample": "aa"}, {"sample": "bb", "ctime": 300}, 2),
    "a copy on a twin machine": ("two", HERE, THERE | {"ctime": 300}, 2),
    "a copy on another disk, in the same instant": ("two", HERE, {"disk": "boot1:9"}, 2),
}


def test_which_second_sighting_is_another_file(project, one, two):
    task, counts = define(on=[CSV]), {}
    for case, (node, first, second, _) in SECOND_SIGHTINGS.items():
        one.report(task, found(f"{case}.csv", **first))
        assert {"one": one, "two": two}[node].report(task, found(f"{case}.csv", **second)) == 1
        counts[case] = sum(e.details["file"] == f"/in/{case}.csv" for e in events_of(task))
    assert counts == {case: expected for case, (*_, expected) in SECOND_SIGHTINGS.items()}


def test_a_file_is_run_again_if_it_was_put_back_but_not_if_it_was_unmounted(task, one, two):
    for node in (one, two):
        node.report(task, found())
    one.report(task, gone=[found()])
    assert one.known(task).stamps == {}
    one.report(task, found())
    one.report(task, hidden=[found()])
    one.report(task, found(ctime=250))
    assert len(runs_of(task)) == 1

    one.report(task, gone=[found()])
    for node in (one, two):
        node.report(task, found(ctime=300))
    assert len(runs_of(task)) == 2


def test_late_and_doubled_reports_change_nothing(task, one, two):
    one.report(task, found())
    late = one.last_report
    one.report(task, replacement := found(mtime=101))
    assert gateway_of("one").report_files(late).taken is None
    two.report(task, found())
    assert len(runs_of(task)) == 2
    assert one.known(task).stamps == {replacement.path: replacement.stamp}


def test_nodes_that_report_a_shared_folder_at_once_start_each_file_once(task, one, two):
    def report(node, ctime):
        try:
            return [node.report(task, found(f"{n}.csv", ctime=ctime)) for n in range(8)]
        finally:
            connection.close()

    with ThreadPoolExecutor() as threads:
        assert list(threads.map(report, [one, two], [200, 300])) == [[1] * 8] * 2
    assert len(runs_of(task)) == 8


@pytest.mark.parametrize("limit", ["task", "project"])
def test_files_that_do_not_fit_the_queue_are_not_taken(project, one, limit):
    task = define(on=[CSV], max_queued=2 if limit == "task" else 100)
    Project.objects.update(max_queued=2 if limit == "project" else None)
    three = [found(f"{n}.csv") for n in range(3)]
    assert one.report(task, *three) == 2
    assert one.report(task, three[2]) == 0
    one.claim()
    assert one.report(task, three[2]) == 1
    assert [run.state for run in runs_of(task)] == ["running", "queued", "queued"]


def test_a_flurry_needs_one_place_in_the_queue(project, one):
    task = define(on=[CSV | {"debounce": 60}], max_queued=1)
    assert one.report(task, found("a.csv"), found("b.csv")) == 2
    assert one.report(task, found("c.csv")) == 1
    assert [run.count for run in runs_of(task)] == [3]


def test_a_node_is_told_of_its_own_watches_and_of_each_change(project, one):
    far = WatchingNode("far", groups=["edge"])
    assert one.token() == ""
    task = define(on=[CSV | {"settle": "30s"}])
    assert one.watches() == [Watch(task.pk, [FilePattern("/in/*.csv", 30)])]
    assert (far.token(), far.watches()) == ("", [])
    first = one.token()
    define(on=[CSV])
    assert "" != first != one.token()
    define(on=[CSV], paused=True)
    assert (one.token(), one.watches()) == ("", [])
    with pytest.raises(NotFound):
        one.report(task, found())
    assert not runs_of(task)


def test_only_what_a_node_was_asked_to_find_is_taken(task, one):
    far = WatchingNode("far", groups=["edge"])
    for call in (lambda: far.report(task, found()), lambda: far.known(task)):
        with pytest.raises(NotFound):
            call()
    for names in (["a.txt"], ["../a.csv"], ["x/a.csv"], [".a.csv"], ["\0.csv"], ["a.csv"] * 2):
        with pytest.raises(NotFound):
            one.report(task, *map(found, names))
    assert not runs_of(task)


def test_the_task_says_why_nothing_watches_and_what_a_watcher_cannot_read(task):
    assert "no live node in group default" in problems(task)
    node, a_while_ago = WatchingNode("one"), database_now() - timedelta(minutes=1)
    assert problems(task) == ""
    assert "no node watches for its files yet" in problems(
        define(on=[CSV], cpus=1, now=a_while_ago)
    )
    node.report(task, problem="the folder /in\x1b does not exist")
    assert problems(task) == "on node one, the folder /in  does not exist"
    node.report(task)
    assert problems(task) == ""

    def assert_unwatched(why):
        assert why in problems(task)
        assert node.watches() == []
        with pytest.raises(NotFound):
            node.report(task, found())

    nodes.set_drained("one", True)
    assert_unwatched("node one is draining")
    nodes.set_drained("one", False)
    Node.objects.update(isolates_tasks=False)
    Definition.objects.update(by_superuser=False)
    assert_unwatched("only a superuser's work")
    define(on=[CSV], user="root")
    assert_unwatched("does not allow the user root")
    Project.objects.update(groups=["other"])
    assert_unwatched("not granted the group default")


def test_an_edit_neither_repeats_a_file_nor_moves_its_run(task, one):
    one.report(task, found())
    define(on=[{"file": "/in/*"}], cpus=1)
    one.report(task, found())
    assert places_of(task) == ["node:one"]
    assert one.claim()[0].demand.amount.millicpus == 1000


def test_a_workflows_steps_go_to_the_files_node_unless_they_name_another_place(project, two):
    steps = [{"name": "near", "command": "true"}, {"name": "far", "command": "true", "group": "db"}]
    flow = define(command=None, steps=steps, on=[CSV])
    two.report(flow, found())
    WatchingNode("one").open_parents()
    entries = runs_of(flow)[0].children.order_by("pk").values_list("entry__target", flat=True)
    assert list(entries) == ["node:two", "group:db"]

    (three := WatchingNode("three")).report(flow, found())
    nodes.leave(two.session_id, database_now())
    stranded_events.rearrange(database_now())
    assert assignment_of(three.claim()[0]).env["TICKWORK_EVENT_FILE"] == "/in/a.csv"


def test_the_runs_of_a_node_that_has_gone_move_or_let_others_pass(task, one, two):
    one.report(task, found("own.csv"), found("shared.csv"))
    two.report(task, found("shared.csv"), found("later.csv"))
    own, shared, later = runs_of(task)
    nodes.set_drained("one", True)
    stranded_events.rearrange(database_now())
    [attempt] = two.claim()
    assert attempt.run == shared

    nodes.set_drained("one", False)
    stranded_events.rearrange(database_now())
    two.finish(attempt)
    assert [attempt.run for attempt in one.claim()] == [own]
    assert fresh(later).state == "queued"

    nodes.leave(two.session_id, database_now())
    control.remove("two", by="tester", now=database_now())
    stranded_events.rearrange(database_now())
    assert (fresh(later).state, fresh(later).reason) == ("stopped", "node two was removed")


def test_a_fan_outs_items_go_to_the_files_node(project, two):
    flow = define(command=None, on=[CSV], steps=[{"name": "s", "command": "true", "for_each": [1]}])
    two.report(flow, found())
    while two.open_parents():
        pass
    assert not WatchingNode("one").claim()
    assert assignment_of(two.claim()[0]).env["TICKWORK_EVENT_FILE"] == "/in/a.csv"


def test_what_is_remembered_is_bounded(project, task, one, monkeypatch):
    monkeypatch.setattr(files, "MOST_ROWS", 3)
    monkeypatch.setattr(files, "PAGE", 2)
    a, b, c, d = (found(f"{name}.csv") for name in "abcd")
    assert (one.report(task, a, b, c), one.report(task, d)) == (3, 0)
    assert one.report(task, d, gone=[a]) == 1
    page = one.known(task)
    assert [*page.stamps, *one.known(task, page.after).stamps] == [b.path, c.path, d.path]

    one.report(task, gone=[b])
    SeenFile.objects.exclude(gone_at=None).update(gone_at=database_now() - timedelta(days=31))
    one.report(task)
    files.drop_abandoned(in_a_month := database_now() + timedelta(days=31))
    assert SeenFile.objects.count() == FileWatch.objects.get().file_count == 2
    tasks.delete(project, task.name, by="tester", now=database_now())
    files.drop_abandoned(in_a_month)
    assert (SeenFile.objects.count(), FileWatch.objects.count()) == (0, 0)


def test_a_pattern_that_would_never_match_is_refused(project):
    patterns = ["", "in/*", "~/in/*", "/in/", "/in/* ", "/in/../*", "/in/**/a", "/in/*.{a,b}"]
    for pattern in (*patterns, "/${DIR}/*", "/in/[z-a]"):
        with pytest.raises(Invalid, match="Item 1"):
            define(on=[{"file": pattern}])
    with pytest.raises(Invalid, match="on its own node"):
        define(on=["boot"], broadcast=True)
