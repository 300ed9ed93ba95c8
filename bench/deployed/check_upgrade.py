"""From the last release to this checkout and back, by the manual, with jobs running."""

from datetime import datetime

import pytest

from bench.deployed import cluster, disk, manual
from bench.deployed.cluster import ADMIN, TRIGGER

PERIOD = 10
INSTALL, MIGRATE, RESTART, CHECK, GO_BACK = manual.blocks(disk.OPERATIONS, "Upgrade")


@pytest.fixture(scope="module")
def site(machines):
    site = cluster.install(machines.get("upgrade"), disk.OLD_CHECKOUT, disk.OLD_OPERATIONS)
    site.call("PUT", "/projects/default/tasks/tick", command="true", every=PERIOD, overlap="queue")
    return site


def releases(site):
    """The folders that Tickwork's processes were started from."""
    found = site.machine.sh(r"ps -ww -eo args | grep -oP '/opt/tickwork/\K[0-9][^/]*'")
    return set(found.split())


def follow(site, *blocks):
    counter, before = site.count(), site.nodes()[TRIGGER]["pid"]
    site.machine.sh("\n".join([ADMIN, f"cd {disk.CHECKOUT}", *(b.script for b in blocks)]), 900)
    site.await_node(TRIGGER, other_than=before)
    site.machine.wait_until(lambda: "protocol" in site.nodes()[TRIGGER]["mismatch"], "its reason")
    counter.assert_undisturbed()
    assert site.output("echo afterwards") == "afterwards"
    cluster.assert_all_is_well(site.machine)


def assert_no_due_time_is_lost(site):
    site.output("true")
    runs = sorted(site.runs_of("tick"), key=lambda run: run["due_at"])
    due = [datetime.fromisoformat(run["due_at"]).timestamp() for run in runs]
    assert len(due) > 2
    assert due == [due[0] + PERIOD * n for n in range(len(due))]
    assert {run["state"] for run in runs} <= {"succeeded", "queued", "running"}


def test_the_upgrade_and_the_way_back_lose_no_run_and_no_due_time(site):
    (old,) = releases(site)
    follow(site, INSTALL, MIGRATE, RESTART)
    assert old not in releases(site)
    site.machine.sh(f"{ADMIN}\n{CHECK.script}")

    site.call("POST", f"/nodes/{TRIGGER}/drain")
    before = site.nodes()[TRIGGER]["pid"]
    site.machine.sh("systemctl stop tickwork-trigger; systemctl start tickwork-trigger")
    site.call("POST", f"/nodes/{TRIGGER}/undrain")
    assert site.await_node(TRIGGER, other_than=before)["enforcement"] == "cgroup"
    assert_no_due_time_is_lost(site)

    follow(site, GO_BACK)
    assert releases(site) == {old}
    assert_no_due_time_is_lost(site)
