"""A real agent, while its way to Tickwork breaks."""

import os
import signal
from datetime import timedelta

import psutil

from tests.support.certificates import Authority
from tests.support.domain import define, fresh, request_run
from tests.support.remote import ConnectProxy, TlsFront, join_token
from tests.support.runs import await_end, await_output, await_state, log_of, node, whole_log
from tests.support.secrets import set_secret
from tests.support.servers import free_port
from tests.support.up import Up
from tests.support.waiting import wait_until
from tests.trigger.agent.support import Machine
from tests.webui.server.support import Web
from tickwork.common import release
from tickwork.core.db.clock import database_now
from tickwork.core.gateway.agents import control
from tickwork.core.gateway.liveness import margin
from tickwork.core.models import Role, Service
from webui.server import agent_program

PROGRAM = agent_program.pack(agent_program.sources(release.version()))
LEASE = 4
SECRET = "correct-horse-battery"


def counting(machine):
    """It prints 1, 2, 3 and so on until it is told to end, and keeps its own copy."""
    (evidence := machine.folder / "evidence").mkdir()
    evidence.chmod(0o777)
    each = f"n=$((n + 1)); echo $n; echo $n >> {evidence}/count; sleep 0.1"
    return f"echo $$ > {evidence}/pid; until [ -e {evidence}/end ]; do {each}; done", evidence


def count(evidence):
    return (evidence / "count").read_text().count("\n")


def test_a_run_that_prints_throughout_rides_out_a_restart_of_up(tmp_path):
    with Up(tmp_path) as up, Machine(PROGRAM) as far:
        token = up.api("POST", "/join-tokens", json={"groups": ["edge"]}).json()["token"]
        agent = far.start(f"--url={up.url}", f"--join-token={token}", "--name=far")
        command, evidence = counting(far)
        up.await_output(run_id := up.start_run("count", command=command, group="edge"), "1\n")

        up.role.send(signal.SIGTERM)
        assert up.role.wait() == 0
        goal = count(evidence) + 5
        wait_until(lambda: count(evidence) >= goal, "the task to go on without a server")
        up.role.start()
        up.role.await_line("Tickwork is running", times=2)
        (evidence / "end").touch()

        def ended():
            run = up.api("GET", f"/runs/{run_id}").json()
            return run["state"] != "running" and run

        run = wait_until(ended, "the run to end")
        assert (run["state"], len(run["attempts"])) == ("succeeded", 1)
        up.await_output(run_id, whole := (evidence / "count").read_text())
        assert up.api("GET", f"/runs/{run_id}/log").text == whole
        assert agent.output.count("has joined") == 1


def test_outages_partitions_and_revoking_behind_a_proxy(cluster, tmp_path):
    with (
        Web(tmp_path, TICKWORK_AGENT_LEASE=str(LEASE)) as web,
        Authority() as authority,
        TlsFront(web.port, authority.server) as front,
        ConnectProxy(front.port) as proxy,
        Machine(PROGRAM) as far,
    ):
        cluster.monitor()
        flags = f"--url={front.url}", f"--ca-file={authority.file}", "--name=far", "--slots=1"
        agent = far.start(*flags, f"--join-token={join_token()}", HTTPS_PROXY=proxy.url)
        set_secret("KEY", SECRET)
        command, evidence = counting(far)
        task = define(command=command, secrets=["KEY"], retries=1, retry_delay=3600)

        _without_a_web_node_it_freezes_and_is_not_given_up(web, task, evidence)
        assert far.files_with(SECRET) == []

        proxy.hang_up()
        telling = define("tell", command="echo $KEY $HTTPS_PROXY", secrets=["KEY"])
        assert whole_log(await_end(request_run(telling))) == "***\n"

        (evidence / "end").unlink()
        await_output(run := request_run(task), "1\n")
        process = psutil.Process(int((evidence / "pid").read_text()))
        assert far.files_with(SECRET) == []
        front.target_port = free_port()
        front.hang_up()
        control.revoke("far", by="tester", now=database_now())
        assert fresh(run).state == "running"

        attempt = await_state(run, "queued").attempts.get()
        assert (attempt.state, attempt.cause) == ("crashed", "node_lost")
        assert attempt.finished_at - node("far").beat_at > timedelta(seconds=LEASE)
        counted = count(evidence)
        front.target_port = web.port
        assert agent.wait() != 0
        assert agent.output.endswith("The agent far was revoked.\n")
        assert not process.is_running()
        assert count(evidence) == counted
        assert SECRET.encode() not in proxy.sent
        assert "Traceback" not in web.output


def _without_a_web_node_it_freezes_and_is_not_given_up(web, task, evidence):
    await_output(run := request_run(task), "1\n")

    os.killpg(web.process.pid, signal.SIGKILL)
    web.wait()
    overdue = database_now() + timedelta(seconds=LEASE + 0.5)
    _await_monitor(overdue)
    frozen_at = count(evidence)
    _await_monitor(overdue + timedelta(seconds=margin(LEASE) + 1))
    assert (count(evidence), node("far").state) == (frozen_at, "alive")

    web.start()
    wait_until(lambda: count(evidence) > frozen_at, "the task to thaw")
    (evidence / "end").touch()
    assert (await_end(run).state, run.attempts.count()) == ("succeeded", 1)
    whole_log(run)
    printed = [line for line in log_of(run).splitlines() if not line.startswith("[tickwork]")]
    assert printed == (evidence / "count").read_text().splitlines()


def _await_monitor(until):
    looked = Service.objects.filter(role=Role.MONITOR, beat_at__gt=until)
    wait_until(looked.exists, "the monitor to go on looking")
