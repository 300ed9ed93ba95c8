"""The operations manual, and what its units promise, under a real systemd."""

import re

import pytest

from bench.deployed import cluster
from bench.deployed.api import SUCCEEDED
from bench.deployed.cluster import DRAIN_SECONDS, SETTINGS, TRIGGER, unit
from bench.deployed.disk import CONSOLE

AGENT = "far"
# Only its second attempt ends by itself. Its exit on SIGTERM must not pass for a success.
ENDLESS = "trap 'echo tidied; exit 0' TERM; echo begun; [ $TICKWORK_ATTEMPT = 2 ] || sleep 3000"
RETRIED = {"retries": 1, "retry_delay": 0}


def processes_of(machine, name):
    listing = (
        f"find /sys/fs/cgroup -path '*/tickwork-{name}.service/cgroup.events' -exec cat {{}} +"
    )
    return "populated 1" in machine.sh(listing)


def test_the_installation_is_healthy_and_its_link_opens(site, machine):
    said = machine.sh("cat /root/last-step.txt")
    assert not re.search(r"^\W*(warning|failed)", said, re.M | re.I), said
    status, page = machine.http("GET", re.findall(rf"https://{CONSOLE}/\S+", said)[-1])
    assert (status, "Save and sign in" in page) == (200, True)
    assert site.nodes()[TRIGGER]["enforcement"] == "cgroup"
    cluster.assert_all_is_well(machine)
    journal = machine.sh("journalctl --no-pager --output=cat --unit='tickwork-*'")
    assert not re.search("Traceback|ERROR|Unknown key|Read-only|denied", journal), journal


@pytest.mark.parametrize("role", ["monitor", "worker", "web@8001"])
def test_a_role_is_in_its_sandbox(machine, role):
    pid = unit(machine, role, "MainPID")
    status = dict(
        line.split(":\t") for line in machine.sh(f"grep -P ':\t' /proc/{pid}/status").split("\n")
    )
    assert status["Uid"].split() == [machine.sh("id -u tickwork")] * 4
    assert (status["NoNewPrivs"], int(status["CapBnd"], 16)) == ("1", 0)
    folders = "/etc /opt/tickwork /var/lib /sys/fs/cgroup /home /var/lib/tickwork /tmp"
    trial = f"for each in {folders}; do if [ -w $each ]; then echo $each; fi; done"
    writable = machine.sh(f"nsenter --mount --target={pid} sh -c '{trial}'")
    assert writable.split() == ["/var/lib/tickwork", "/tmp"]


def test_from_their_sandboxes_a_script_is_stored_and_an_alert_is_sent(site, machine):
    hook = "server { listen 127.0.0.1:9000; access_log /var/log/nginx/hook.log; return 204; }"
    machine.sh(f"echo '{hook}' > /etc/nginx/conf.d/hook.conf; systemctl reload nginx")
    project = "/projects/default"
    site.call("PUT", f"{project}/channels/hook", url="http://127.0.0.1:9000/")
    site.text("PUT", f"{project}/scripts/fails.sh", "exit 3\n" + "# A large one.\n" * 5_000)
    site.call("PUT", f"{project}/tasks/fails", script="fails.sh")
    site.call("POST", f"{project}/tasks/fails/runs")

    machine.wait_until(lambda: machine.succeeds("grep POST /var/log/nginx/hook.log"), "the alert")
    assert site.runs_of("fails")[-1]["exit_code"] == 3
    site.call("DELETE", f"{project}/channels/hook")


def test_work_runs_as_several_users_and_none_can_read_the_settings(site):
    site.call("PUT", "/projects/shop", groups=["default"])
    site.call("PUT", "/projects/bobs", os_user="bob")
    command = f"id -un; touch own; ls {SETTINGS} > /dev/null; ! cat {SETTINGS} 2> /dev/null"
    runs = [site.submit(command, project) for project in ("default", "shop", "bobs")]
    runs.append(site.submit(command, user="ann"))
    assert [run.await_success() for run in runs] == ["nobody", "tickwork-shop", "bob", "ann"]
    site.output(http=f"https://{CONSOLE}/healthz", project="shop")


@pytest.mark.parametrize("how", ["restart", "kill --kill-who=main --signal=KILL"])
def test_a_job_outlives_its_trigger(site, machine, how):
    counter, before = site.count(memory="64MiB"), site.nodes()[TRIGGER]["pid"]
    machine.sh(f"systemctl {how} tickwork-trigger")
    assert site.await_node(TRIGGER, other_than=before)["enforcement"] == "cgroup"
    counter.assert_undisturbed()
    machine.sh("systemctl reset-failed tickwork-trigger")


def test_a_job_outlives_the_process_that_holds_the_runners_unit(site, machine):
    counter = site.count()
    machine.sh("systemctl daemon-reload; systemctl kill --kill-who=main tickwork-runner; sleep 2")
    counter.assert_undisturbed()


