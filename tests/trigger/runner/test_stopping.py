import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.waiting import wait_until
from tests.trigger.runner.support import BEATING, in_namespaces, is_alive, pass_time, temporary_node
from trigger.runner.process_trees.cgroups import Cgroup
from trigger.runner.process_trees.processes import parents_first
from trigger.runner.protocol import Ended, Kill, Want

TREES = {
    "sleep 300 & sleep 300": 2,
    "setsid sleep 300 & wait": 1,
    "timeout 300 sleep 300; true": 1,
    "(setsid sleep 300 >/dev/null 2>&1 &); sleep 300": 2,
    '(env -i SHARED="$SHARED" setsid sleep 300 &); sleep 300': 2,
}
# Its own session, no marker, no pipe of the runner's and no parent.
UNTRACEABLE = """bash -c 'env -i SHARED="$SHARED" setsid sleep 300 >&- 2>&- 19<&- &'"""


def test_a_cgroup_is_used_where_one_is_writable_and_allowed(each_node):
    own = Cgroup.own()
    probe = own and own.child(f"probe-{os.getpid()}")
    is_writable = bool(probe) and probe.create_if_usable()
    if is_writable:
        probe.remove()
    is_used = each_node.client.hello.runner_id in each_node.output_of("cat /proc/self/cgroup")
    assert is_used == (is_writable and each_node.use_cgroups)


@pytest.mark.parametrize("command", TREES)
def test_a_stop_leaves_no_process_and_spares_other_runs(each_node, command):
    each_node.start("(setsid sleep 300 &); sleep 300")
    bystanders = each_node.sleepers(2)
    token = each_node.start(command)
    everyone = each_node.sleepers(2 + TREES[command])
    each_node.want(token, "stopped")
    assert each_node.ended(token).ending == "stopped"
    assert [process for process in everyone if is_alive(process)] == bystanders


def test_a_timeout_leaves_no_process(each_node):
    tokens = [each_node.start(command, timeout=0.5, stop_grace=1) for command in TREES]
    for ended in map(each_node.ended, tokens):
        assert ended.ending == "timeout"
        assert ended.ended_at - ended.started_at >= 0.5
    assert not each_node.task_processes()


def test_a_task_that_ignores_the_stop_is_killed_after_the_grace(each_node):
    token = each_node.start("trap '' TERM; sleep 300", stop_grace=0.5)
    each_node.sleepers(1)
    each_node.want(token, "stopped")
    ended = each_node.ended(token)
    assert (ended.ending, ended.signal) == ("stopped", signal.SIGKILL)
    assert ended.ended_at - ended.started_at >= 0.5
    assert not each_node.task_processes()


def test_a_child_keeps_its_grace_when_the_shell_exits_first(each_node):
    child = "trap 'sleep 0.3; echo tidied; exit' TERM; sleep 300 & wait"
    token = each_node.start(f'sh -c "{child}"; true')
    each_node.sleepers(1)
    each_node.client.send(*[Want(token=token, state="stopped")] * 3)
    assert each_node.ended(token).ending == "stopped"
    assert each_node.log(token, "stdout") == "tidied\n"


def test_a_stop_that_follows_the_start_at_once_is_obeyed(each_node):
    for how in ({"command": "exec sleep 300"}, {"script": each_node.script("a", "sleep 300")}):
        order = each_node.order(**how, stop_grace=1)
        each_node.client.send(order, Want(token=order.token, state="stopped"))
        assert each_node.ended(order.token).ending == "stopped"
    assert not each_node.task_processes()


def test_an_untraceable_orphan_goes_at_the_latest_with_the_runs_it_may_be_from(each_node):
    older = each_node.start("sleep 300")
    each_node.sleepers(1)
    each_node.run(f"{UNTRACEABLE}; sleep 0.1")
    each_node.want(older, "stopped")
    each_node.ended(older)
    assert not each_node.task_processes()


