"""The commands, as real processes."""

import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cluster import tickwork
from tests.support.plain_http import answers
from tests.support.receivers import Receiver
from tests.support.servers import HOST, free_port
from tests.support.up import Up, plain_env
from tests.support.waiting import wait_until
from tests.tickwork.cli.commands import is_running

ROOT = Path(__file__).parents[3]


def refusal(command, folder, **settings):
    """The exit status, and the one line on stderr."""
    env = plain_env(folder, **settings)
    ended = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True, timeout=60)
    [line] = ended.stderr.splitlines()
    return ended.returncode, line


def on_mysql():
    url = f"mysql://ada:hunter2@{HOST}:{free_port()}/jobs"
    return {"TICKWORK_DATABASE_URL": url, "TICKWORK_SECRET_KEY": "k" * 50}


def test_up_restarts_every_role_and_leaves_nothing_on_ctrl_c(tmp_path):
    with Up(tmp_path) as up:
        long = up.start_run("long", command="setsid sleep 300 & echo begun; sleep 300")
        up.await_output(long, "begun")

        for process in up.processes():
            if process.ppid() == up.role.process.pid:
                process.kill()
        up.role.await_line("adopts 1 run")
        up.role.await_line("is watching", times=2)
        wait_until(lambda: answers(f"{up.url}/healthz"), "the web role")
        up.await_output(up.start_run("short", command="echo hello"), "hello")
        assert up.api("GET", f"/runs/{long}").json()["state"] == "running"

        everything = up.processes()
        up.role.send(signal.SIGINT)
        assert up.role.wait() == 0
        assert not [process for process in everything if is_running(process)]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_run_that_a_shutdown_cuts_short_is_retried_or_alerts(tmp_path, number):
    settings = {"TICKWORK_ALERT_NETWORKS": "127.0.0.0/8"}
    command = "echo begun; [ $TICKWORK_ATTEMPT = 2 ] || sleep 300"
    steps = [
        {"name": "first", "command": command, "retries": 1, "retry_delay": 0},
        {"name": "second", "command": "true", "after": ["first"]},
    ]
    wrapper = ["env", "--default-signal=HUP"]  # The tests may themselves run under nohup.
    with Receiver() as receiver, Up(tmp_path, settings=settings, wrapper=wrapper) as up:
        up.api("PUT", "/projects/default/channels/ops", json={"url": receiver.url})
        flow = up.start_run("flow", steps=steps)
        retried = up.start_run("retried", command=command, retries=3, retry_delay=0)
        lost = up.start_run("lost", command=command)
        up.await_output(retried, "begun")
        up.await_output(lost, "begun")
        up.role.send(number)
        assert up.role.wait() == 0
        [message] = receiver.messages
        assert "lost" in str(message)
        assert "its node was shut down" in str(message)

    with Up(tmp_path, settings=settings) as up:
        up.token = up.command("token", "create", "again", "--superuser").stdout.strip()
        wait_until(lambda: answers(f"{up.url}/healthz"), "the web role", timeout=120)

        def states():
            return [up.api("GET", f"/runs/{run}").json()["state"] for run in (flow, retried, lost)]

        wait_until(lambda: states() == ["succeeded", "succeeded", "crashed"], "the retries")
        failing = up.api("GET", "/projects/default/tasks?state=failing").json()["items"]
        assert [task["name"] for task in failing] == ["lost"]


def test_the_commands_that_work_on_the_database(tmp_path):
    with Up(tmp_path, from_nothing=True) as up:
        up.await_admin_link()
        assert answers(up.command("admin-link").stdout.strip())
        assert "Another `tickwork up`" in up.command("up", f"--bind={HOST}:{free_port()}").stderr

        up.command("hold", "--reason", "moving house")
        run = up.start_run("job", command="echo hello")
        assert "moving house" in up.api("GET", f"/runs/{run}").json()["reason"]
        up.command("release")
        up.await_output(run, "hello")


def test_its_node_has_the_name_that_it_is_given(tmp_path):
    with Up(tmp_path, "--name=billing-1") as up:
        run = up.start_run("job", command="echo on $TICKWORK_NODE", node="billing-1")
        up.await_output(run, "on billing-1")
        assert [node["name"] for node in up.api("GET", "/nodes").json()["items"]] == ["billing-1"]


def test_manage_py_has_the_same_settings(tmp_path):
    env = plain_env(tmp_path, DJANGO_SUPERUSER_PASSWORD="correct horse battery")
    manage = [sys.executable, ROOT / "manage.py"]
    subprocess.run([*manage, "migrate"], env=env, check=True)
    new_user = ["createsuperuser", "--no-input", "--username=ada", "--email=ada@example.com"]
    subprocess.run([*manage, *new_user], env=env, check=True)

    with Up(tmp_path) as up:
        up.role.await_line("Tickwork is running")
        assert "Create the first admin" not in up.role.output


@pytest.mark.parametrize("command", ["up", "web"])
def test_a_taken_port_is_one_line(tmp_path, command):
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        status, line = refusal(tickwork(command, f"--bind={HOST}:{port}"), tmp_path)

    assert status == 1
    assert str(port) in line


@pytest.mark.parametrize("command", ["up", "migrate", "admin-link"])
def test_an_unreachable_database_is_one_line(tmp_path, command):
    flags = [f"--bind={HOST}:{free_port()}"] if command == "up" else []

    status, line = refusal(tickwork(command, *flags), tmp_path, **on_mysql())

    assert status == 1
    assert line.startswith(f"Error: Cannot use the database {HOST}:")
    assert "hunter2" not in line


def test_a_role_refuses_missing_tables(tmp_path):
    status, line = refusal(tickwork("trigger"), tmp_path)

    assert (status, line.endswith("Run: tickwork migrate")) == (1, True)