def test_a_stop_drains_then_stops_the_rest_and_leaves_nothing(site, machine):
    counter, endless = site.count(), site.begin(ENDLESS, **RETRIED)
    began = machine.sleep(0)
    machine.sh(f"(sleep 2; touch {counter.gate}) & systemctl stop tickwork-trigger")
    try:
        assert DRAIN_SECONDS <= machine.sleep(0) - began < DRAIN_SECONDS + 20
        assert unit(machine, "trigger", "Result") == "success"
        counter.assert_undisturbed()
        assert "tidied" in endless.log(attempt=1)
        assert site.nodes()[TRIGGER]["state"] == "stopped"
        machine.wait_until(lambda: not processes_of(machine, "runner"), "the runner's end", 10)
        assert not processes_of(machine, "trigger")
        assert machine.sh("systemctl list-units --failed --plain --no-legend 'tickwork-*'") == ""
    finally:
        machine.sh("systemctl start tickwork-trigger")
    assert endless.await_attempts() == [("crashed", "shutdown"), SUCCEEDED]


@pytest.fixture(scope="module")
def agent(site, machine):
    def install():
        lines = cluster.join_lines(site, "edge", AGENT)
        machine.sh(f"cd $(mktemp -d)\n{lines} install-service\nrm agent.pyz")
        machine.sh(f"echo TICKWORK_DRAIN_SECONDS={DRAIN_SECONDS} >> /etc/tickwork/agent.env")
        before = site.await_node(AGENT)["pid"]
        counter = site.count(group="edge")
        machine.sh("systemctl restart tickwork-agent")
        site.await_node(AGENT, other_than=before)
        counter.assert_undisturbed()

    machine.once("agent", install)
    return site.await_node(AGENT)


def test_an_agent_is_installed_by_the_consoles_line_and_restarts_under_a_job(site, machine, agent):
    assert (agent["kind"], agent["enforcement"]) == ("agent", "cgroup")
    user, cgroup = site.output("id -un; cat /proc/self/cgroup", group="edge").split()
    assert (user, cgroup.split("/")[2]) == ("nobody", "tickwork-agent-runner.service")
    assert not machine.succeeds("grep -rs twj_ /etc/tickwork /etc/systemd/system")


def test_the_database_has_not_had_to_hang_up_on_anybody(machine):
    since = "--since=@$(stat --format=%Y /root/done-install)"
    assert "Got timeout" not in machine.sh(f"journalctl --unit=mariadb --output=cat {since}")


def end_with_unsaved_output(site):
    """A run whose result is stored, and whose output is neither shipped nor on the disk."""
    hold = "LOCK TABLES tickwork_journalcursor READ; SELECT 'locked'; SELECT SLEEP(600)"
    site.machine.sh(f"""
        sysctl vm.dirty_writeback_centisecs=0
        mariadb --unbuffered tickwork -e "{hold}" > /run/held &
        until grep locked /run/held; do sleep 0.1; done
    """)
    run = site.submit("echo unsaved")
    assert (run.await_attempts(), run.log()) == ([SUCCEEDED], "")
    return run


@pytest.mark.parametrize(("how", "cause"), [("reboot", "shutdown"), ("power_cycle", "node_lost")])
def test_runs_in_flight_are_recorded_and_retried_and_boot_tasks_run_once(
    site, machine, agent, how, cause
):
    groups = ("default", "edge")
    for group in groups:
        command = f"cat /proc/sys/kernel/random/boot_id >> /var/tmp/{how}-{group}"
        task = {"command": command, "group": group, "on": ["boot"]}
        site.call("PUT", f"/projects/default/tasks/{how}-{group}", **task)
    machine.sh("sync")  # For what the checks have installed.
    retried = [site.begin(ENDLESS, group=group, **RETRIED) for group in groups]
    lost = site.begin(ENDLESS)
    done = site.submit("echo just in time")
    done.await_success()
    unsaved = end_with_unsaved_output(site) if how == "power_cycle" else None
    before = site.nodes()

    getattr(machine, how)()

    site.await_console()
    for node in (TRIGGER, AGENT):
        site.await_node(node, other_than=before[node]["pid"])
    assert done.await_success() == "just in time"
    if unsaved:
        assert "output is missing" in unsaved.await_success()
    assert lost.await_attempts() == [("crashed", cause)]
    for run in retried:
        assert run.await_attempts() == [("crashed", cause), SUCCEEDED]
        assert run.log(attempt=1).startswith("begun")
        assert ("tidied" in run.log(attempt=1)) == (how == "reboot")
    cluster.assert_all_is_well(machine)

    before = site.nodes()[AGENT]["pid"]
    machine.sh("systemctl restart tickwork-agent")  # That is no boot.
    site.await_node(AGENT, other_than=before)
    boot = machine.sh("cat /proc/sys/kernel/random/boot_id")
    for group in groups:
        site.output("true", group=group)
        assert [run["state"] for run in site.runs_of(f"{how}-{group}")] == ["succeeded"]
        assert machine.sh(f"cat /var/tmp/{how}-{group}") == boot
        site.call("DELETE", f"/projects/default/tasks/{how}-{group}")
