"""Tasks of different OS users under one runner. They are accounts that every Linux has."""

import os
import pwd
from pathlib import Path

import pytest

from tests.trigger.runner.support import needs_root, shorten, temporary_node
from trigger.runner import kernel
from trigger.runner.protocol import Ended


@needs_root
def test_users_with_one_group_do_not_share_scripts(node):
    nobody = pwd.getpwnam("nobody")
    script = node.script("job", 'echo "$0"')
    path = Path(node.output_of(script=script).strip())
    assert node.output_of(script=script, user="daemon").strip() != str(path)
    in_its_group = f"setpriv --reuid=daemon --regid={nobody.pw_gid} --clear-groups"
    ended = node.run(f"{in_its_group} cat {path}", user="root")
    assert node.log(ended.token) == f"cat: {path}: Permission denied\n"


@needs_root
def test_without_access_lists_a_script_is_given_to_its_user(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError

    monkeypatch.setattr(os, "setxattr", unsupported)
    (path := tmp_path / "job").touch(0o500)
    kernel.grant_to_user(path, 1)
    assert (path.stat().st_uid, path.stat().st_mode & 0o777) == (1, 0o500)


@needs_root
def test_an_orphan_stays_with_its_users_run_whatever_marker_it_shows():
    with temporary_node(use_cgroups=False) as node:
        node.attach()
        other = node.start("exec sleep 300", user="daemon")
        [bystander] = node.sleepers(1)
        marker = bystander.environ()["TICKWORK_TREE"]
        orphan = "setsid sleep 300 >&- 2>&- 19<&- &"
        leave = f"bash -c 'TICKWORK_TREE={marker} {orphan} TICKWORK_TREE= {orphan}'"
        token = node.start(f"{leave}; exec sleep 300", user="bin")
        node.sleepers(4)
        node.want(token, "stopped")
        node.ended(token)
        assert node.task_processes() == [bystander]
        assert not node.heard(Ended, other)


@needs_root
def test_a_projects_user_is_never_root(node):
    ended = node.run("true", user="root", is_project_user=True)
    assert ended.ending == "start_error"
    assert "A project's OS user cannot be root" in ended.error


@pytest.mark.parametrize(
    "command", ["exit 3", "echo 'a  b' \"$0\" $#\necho c # d", "cat <<E\n$((1+1))\nE", "if", "env"]
)
def test_a_command_that_is_kept_out_of_the_arguments_behaves_the_same(node, command):
    command += " | cut -d= -f1 | sort" * (command == "env")
    plain, hidden = node.run(command), node.run(command, hides_command=True)
    assert plain.exit_code == hidden.exit_code
    assert node.log(plain.token, "stdout") == node.log(hidden.token, "stdout")


def with_directory_server(monkeypatch, hangs):
    """A look-up hangs while this expression of `user` holds. No answer stays fresh."""
    slow = (
        f"lambda user, real=module.find_account: __import__('time').sleep(600) if {hangs} "
        "else real(user); module.FRESH_SECONDS = 0; module.REFRESH_TIMEOUT_SECONDS = 0.1"
    )
    shorten(monkeypatch, "isolation.accounts", "find_account", slow)


def test_a_look_up_that_hangs_holds_up_only_that_users_tasks(monkeypatch):
    with_directory_server(monkeypatch, hangs="user")
    with temporary_node() as node:
        node.attach()
        waiting = node.start("true", user="remote")
        assert node.run("exit 3").exit_code == 3
        node.want(waiting, "stopped")
        assert node.ended(waiting).ending == "stopped"


def test_a_look_up_that_hangs_fails_in_the_end(monkeypatch):
    hang = "lambda _: __import__('time').sleep(600); module.TIMEOUT_SECONDS = 0.1"
    shorten(monkeypatch, "isolation.accounts", "find_account", hang)
    with temporary_node() as node:
        node.attach()
        assert "Looking up the user 'remote' took more" in node.run("true", user="remote").error


def test_the_last_answer_serves_while_look_ups_hang(monkeypatch, tmp_path):
    with_directory_server(monkeypatch, hangs=f"module.os.path.exists('{tmp_path}/down')")
    with temporary_node() as node:
        node.attach()
        before = node.output_of("id")
        (tmp_path / "down").touch()
        assert node.output_of("id") == before
