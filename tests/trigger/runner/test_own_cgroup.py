"""The runner leaves its trigger's cgroup, as it does under the shipped systemd units."""

import pytest

from trigger.runner.process_trees.cgroups import Cgroup
from trigger.runner.process_trees.delegation import ROLES, move_beside


def test_the_runner_enters_a_child_of_the_sibling(tmp_path):
    members = tmp_path / "runner.service" / ROLES / "cgroup.procs"
    members.parent.mkdir(parents=True)
    members.touch()
    move_beside(Cgroup(str(tmp_path / "trigger.service")), "runner.service")
    assert members.read_text() == "0"


def test_a_sibling_that_is_missing_is_not_made(tmp_path):
    with pytest.raises(FileNotFoundError):
        move_beside(Cgroup(str(tmp_path / "trigger.service")), "runner.service")
