"""Which joins are boots."""

import secrets
from datetime import timedelta
from unittest import mock

import pytest

from tests.support.domain import define
from tests.support.remote import registration
from tests.tickwork.core.gateway.watching.support import places_of
from tests.tickwork.core.runs.events.support import runs_of
from tests.trigger.node.support import gateway_of
from tickwork.common.errors import Outage
from tickwork.core.db.clock import database_now
from tickwork.core.gateway.watching import boots
from tickwork.core.models import Node, Project

DAY = 86400


def visit(name="one", *, boot, uptime=30, **fields):
    """Join, with an answer lost on the way, and leave."""
    sent = registration(boot=boot, uptime=uptime, **{"groups": ["default"], **fields})
    for _ in range(2):
        gateway_of(name).register(sent)
    gateway_of(name).leave(sent.session)


@pytest.fixture
def task(project):
    return define(on=["boot"])


def test_each_boot_starts_one_run_on_its_node(task):
    for boot in ("first", "first", "second", "second"):
        visit(boot=boot)
    visit("far", boot="third", groups=["edge"])
    assert places_of(task) == ["node:one", "node:one"]


def test_a_machine_that_has_long_been_up_has_not_booted(task):
    visit(boot="first", uptime=DAY)
    visit(boot="another-machine", uptime=DAY)
    assert not runs_of(task)


def test_a_boot_counts_however_late_its_node_comes_back(task):
    visit(boot="first", uptime=9 * DAY)
    Node.objects.update(beat_at=database_now() - timedelta(days=2))
    visit(boot="second", uptime=DAY)
    assert len(runs_of(task)) == 1


def test_a_task_that_is_saved_after_the_boot_waits_for_the_next(project):
    visit(boot="first")
    task = define(on=["boot"])
    visit(boot="first")
    visit("two", boot="first")
    assert not runs_of(task)


def test_two_nodes_of_one_machine_share_its_boot_but_two_containers_do_not(task):
    pinned = define("pinned", on=["boot"], node="two")
    visit("one", boot="first")
    visit("two", boot="first")
    visit("boxed", boot="first", host=secrets.token_hex(4))
    assert (places_of(task), places_of(pinned)) == (["node:one", "node:boxed"], ["node:two"])


def test_a_boot_outlasts_an_outage_in_the_middle_of_joining(task):
    with mock.patch.object(boots, "accept", side_effect=Outage("down")), pytest.raises(Outage):
        visit(boot="first", site="same")
    visit(boot="first", site="same")
    assert len(runs_of(task)) == 1


def test_a_paused_task_records_the_boot_and_an_ungranted_one_never_hears_of_it(project):
    task = define(on=["boot"], paused=True)
    visit(boot="first")
    Project.objects.update(groups=["other"])
    visit(boot="second")
    assert [(run.state, run.cause) for run in runs_of(task)] == [("skipped", "paused")]
