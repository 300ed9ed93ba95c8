"""What a trigger adds to the metrics, and what the roles log of a run."""

import json
from datetime import timedelta

import pytest

from tests.support.domain import PaperNode, define, request_run
from tests.support.metrics import scrape
from tests.support.waiting import wait_until
from tests.trigger.node.support import gateway_of, shipper_of
from tests.trigger.runner.support import temporary_node
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import secrets
from tickwork.core.gateway import service
from tickwork.protocol import Sync
from trigger.node.meter import Meter
from trigger.runner.journal import JournalWriter, Output
from trigger.runner.protocol import Kill

MINUTE = timedelta(minutes=1)


@pytest.fixture
def node_id(project):
    return PaperNode().session_id.node_id


@pytest.fixture
def journal(tmp_path):
    writer = JournalWriter(tmp_path)
    yield writer
    writer.close()


def write(journal):
    journal.write_output(Output("token", 1, 1, "job", 1, 0.0, "stdout", "", "hello\n"))


def test_unshipped_output_is_measured_until_it_is_shipped(node_id, journal, tmp_path):
    def measured(at):
        gateway.clock = lambda: at
        meter.step(at.timestamp())
        figures = scrape(at)
        return [
            figures[f"node_{n}", "node-1"] for n in ("unshipped_bytes", "shipping_stall_seconds")
        ]

    gateway, shipper, now = gateway_of(), shipper_of(tmp_path), database_now()
    meter = Meter(gateway, "", shipper)
    write(journal)
    [first] = tmp_path.glob("journal/*.jsonl")
    line = first.stat().st_size
    assert measured(now) == [line, 0]
    write(journal)
    assert measured(now + MINUTE) == [2 * line, 60]

    shipper.catch_up()
    write(journal)
    journal.close()
    write(journal)
    assert measured(now + 2 * MINUTE) == [2 * line, 0]

    shipper.catch_up()
    with max(tmp_path.glob("journal/*.jsonl")).open("a") as last:
        last.write('{"torn')
    assert measured(now + 3 * MINUTE) == [0, 0]


def test_lock_waits_add_up_across_restarts(node_id, monkeypatch):
    monkeypatch.setattr(service, "LOCK_WAITS_INTERVAL", 0)
    for gateway in (gateway_of(), gateway_of()):
        for _ in range(2):
            gateway.claimer.redis_locks.settle(won=[], lost=[1, 2])
            gateway.sync(Sync(""))

    assert scrape()["node_lock_waits_total", "node-1"] == 8
    assert 0.06 <= scrape()["node_lock_wait_seconds_total", "node-1"] <= 0.12


def test_a_run_is_found_by_its_id_in_the_logs_of_each_role(cluster, project):
    def story(text, run):
        lines = [json.loads(line) for line in text.split("\n")[:-1]]
        return [(line["role"], line["message"]) for line in lines if line.get("run") == run.pk]

    cluster.settings |= {"TICKWORK_LOG_FORMAT": "json", "TICKWORK_LOG_LEVEL": "debug"}
    secrets.save(project, "KEY", {"value": "hunter2-hunter2"}, by="tester", now=database_now())
    run = request_run(define(command="echo $KEY; exit 3", secrets=["KEY"]))
    monitor, trigger = cluster.monitor(), cluster.trigger()
    trigger.await_line("Attempt ended")
    monitor.await_line("Run ended")

    assert story(trigger.output, run) == [
        ("trigger", "Attempt started"),
        ("trigger", "Attempt ended"),
    ]
    assert story(monitor.output, run) == [("monitor", "Run ended")]
    assert '"exit_code": 3' in trigger.output
    assert '"state": "failed"' in monitor.output
    assert "hunter2" not in trigger.output + monitor.output


def test_the_runner_logs_in_the_same_format_and_keeps_the_setting_from_tasks(monkeypatch):
    monkeypatch.setenv("TICKWORK_LOG_FORMAT", "json")
    with temporary_node() as node:
        node.attach()
        token = node.start("env; echo done; sleep 300")
        node.wait_for_log(token, "done")
        node.client.send(Kill(token=token))
        node.ended(token)
        log = node.folder / "runner.log"
        line = json.loads(wait_until(log.read_text, "the runner's line"))
        log.write_text("")

        assert (line["role"], line["run"], line["level"]) == ("runner", 1, "warning")
        assert "TICKWORK_LOG" not in node.log(token)
