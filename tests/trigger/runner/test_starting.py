import fcntl
import os
import pwd
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.waiting import wait_until
from tests.trigger.runner.support import pass_time, shorten, temporary_node
from trigger.runner.client import isolates_tasks
from trigger.runner.protocol import Acknowledge, Ended, Refused, Status


@pytest.mark.parametrize(
    ("command", "ending", "exit_code", "number"),
    [
        ("true", "exited", 0, None),
        ("exit 255", "exited", 255, None),
        ("no-such-program", "exited", 127, None),
        ("cat", "exited", 0, None),
        ("kill -9 $$", "signalled", None, signal.SIGKILL),
        ("kill 0; sleep 300", "signalled", None, signal.SIGTERM),
        ("kill -INT $$; sleep 300", "signalled", None, signal.SIGINT),
        ("kill -HUP $$; sleep 300", "signalled", None, signal.SIGHUP),
        ("kill -PIPE $$; sleep 300", "signalled", None, signal.SIGPIPE),
    ],
)
def test_an_ending_has_its_true_cause_and_touches_no_other_run(
    node, command, ending, exit_code, number
):
    bystander = node.start('until [ -e "$SHARED/go" ]; do sleep 0.02; done')
    ended = node.run(command)
    assert (ended.ending, ended.exit_code, ended.signal) == (ending, exit_code, number)
    started_at = node.status(bystander).started_at
    (node.shared / "go").touch()
    spared = node.ended(bystander)
    assert spared.exit_code == 0
    assert started_at == spared.started_at <= spared.ended_at


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"user": "no-such-user"}, "There is no user 'no-such-user'"),
        ({"workdir": "/no/such/folder"}, "working folder /no/such/folder: No such file"),
        ({"workdir": "/etc/passwd"}, "working folder /etc/passwd: Not a directory"),
        ({"env": {"A": "\0"}}, "NUL character"),
        ({"env": {"A": "x" * 3_000_000}}, "too long"),
    ],
)
def test_what_cannot_start_says_why(node, options, cause):
    ended = node.run("true", **options)
    assert (ended.ending, ended.exit_code) == ("start_error", None)
    assert cause in ended.error
    assert node.run("true").exit_code == 0


def test_neither_runner_nor_task_gets_the_triggers_settings(monkeypatch):
    monkeypatch.setenv("TICKWORK_SECRET_KEY", "secret")
    monkeypatch.setenv("ELSE", "private")
    with temporary_node() as node:
        node.attach()
        lines = node.output_of("env", env={"LANG": "C", "GREETING": "héllo"}).splitlines()
        assert "TICKWORK_SECRET_KEY" not in node.runner.environ()
    env = dict(line.split("=", 1) for line in lines)
    assert not {"TICKWORK_SECRET_KEY", "ELSE"} & env.keys()
    assert (env["LANG"], env["GREETING"], env["PYTHONUNBUFFERED"]) == ("C", "héllo", "1")


def test_text_is_utf_8_unless_the_task_chooses_a_locale(node):
    assert node.output_of("printf é | wc -m") == "1\n"
    assert node.output_of("printf é | wc -m", env={"LANG": "C"}) == "2\n"


def test_a_task_is_unprivileged_for_good(node):
    user = pwd.getpwnam("nobody") if isolates_tasks() else pwd.getpwuid(os.geteuid())
    lines = node.output_of('cat /proc/self/status; echo "Env: $USER"; test -d "$HOME"').splitlines()
    status = {line.split(":")[0]: line.split()[1:] for line in lines}
    assert status["Uid"] == [str(user.pw_uid)] * 4
    assert status["Env"] == [user.pw_name]
    assert "0" not in status["Gid"] + status["Groups"]
    assert int(status["CapPrm"][0], 16) == int(status["SigBlk"][0], 16) == 0


def test_only_root_runs_a_task_as_another_user(node):
    other = next(user.pw_name for user in pwd.getpwall() if user.pw_uid != os.geteuid())
    ended = node.run("id -un", user=other)
    if isolates_tasks():
        assert node.log(ended.token) == f"{other}\n"
    else:
        assert "Only a trigger that runs as root" in ended.error


