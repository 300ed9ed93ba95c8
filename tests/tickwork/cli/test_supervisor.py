"""The supervisor with shell scripts for roles, which misbehave as the real ones rarely do."""

import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.waiting import wait_until
from tests.tickwork.cli.commands import is_running
from tickwork.cli.errors import BadInput, Failure
from tickwork.cli.server.supervisor import SETTLED_SECONDS, Role

SUPERVISE = """
import sys
from tickwork.cli import errors
from tickwork.cli.server import supervisor

supervisor.DRAIN_SECONDS = supervisor.STOP_SECONDS = float(sys.argv[2])
trigger = supervisor.Role("trigger", ["/bin/sh", "-c", sys.argv[1]])
with errors.one_line_errors():
    watcher = supervisor.Supervisor(trigger=trigger, others=[], has_unsent_alerts=lambda: False)
    watcher.run(is_ready=lambda: True, greeting="ready")
"""
FOREVER = "touch started; while :; do sleep 0.05; done"
PATIENT = 1000


@pytest.fixture
def supervise(tmp_path):
    started = []

    def start(script, *, seconds=PATIENT, prefix=()):
        command = [*prefix, sys.executable, "-c", SUPERVISE, script, str(seconds)]
        with (tmp_path / "output").open("w") as output:
            started.append(subprocess.Popen(command, cwd=tmp_path, stdout=output, stderr=output))
        wait_until((tmp_path / "started").exists, "the role to start")
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def process_named_in(path):
    wait_until(lambda: path.exists() and path.read_text(), f"a pid in {path.name}")
    return psutil.Process(int(path.read_text()))


def test_the_delay_before_a_restart_doubles_up_to_a_limit():
    role = Role("web", [], has_settled=True)

    delays = [role.plan_restart(1, now=role.start_at) for _ in range(8)]

    assert delays == [0, 0.5, 1, 2, 4, 8, 8, 8]


def test_a_role_that_ran_for_a_while_restarts_at_once_and_is_never_given_up():
    role = Role("web", [], quick_exits=2)

    assert role.plan_restart(1, now=SETTLED_SECONDS) == 0
    assert [role.plan_restart(2, now=role.start_at) for _ in range(3)] == [0.5, 1, 2]


def test_a_role_that_is_killed_while_young_is_not_given_up():
    role = Role("web", [])

    delays = [role.plan_restart(-signal.SIGKILL, now=role.start_at) for _ in range(4)]

    assert delays == [0, 0.5, 1, 2]


def test_bad_input_at_first_start_is_not_tried_again():
    with pytest.raises(BadInput):
        Role("web", []).plan_restart(BadInput.exit_status, now=0)


def test_a_role_that_never_starts_ends_the_supervisor_after_three_tries(supervise, tmp_path):
    supervisor = supervise("echo try >> started; echo no luck >&2; exit 1")

    assert supervisor.wait(30) == Failure.exit_status
    assert (tmp_path / "started").read_text() == "try\n" * 3
    assert (tmp_path / "output").read_text().splitlines()[-2:] == [
        "no luck",
        "Error: The trigger role cannot start; its error is above.",
    ]


def test_a_second_signal_stops_the_runs_and_a_third_kills(supervise, tmp_path):
    supervisor = supervise(f"trap 'touch drained' TERM; trap 'touch stopped' INT; {FOREVER}")
    (role,) = psutil.Process(supervisor.pid).children()

    supervisor.send_signal(signal.SIGINT)
    wait_until((tmp_path / "drained").exists, "the drain")
    assert not (tmp_path / "stopped").exists()
    supervisor.send_signal(signal.SIGINT)
    wait_until((tmp_path / "stopped").exists, "the stop")
    assert is_running(role)
    supervisor.send_signal(signal.SIGINT)

    assert supervisor.wait(30) == 0
    assert not is_running(role)


def test_a_deaf_role_and_an_orphan_in_another_session_are_killed(supervise, tmp_path):
    script = f"trap '' TERM INT; (setsid sleep 300 & echo $! > orphan); {FOREVER}"
    supervisor = supervise(script, seconds=0.1)
    orphan = process_named_in(tmp_path / "orphan")

    supervisor.terminate()

    assert supervisor.wait(30) == 0
    assert not orphan.is_running()


def test_an_orphan_that_ends_is_reaped(supervise, tmp_path):
    supervisor = supervise(f"(sleep 300 & echo $! > orphan); {FOREVER}")
    orphan = process_named_in(tmp_path / "orphan")
    assert orphan.ppid() == supervisor.pid

    orphan.kill()

    wait_until(lambda: not orphan.is_running(), "the zombie to go")


def test_a_killed_supervisor_takes_its_roles_and_their_workers_along(supervise, tmp_path):
    supervisor = supervise(f"sleep 300 & echo $! > worker; {FOREVER}")
    worker = process_named_in(tmp_path / "worker")
    role = worker.parent()

    supervisor.kill()

    wait_until(lambda: not is_running(role) and not is_running(worker), "both to die")


def test_a_child_from_before_the_start_is_left_alone(supervise, tmp_path):
    shell = ["/bin/sh", "-c", 'sleep 300 & echo $! > bystander; exec "$@"', "sh"]
    supervisor = supervise(FOREVER, prefix=shell)
    bystander = process_named_in(tmp_path / "bystander")

    supervisor.terminate()

    assert supervisor.wait(30) == 0
    assert is_running(bystander)
    bystander.kill()


def test_under_nohup_a_hangup_changes_nothing(supervise, tmp_path):
    supervisor = supervise(f"echo $$ > role; {FOREVER}", prefix=["nohup"])

    supervisor.send_signal(signal.SIGHUP)
    (tmp_path / "started").unlink()
    process_named_in(tmp_path / "role").kill()

    wait_until((tmp_path / "started").exists, "a restart, which a stopping supervisor would skip")
