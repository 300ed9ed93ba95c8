from datetime import timedelta

from tests.support.domain import PaperNode, define
from tests.webui.pages.support import count_queries, start, words
from tickwork.core.cluster import services
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes
from tickwork.core.models import Node, Role
from tickwork.core.planning import hold


def test_without_nodes_the_page_says_how_to_start_one(console):
    assert "tickwork trigger" in words(console.get("/nodes"))


def test_a_node_shows_what_it_runs(console):
    run, _ = start(define(), PaperNode(groups=("default", "gpu"), slots=4))

    assert f"Alive default gpu 1 of 4 \N{EN DASH} job #{run.pk}" in words(console.get("/nodes"))


def test_a_silent_node_is_marked_and_its_crash_is_an_event(console):
    node = PaperNode(now=database_now() - timedelta(minutes=5))
    assert "5 minutes ago overdue" in words(console.get("/nodes"))

    nodes.declare_crashed(node.session_id, beats=1, now=database_now())

    text = words(console.get("/nodes"))
    assert "Crashed" in text
    assert "Node node-1 stopped sending heartbeats" in text


def test_only_live_services_are_listed(console):
    services.beat(Role.MONITOR, "here:1", database_now())
    services.beat(Role.WEB, "gone:2", database_now() - timedelta(hours=1))

    text = words(console.get("/nodes"))

    assert "monitor here:1" in text
    assert "gone:2" not in text


def test_drain_and_undrain(console):
    PaperNode()

    console.post("/nodes/node-1/drain")
    assert Node.objects.get().status == "draining"
    assert "/nodes/node-1/undrain" in console.get("/nodes").text

    console.post("/nodes/node-1/undrain")
    assert Node.objects.get().status == "alive"


def test_hold_and_release(console):
    console.post("/hold", {"reason": " upgrade "})
    assert (hold.current().placed_by, hold.current().reason) == ("ada", "upgrade")

    console.post("/release")
    assert hold.current() is None


def test_a_busy_node_shows_its_load_and_only_its_first_runs(console):
    node, task = PaperNode(), define(concurrency=None)
    start(task, node)
    few = count_queries(console, "/nodes/node-1")
    for _ in range(5):
        start(task, node)
    nodes.beat(node.session_id, redis_id="", now=database_now(), load_average=1.5)

    text = words(console.get("/nodes"))

    assert "6 of 8 1.50" in text
    assert "and 2 more" in text
    assert count_queries(console, "/nodes/node-1") == few


def test_a_node_is_moved_and_reset(console):
    PaperNode(groups=("default", "web"))
    PaperNode("node-2")
    text = words(console.get("/nodes/node-1"))
    assert "default 1 other live node web no other live node" in text

    page = console.post("/nodes/node-1", {"group": "web", "new_groups": "gpu, big"}, follow=True)
    assert "ada moved node node-1 from default, web to big, gpu, web" in words(page)

    console.post("/nodes/node-1/reset-groups")
    assert nodes.find("node-1").group_names == ["default", "web"]


def test_a_refused_move_keeps_what_was_typed(console):
    PaperNode()

    page = console.post("/nodes/node-1", {"new_groups": "gpu, b/g"})

    assert "'b/g' is no name for a group" in words(page)
    assert 'value="gpu, b/g"' in page.text
    assert not nodes.find("node-1").moved
