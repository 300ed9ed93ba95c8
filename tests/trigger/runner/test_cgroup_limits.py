"""What is written to and read from a cgroup, with plain files in its place. No kernel acts here."""

import os
import resource
from pathlib import Path

import pytest

from trigger.runner.process_trees import cgroups
from trigger.runner.process_trees.cgroups import Cgroup
from trigger.runner.process_trees.delegation import ROLES, parent_for_runs
from trigger.runner.process_trees.trees import ProcessTrees

ALL = "cpuset cpu io memory pids\n"
LIMITS = ["pids.max", "cpu.max", "memory.max", "memory.swap.max", "memory.oom.group"]


def folder_with(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def trees(tmp_path):
    folder_with(tmp_path, {"cgroup.subtree_control": ALL, "pids.max": "200\n"})
    folder_with(tmp_path / "1", dict.fromkeys(LIMITS, ""))
    return ProcessTrees("runner", Cgroup(str(tmp_path)))


def test_limits_are_written_and_do_not_pass_to_another_run(trees, tmp_path):
    tree = trees.create("1", limits_memory=True)
    assert tree.limit(1.5, 2**26)
    written = [(tmp_path / "1" / name).read_text() for name in LIMITS]
    assert written == ["100", "150000 100000", "67108864", "0", "1"]
    trees.remove(tree)
    assert tree.cgroup.path not in trees.route_spawner(trees.create("2", limits_memory=False))


@pytest.mark.parametrize(
    ("threads", "pids", "of_user", "of_unit", "most"),
    [
        (200_000, 4_194_304, resource.RLIM_INFINITY, "max", 10_000),
        (8_000, 4_194_304, 4_000, "max", 1_200),
        (200_000, 4_096, 100_000, "max", 2_048),
        (200_000, 4_194_304, 1_024, "max", 512),
        (200_000, 4_194_304, 100_000, 4_915, 2_457),
    ],
)
def test_one_run_cannot_use_up_a_limit_on_processes_that_others_share(
    tmp_path, monkeypatch, threads, pids, of_user, of_unit, most
):
    kernel = folder_with(tmp_path / "kernel", {"threads-max": f"{threads}\n", "pid_max": f"{pids}"})
    unit = folder_with(tmp_path / "unit", {"pids.max": f"{of_unit}\n"})
    monkeypatch.setattr(cgroups, "_KERNEL", str(kernel))
    monkeypatch.setattr(resource, "getrlimit", lambda _: (of_user, resource.RLIM_INFINITY))
    assert cgroups.most_processes(str(folder_with(unit / "runs", {"pids.max": "max\n"}))) == most


def test_a_run_with_a_memory_limit_gets_a_cgroup_that_nobody_has_used(trees, tmp_path):
    earlier = trees.create("2", limits_memory=False)
    used = trees.route_spawner(earlier)
    trees.remove(earlier)
    cgroup, next_cgroup = trees.route_spawner(trees.create("1", limits_memory=True))
    assert (cgroup, next_cgroup) == (str(tmp_path / "1"), used[1])


def test_a_limit_that_cannot_be_written_is_left_to_the_watch(trees, tmp_path):
    (tmp_path / "1" / "memory.max").unlink()
    assert not trees.create("1", limits_memory=True).limit(None, 2**26)


@pytest.mark.parametrize(("oom", "kills", "use"), [(0, 0, None), (0, 1, None), (1, 2, 2**26)])
def test_only_a_kill_at_its_own_limit_is_for_memory(trees, tmp_path, oom, kills, use):
    tree = trees.create("1", limits_memory=True)
    tree.limit(None, 2**26)
    folder_with(tmp_path / "1", {"memory.events": f"max 9\noom {oom}\noom_kill {kills}\n"})
    assert tree.use_when_killed_for_memory() == use


@pytest.mark.parametrize(
    ("controllers", "mark", "is_used"),
    [(ALL, b"1", True), (ALL, b"", False), ("pids", b"1", False)],
)
def test_only_a_delegated_cgroup_is_rearranged(tmp_path, monkeypatch, controllers, mark, is_used):
    monkeypatch.setattr(os, "getxattr", lambda *_: mark)
    files = {"cgroup.controllers": controllers, "cgroup.subtree_control": "", "cgroup.procs": "7\n"}
    unit = folder_with(tmp_path / "unit", files)
    roles = folder_with(unit / ROLES, {"cgroup.procs": ""})
    assert Path(parent_for_runs(Cgroup(str(unit))).path) == unit
    changes = (unit / "cgroup.subtree_control").read_text(), (roles / "cgroup.procs").read_text()
    assert changes == (("+cpu +memory +pids", "7") if is_used else ("", ""))
    assert Path(parent_for_runs(Cgroup(str(roles))).path) == unit  # As the next runner finds it.
