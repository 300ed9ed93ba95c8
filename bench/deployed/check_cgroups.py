"""Limits, stops and isolation with cgroup v2, under root and under an ordinary user."""

from dataclasses import dataclass

import pytest

from bench.deployed import cluster

OWN_CGROUP = "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)"
GROUPS = ["default", "plain"]


@dataclass
class Node:
    name: str
    group: str
    home: str


@pytest.fixture(scope="module", params=["root", "ordinary"])
def node(request, site, machine):
    def start_agent():
        download, start = cluster.join_lines(site, "plain", "plain").splitlines()
        service = "systemd-run --uid=carol --same-dir --unit=tickwork-plain --property=Delegate=yes"
        machine.sh(f"cd /home/carol\n{download}\n{service} --property=OOMPolicy=continue {start}")

    for project in ("shop", "lab"):
        site.call("PUT", f"/projects/{project}", groups=GROUPS)
    node = Node(cluster.TRIGGER, "default", "/var/lib/tickwork-trigger")
    if request.param == "ordinary":
        machine.once("plain", start_agent)
        node = Node("plain", "plain", "/home/carol/.local/share/tickwork")
    assert site.await_node(node.name)["enforcement"] == "cgroup"
    return node


def numbers(machine, path):
    return {key: int(value) for key, value in map(str.split, machine.sh(f"cat {path}").split("\n"))}


@pytest.mark.parametrize(
    "command",
    ["tail /dev/zero", "exec 3> /dev/shm/$$; rm /dev/shm/$$; head -c 200M /dev/zero >&3"],
    ids=["heap", "tmpfs"],
)
def test_memory_holds(site, node, command):
    run = site.submit(f"sleep 3000 & {command}", group=node.group, memory="32MiB").await_end()
    assert (run["state"], run["cause"]) == ("failed", "memory")
    assert "its limit is 32 MiB" in run["reason"]
    assert run["attempts"][0]["peak_memory"] <= 34 * 2**20
    assert site.output("head -c 8M /dev/zero | tail | wc -c", group=node.group, memory="32MiB")


def test_cpus_hold(site, node):
    spin = f"timeout 4 sh -c 'while :; do :; done'; grep nr_throttled {OWN_CGROUP}/cpu.stat"
    run = site.submit(spin, group=node.group, cpus=0.1)
    assert int(run.await_success().split()[1]) > 10
    assert 0.2 < run.get()["attempts"][0]["cpu_seconds"] < 0.6


def test_a_quota_holds_runs_that_ask_for_nothing(site, node):
    site.call("PUT", "/projects/small", groups=GROUPS, quotas={"cpus": 0.5, "memory": "64MiB"})
    where = {"project": "small", "group": node.group}
    first = site.count(**where)
    second = site.submit(f"sleep 1; cat {OWN_CGROUP}/cpu.max; tail /dev/zero", **where)
    site.output("true", group=node.group)  # It overtakes.
    assert second.get()["state"] == "queued"
    first.assert_undisturbed()
    assert second.await_end()["cause"] == "memory"
    assert second.log().startswith("50000 100000")


def test_a_pause_freezes_and_a_stop_leaves_nothing(site, machine, node):
    stray = "(setsid env -i sh -c \"trap '' TERM; sleep 3001\" <&- >&- 2>&- &)"
    command = f"{stray}; sleep 3001 & trap '' TERM; echo {OWN_CGROUP}; sleep 3001"
    run = site.begin(command, group=node.group, stop_grace=1)
    cgroup = run.log()
    assert machine.sh("pgrep --count --exact --full 'sleep 3001'") == "3"
    run.send("pause")
    machine.wait_until(lambda: numbers(machine, f"{cgroup}/cgroup.events")["frozen"], "the pause")
    run.send("stop")
    assert run.await_end()["state"] == "stopped"
    assert not machine.succeeds("pgrep --exact --full 'sleep 3001'")
    assert not machine.succeeds(f"test -e {cgroup}")


def test_a_fork_bomb_harms_no_other_run(site, machine, node):
    where = {"project": "shop", "group": node.group}  # One user has them all.
    bystander = site.count(**where)
    # Each process stays, so that the limit is reached at the least cost.
    fork = "b() { b & b & read -t 3000 <> $TICKWORK_ARTIFACTS/../fifo; }"
    command = f"mkfifo $TICKWORK_ARTIFACTS/../fifo; echo {OWN_CGROUP}; {fork}; b 2> /dev/null"
    bomb = site.begin(command, shell="/bin/bash", stop_grace=0, **where)
    cgroup = bomb.log()
    try:
        machine.wait_until(lambda: numbers(machine, f"{cgroup}/pids.events")["max"], "the limit")
        most, peak = map(int, machine.sh(f"cd {cgroup}; cat pids.max pids.peak").split())
        assert peak >= most, "another limit came first"
        assert site.output("for n in $(seq 50); do sleep 1 & done; wait; echo ok", **where) == "ok"
    finally:
        bomb.send("stop")
    assert bomb.await_end()["state"] == "stopped"
    assert not machine.succeeds(f"test -e {cgroup}")
    bystander.assert_undisturbed()
    cluster.assert_all_is_well(machine)


def test_projects_are_kept_apart(site, machine, node):
    whereabouts = f"touch private; echo $$ $PWD {OWN_CGROUP}"
    other = site.begin(f"{whereabouts}; sleep 3000", project="shop", group=node.group)
    pid, folder, cgroup = other.log().split()
    machine.sh(f"test -e {folder}/private -a -e {node.home}/nodes/{node.name}/runner.json")
    trials = {
        "own-variables": "cat /proc/$$/environ",
        "own-folder": "touch mine && ls $PWD/mine",
        "variables": f"cat /proc/{pid}/environ",
        "folder": f"ls {folder}/private",
        "folder-through-proc": f"ls /proc/{pid}/cwd/private",
        "data-folder": f"cat {node.home}/nodes/{node.name}/runner.json",
        "freeze": f"echo 0 > {cgroup}/cgroup.freeze",
        "change-cgroup": f"echo 0 > {cgroup}/cgroup.procs",
        "raise-own-limit": f"echo max > {OWN_CGROUP}/memory.max",
    }
    if node.name == cluster.TRIGGER:  # Without root it takes Linux 6.12.
        trials["signal"] = f"kill -0 {pid}"
    lines = [f"if ({each}) > /dev/null 2>&1; then echo {name}; fi" for name, each in trials.items()]
    possible = site.output("\n".join(lines), project="lab", group=node.group, memory="64MiB")
    other.send("stop")
    assert possible.split() == ["own-variables", "own-folder"]
