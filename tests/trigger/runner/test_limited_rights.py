"""A runner with fewer rights or resources than usual, as in a container."""

import os
import resource
from unittest.mock import create_autospec

from tests.support.waiting import wait_until
from tests.trigger.runner.support import pass_time, temporary_node
from tests.trigger.runner.test_starting import script_that_hangs_at_its_start
from trigger.runner import client
from trigger.runner.isolation.accounts import find_account
from trigger.runner.loop import Loop
from trigger.runner.starts.workspace import Workspace


def test_without_the_right_to_trace_root_still_finds_its_tasks_orphans(monkeypatch):
    if client.isolates_tasks():  # Anybody else lacks that right anyway.
        real = client.lean_python
        as_in_docker = ["setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace"]
        monkeypatch.setattr(client, "lean_python", lambda *args: [*as_in_docker, *real(*args)])
    with temporary_node(use_cgroups=False) as node:
        node.attach()
        node.start("exec sleep 300")
        [older] = node.sleepers(1)
        by_marker = "bash -c 'setsid sleep 300 >&- 2>&- 19<&- &'"
        by_pipe = '(env -i SHARED="$SHARED" setsid sleep 300 &)'
        token = node.start(f"{by_marker}; {by_pipe}; exec sleep 300")
        node.sleepers(4)
        node.want(token, "stopped")
        node.ended(token)
        assert node.task_processes() == [older]


def test_a_low_soft_limit_on_open_files_holds_for_tasks_and_not_for_their_number(monkeypatch):
    real, limited = client.lean_python, ["prlimit", "--nofile=32:"]
    if client.isolates_tasks():  # As in Docker.
        limited += ["setpriv", "--bounding-set=-sys_admin,-sys_resource"]
    monkeypatch.setattr(client, "lean_python", lambda *args: [*limited, *real(*args)])
    with temporary_node() as node:
        node.attach()
        with script_that_hangs_at_its_start(node) as script:
            node.start(script=script)
            wait_until(lambda: node.spawner().children(), "the start to hang")
            tokens = [node.start("ulimit -n; exec sleep 300") for _ in range(20)]
            node.run("true", user="no-such-user")  # By its end, the spawner has all the others.
            node.runner.suspend()
        # The hanging start's four descriptors and theirs are more than may be on their way.
        wait_until(lambda: len(node.task_processes()) >= 9, "the spawner to get ahead")
        node.runner.resume()
        node.sleepers(20)
        for token in tokens:
            node.wait_for_log(token, "32\n")


def test_work_that_needs_a_thread_waits_until_one_can_be_had(node):
    node.run("true")
    limits = node.runner.rlimit(resource.RLIMIT_AS)
    no_room_for_a_stack = node.runner.memory_info().vms + 1536 * 1024
    node.runner.rlimit(resource.RLIMIT_AS, (no_room_for_a_stack, limits[1]))
    script = node.start(script=node.script("job", "exit 3"))
    folder = node.output_of("touch litter; pwd").strip()
    pass_time(0.2)
    node.runner.rlimit(resource.RLIMIT_AS, limits)
    assert node.ended(script).exit_code == 3
    wait_until(lambda: not os.access(folder, os.F_OK), "the folder to go")


def test_folders_are_used_again_where_the_runners_group_is_not_its_users(tmp_path):
    workspace = Workspace(tmp_path / "workspace", create_autospec(Loop))
    account = find_account(None)._replace(uid=os.geteuid(), gid=os.getegid() + 1)
    first, second = workspace.run_folder("1"), workspace.run_folder("2")
    first.prepare(account)
    inode = os.lstat(first.folder).st_ino
    first.remove(may_serve_again=True)
    second.prepare(account)
    assert os.lstat(second.folder).st_ino == inode