def test_a_task_of_the_runners_own_user_gets_no_groups_from_the_task_before(node):
    own = pwd.getpwuid(os.geteuid()).pw_name
    before = node.output_of("id -G", user=own)
    node.run("true")
    assert node.output_of("id -G", user=own) == before


def test_a_task_inherits_no_descriptor_of_the_runner_or_another_task(node):
    node.status(node.start("sleep 300"))
    assert node.output_of("ls /proc/$$/fd; true").split() == ["0", "1", "19", "2"]


def test_each_attempt_has_a_fresh_folder_that_goes_with_it(node):
    commands = ["true", "mkdir -p a/b; touch a/b/c; chmod 500 a/b a", "chmod 777 .", "true", "true"]
    folders = set()
    for command in commands:
        folder, mode = node.output_of(f"pwd; stat -c %a .; ls -A; {command}").split()
        assert mode == "700"
        assert not Path(folder).is_relative_to(node.folder.parent)
        folders.add(Path(folder))
    assert len(folders) == len(commands)
    wait_until(lambda: sum(f.exists() for f in folders) == 1, "all but one empty spare to go")


@pytest.mark.parametrize(
    "trace",
    [
        "touch file; rm file",
        'chmod 666 "$TICKWORK_CONTROL"',
        'echo checkpoint > "$TICKWORK_CONTROL"',
        """python3 -c 'import os; os.chown(".", -1, -1)'""",
    ],
)
def test_a_folder_that_a_run_has_touched_serves_no_other(node, trace):
    folder = Path(node.output_of(f"sleep 0.02; pwd; {trace}").strip())
    wait_until(lambda: not folder.parent.exists(), "the folder and the pipe to go")


def test_what_is_put_into_a_finished_run_s_folder_reaches_no_other(node):
    folder = Path(node.output_of("pwd").strip())
    node.run("true", user="no-such-user")  # By its end, the folder has been put aside.
    (folder / "late").touch()
    assert node.output_of("ls -A") == ""


def test_only_a_run_that_lasts_says_that_it_runs(monkeypatch):
    shorten(monkeypatch, "attempt", "QUIET_SECONDS", 600)
    with temporary_node() as node:
        node.attach()
        node.run("true")
        paused = node.start("sleep 300")
        node.want(paused, "paused")
        node.status(paused)
        assert [(s.token, s.phase) for s in node.heard(Status)] == [(paused, "paused")]


def test_clearing_a_folder_follows_no_link(node):
    (node.shared / "precious").touch()
    folder = Path(node.output_of('ln -s "$SHARED" link; pwd').strip())
    wait_until(lambda: not folder.exists(), "the folder to go")
    assert (node.shared / "precious").exists()


def test_a_given_working_folder_is_used_and_kept(node):
    node.output_of("touch made", workdir=str(node.shared))
    assert (node.shared / "made").exists()


def test_a_tilde_in_the_working_folder_is_the_task_s_home(node):
    (node.shared / "data").mkdir()
    home = {"HOME": str(node.shared)}

    assert node.output_of('[ "$PWD" = "$HOME" ] && echo home', workdir="~") == "home\n"
    assert node.output_of("pwd", workdir="~/data", env=home) == f"{node.shared}/data\n"


@pytest.mark.parametrize(
    ("shell", "command", "output"),
    [("/bin/bash", "echo $0 {1..2}", "/bin/bash 1 2\n"), ("python3", "print(1, 2)", "1 2\n")],
)
def test_a_command_may_name_its_shell(node, shell, command, output):
    user = pwd.getpwuid(os.geteuid()).pw_name  # A named user's command is hidden from `ps`.
    assert node.output_of(command, shell=shell, user=user) == output


def test_input_is_delivered_whether_or_not_it_is_read(node):
    text = "línea\r\n" * 200_000
    assert node.output_of("cat /dev/stdin", stdin=text) == text
    assert node.run("true", stdin=text).exit_code == 0