def test_a_tree_that_keeps_forking_is_killed_whole(each_node):
    token = each_node.start("for i in $(seq 300); do setsid sleep 300 & done; wait")
    wait_until(lambda: len(each_node.task_processes()) > 10, "the tree to grow")
    each_node.client.send(Kill(token=token))
    assert each_node.ended(token).ending == "lease_lost"
    assert not each_node.task_processes()
    wait_until(lambda: len(each_node.runner.children()) == 1, "only the spawner to remain")


@pytest.mark.parametrize("mode", ["freeze", "auto"])
def test_a_pause_freezes_the_whole_tree_until_it_resumes(each_node, mode):
    token = each_node.start(BEATING, pause_mode=mode)
    each_node.wait_for_beats()
    each_node.want(token, "paused")
    each_node.status(token, phase="paused")
    each_node.wait_for_stillness()
    each_node.want(token, "running")
    each_node.status(token, phase="running")
    each_node.wait_for_beats()


def test_a_task_that_never_pauses_goes_on(node):
    token = node.start(BEATING, pause_mode="never")
    node.want(token, "paused")
    node.wait_for_beats()
    node.wait_for_beats()
    assert node.status(token).phase == "running"


def test_a_paused_task_can_tidy_up_when_it_is_stopped(each_node):
    token = each_node.start("trap 'echo tidied; exit' TERM; sleep 300 & wait")
    each_node.sleepers(1)
    each_node.want(token, "paused")
    each_node.status(token, phase="paused")
    each_node.want(token, "stopped")
    assert each_node.ended(token).ending == "stopped"
    assert each_node.log(token, "stdout") == "tidied\n"


def test_paused_time_does_not_count_toward_the_timeout(node):
    order = node.order("sleep 300", timeout=0.5)
    node.client.send(order, Want(token=order.token, state="paused"))
    node.status(order.token, phase="paused")
    pass_time(1)
    assert not node.heard(Ended)
    node.want(order.token, "running")
    ended = node.ended(order.token)
    assert ended.ending == "timeout"
    assert ended.ended_at - ended.started_at >= 1.5


def act_as_first_process(use_cgroups):
    def has_no_zombie():
        return all(process.status() != psutil.STATUS_ZOMBIE for process in psutil.process_iter())

    with temporary_node(use_cgroups) as node:
        node.attach()
        tokens = [node.start(f"(sleep 0.01 &); sleep 0.2 & exit {n}") for n in (0, 3, 255)]
        codes = [node.ended(token).exit_code for token in tokens]
        wait_until(has_no_zombie, "the orphans to be reaped")
        node.start("setsid sleep 300 & sleep 300")
        node.sleepers(2)
        node.client.kill()
        node.attach()
        wait_until(has_no_zombie, "the dead runner's children to be reaped")
    print(json.dumps([os.getpid(), codes]))


@pytest.mark.parametrize("use_cgroups", [True, False])
def test_as_pid_1_exit_codes_are_right_and_no_zombies_gather(use_cgroups):
    code = f"from {__name__} import act_as_first_process as act; act({use_cgroups})"
    unshare = in_namespaces("--pid", "--fork", "--kill-child", "--mount-proc")
    printed = subprocess.check_output(
        [*unshare, sys.executable, "-c", code], cwd=Path(__file__).parents[3]
    )
    assert json.loads(printed) == [1, [0, 3, 255]]


def test_a_stop_lets_no_shell_go_on_to_its_next_command(each_node):
    command = "sleep 300"
    for _ in range(40):  # So many that no chance order of signals would do.
        command = f"({command}; echo next)"
    token = each_node.start(command)
    [sleeper] = each_node.sleepers(1)
    shells = [each.pid for each in sleeper.parents()[:30]]
    assert parents_first({sleeper.pid, *shells}) == [*reversed(shells), sleeper.pid]

    each_node.want(token, "stopped")

    assert each_node.ended(token).ending == "stopped"
    assert "next" not in each_node.log(token, "stdout")
