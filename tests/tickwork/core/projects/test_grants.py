import pytest

from tests.support.domain import PaperNode, define, request_run
from tickwork.common.errors import Invalid, Unstartable
from tickwork.core.db.clock import database_now
from tickwork.core.models import Node, NodeGroup, Project, Run, Task
from tickwork.core.projects.grants import GrantCheck
from tickwork.core.submitting import submissions
from tickwork.spec.task import read_task

pytestmark = pytest.mark.usefixtures("project")


def grant(**grants):
    Project.objects.update(**grants)


@pytest.fixture
def node(project):
    PaperNode("theirs", groups=["default"])
    grant(groups=["blue", "green"], users=["backup"], os_user="team")
    return PaperNode("ours", groups=["blue", "green"], users=["backup"])


def admit(attempt):
    return GrantCheck([attempt]).admit(attempt)


@pytest.mark.usefixtures("node")
def test_what_is_not_granted_is_refused_in_a_task_a_step_and_a_one_off_run():
    project = Project.named("default")
    for fields, words in [
        ({}, "not granted the group default. Its groups: blue, green."),
        ({"group": "red", "broadcast": True}, "not granted the group red"),
        ({"group": "blue", "node": "theirs"}, "not granted a group with the node theirs"),
        ({"group": "blue", "node": "unknown"}, "not granted a group with the node unknown"),
        ({"group": "blue", "user": "root"}, "not granted the user root. Its users: backup, team."),
    ]:
        step = {"name": "a", "command": "true"}
        for definition in (
            fields,
            {"command": None, "steps": [step | fields]},
            {"command": None, "steps": [step], "defaults": fields},
        ):
            with pytest.raises(Invalid, match=words):
                define(**definition)
        one_off = submissions.Submission(read_task(step | fields)[0])
        with pytest.raises(Invalid, match=words):
            submissions.place(project, [one_off], by="tester", now=database_now())
    assert not Task.objects.exists()
    assert not Run.objects.exists()


@pytest.mark.usefixtures("node")
def test_what_is_granted_is_saved():
    define("by-node", node="ours", user="backup")
    define("as-itself", group="blue", user="team")
    define("flow", command=None, steps=[{"name": "a", "command": "true", "group": "green"}])
    assert Task.objects.count() == 3


def test_null_grants_anything_and_an_empty_list_nothing():
    define(group="any", node="unknown", user="anyone")
    grant(groups=[], users=[])
    command = "Ask a superuser to run: tickwork projects edit default"
    with pytest.raises(Invalid, match=f"{command} --group default"):
        define()
    with pytest.raises(Invalid, match=f"{command} --group GROUP"):
        define(node="unknown")
    grant(groups=None)
    with pytest.raises(Invalid, match=f"the user daemon. {command} --user daemon"):
        define(user="daemon")


@pytest.mark.parametrize(
    ("withdrawn", "words"),
    [({"groups": ["green"]}, "the group blue"), ({"users": []}, "the user backup")],
)
def test_a_grant_that_was_withdrawn_stops_the_start(node, withdrawn, words):
    request_run(define(group="blue", user="backup"))
    [attempt] = node.claim()
    assert admit(attempt).os_user == "team"
    grant(**withdrawn)
    with pytest.raises(Unstartable, match=f"the project default is not granted {words}"):
        admit(attempt)


def test_a_node_that_was_moved_stops_the_start(node):
    request_run(define(node="ours"))
    Node.objects.get(name="ours").groups.set(NodeGroup.objects.filter(name="default"))
    [attempt] = node.claim()
    with pytest.raises(Unstartable, match="not granted any group of this node"):
        admit(attempt)


def test_a_retry_follows_its_task_to_a_group_that_is_still_granted(node):
    request_run(define(group="blue", retries=1, retry_delay=0))
    [first] = node.claim()
    grant(groups=["green"])
    define(group="green", retries=1, retry_delay=0)
    node.finish(first, exit_code=1)
    [second] = node.claim()
    assert admit(second).groups == ["green"]


def test_a_retry_is_no_way_into_a_group_that_was_withdrawn(node):
    request_run(define(group="blue", retries=1, retry_delay=0))
    grant(groups=["green"])
    node.finish(*node.claim(), ending="start_error")
    with pytest.raises(Unstartable, match="the group blue"):
        admit(*node.claim())


def test_a_batch_shares_its_queries(node, django_assert_num_queries):
    task = define(group="blue", concurrency=None)
    for _ in range(5):
        request_run(task)
    attempts = node.claim()
    for groups, queries in [(["blue"], 2), (None, 1)]:
        grant(groups=groups)
        check = GrantCheck(attempts)
        with django_assert_num_queries(queries):
            assert len([check.admit(attempt) for attempt in attempts]) == 5