def test_tasks_start_after_a_cleaner_has_emptied_tmp(node):
    script = node.script("job.py", "import tickwork.sdk, os; print(os.getcwd())")
    shutil.rmtree(Path(node.output_of(script=script).strip()).parents[1])
    assert node.run(script=script).exit_code == 0


def test_a_token_starts_once_however_often_it_is_sent(node):
    order = node.order('echo >> "$SHARED/beats"')
    node.client.send(order, order)
    node.ended(order.token)
    node.client.send(order, Acknowledge(tokens=[order.token]), order)
    node.run("sleep 0.2")
    assert node.beats() == len(node.heard(Ended, order.token)) == 1


def test_a_burst_of_tasks_each_get_their_own_result_and_output(each_node):
    tokens = [each_node.start(f"echo {n}; exit {n}") for n in range(100)]
    assert [each_node.ended(token).exit_code for token in tokens] == list(range(100))
    assert [each_node.log(token) for token in tokens] == [f"{n}\n" for n in range(100)]


def test_cpu_and_memory_are_measured_for_each_attempt(each_node):
    work = "import time\nb = b'x' * 100_000_000\nwhile time.process_time() < 0.4: pass"
    heavy = each_node.run(script=each_node.script("work.py", work))
    for light in [each_node.run("true") for _ in range(3)]:  # One of them gets its cgroup.
        assert light.cpu_seconds < 0.39 < heavy.cpu_seconds
        assert light.peak_memory < 100_000_000 < heavy.peak_memory


def test_tasks_outlive_the_process_that_started_them(each_node):
    token = each_node.start('until [ -e "$SHARED/go" ]; do sleep 0.02; done; exit 7')
    each_node.status(token)
    spawner = each_node.spawner()
    spawner.suspend()
    assert each_node.run("true").exit_code == 0
    spawner.kill()
    wait_until(lambda: not spawner.is_running(), "the spawner to be reaped")
    assert each_node.run("exit 3").exit_code == 3
    (each_node.shared / "go").touch()
    assert each_node.ended(token).exit_code == 7


@contextmanager
def script_that_hangs_at_its_start(node):
    program = shutil.copy("/bin/true", node.shared)
    # Whoever opens a file that is under a write lease waits, as on a dead file server.
    holder = os.open(program, os.O_RDONLY)
    try:
        fcntl.fcntl(holder, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(holder, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield node.script("job", "", interpreter=[program])
    finally:
        os.close(holder)


def test_a_start_that_is_held_up_past_the_lease_waits_for_the_next():
    with temporary_node() as node:
        node.attach(lease=None)
        with script_that_hangs_at_its_start(node) as script:
            hanging, held_up = node.order(script=script), node.order("exit 3")

            def renew_until_it_hangs():
                node.lease(1)
                node.client.send(hanging)
                return node.spawner().children()

            wait_until(renew_until_it_hangs, "the start to hang")
            node.lease(1)
            node.client.send(held_up)
            pass_time(1)
        wait_until(lambda: node.heard(Status | Ended, hanging.token), "the hang to pass")
        pass_time(0.3)
        assert not node.heard(Status | Ended, held_up.token)
        node.lease(600)
        if node.heard(Refused, held_up.token):  # The machine was too busy for so short a lease.
            node.client.send(held_up)
        assert node.ended(held_up.token).exit_code == 3


def test_a_start_that_hangs_fails_alone(monkeypatch):
    shorten(monkeypatch, "spawning", "STUCK_SECONDS", 2)
    with temporary_node() as node:
        node.attach()
        with script_that_hangs_at_its_start(node) as script:
            hanging = node.start(script=script)
            wait_until(lambda: node.spawner().children(), "the start to hang")
            assert node.run("exit 3").exit_code == 3
            assert "hung or was killed" in node.ended(hanging).error
            wait_until(lambda: len(node.runner.children()) == 1, "only a new spawner to remain")
