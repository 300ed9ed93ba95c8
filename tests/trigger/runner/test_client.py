import json
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.waiting import wait_until
from tests.trigger.runner.support import is_alive, pass_time, temporary_node
from trigger.runner import client, wire
from trigger.runner.client import RunnerClient, RunnerError, RunnerGone
from trigger.runner.journal import JournalReader
from trigger.runner.protocol import Acknowledge, Kill, Shutdown


def test_a_new_trigger_adopts_the_tasks_and_the_unacknowledged_results(node):
    stored, unstored = node.run("true"), node.run("exit 4")
    running = node.start('echo one; until [ -e "$SHARED/go" ]; do sleep 0.02; done; echo two')
    status = node.status(running)
    node.client.send(Acknowledge(tokens=[stored.token]))
    first = node.client.hello

    node.attach()

    assert node.client.hello.runner_id == first.runner_id
    assert sorted(node.client.hello.tokens) == [unstored.token, running]
    assert (node.ended(unstored.token), node.status(running)) == (unstored, status)
    (node.shared / "go").touch()
    node.ended(running)
    assert node.log(running) == "one\ntwo\n"


def test_the_kernel_kills_a_tasks_group_when_the_runner_dies(each_node):
    each_node.start("sleep 300 & sleep 300")
    each_node.sleepers(2)
    each_node.kill_runner_and_spawner()
    assert not is_alive(each_node.runner)
    wait_until(lambda: not each_node.task_processes(), "the tasks to die")
    with pytest.raises(RunnerGone):
        wait_until(lambda: each_node.client.receive() is None, "the client to notice")
    each_node.client.send(Shutdown())


def test_the_spawner_kills_the_rest_without_waiting_for_a_new_runner(each_node):
    each_node.start("timeout 300 sleep 300; true")
    each_node.start("(setsid sleep 300 &); sleep 300")
    each_node.sleepers(3)
    each_node.client.kill()
    wait_until(lambda: not each_node.task_processes(), "the tasks to die")


def test_a_new_runner_first_clears_away_all_that_the_last_one_left(each_node):
    each_node.start("timeout 300 sleep 300; true")
    each_node.start("(setsid sleep 300 &); sleep 300")
    each_node.start('env -i SHARED="$SHARED" timeout 300 sleep 300; true')
    paused = each_node.start("setsid sleep 300 & wait")
    each_node.sleepers(5)
    each_node.want(paused, "paused")
    each_node.status(paused, phase="paused")
    record = json.loads((each_node.folder / "runner.json").read_text())
    journal_id = JournalReader(each_node.folder).journal_id
    each_node.kill_runner_and_spawner()
    assert each_node.task_processes()

    each_node.attach()

    assert not each_node.task_processes()
    assert not any(Path(path).exists() for path in (record["workspace"], record["cgroup"]) if path)
    assert each_node.client.hello.tokens == []
    assert JournalReader(each_node.folder).journal_id == journal_id


@pytest.mark.parametrize("difference", [{"pid_space": "another boot"}, {"lease_until": 1.0}])
def test_an_unrelated_process_with_a_recorded_number_is_spared(node, difference):
    node.run("true")
    node.kill_runner_and_spawner()
    with subprocess.Popen(["sleep", "300"], start_new_session=True) as stranger:
        try:
            path = node.folder / "runner.json"
            record = json.loads(path.read_text()) | {"sessions": [stranger.pid]} | difference
            path.write_text(json.dumps(record))
            node.attach()
            assert stranger.poll() is None
        finally:
            stranger.kill()


def test_a_runner_that_does_not_answer_is_replaced(node, monkeypatch):
    monkeypatch.setattr(client, "HELLO_SECONDS", 0.2)
    node.start("setsid sleep 300 & wait")
    node.sleepers(1)
    hung = node.runner
    hung.suspend()
    node.attach()
    assert not is_alive(hung)
    assert not node.task_processes()


def test_orders_for_a_stopped_runner_wait_in_the_client(node):
    node.runner.suspend()
    tokens = [node.start("wc -c", stdin="x" * 1_000_000) for _ in range(3)]
    node.lease(600)
    node.runner.resume()
    assert [node.log(node.ended(token).token) for token in tokens] == ["1000000\n"] * 3


def test_an_idle_runner_answers_when_it_gets_a_lease(node):
    node.run("true")
    pass_time(0.3)
    node.client.receive()
    heard = node.client.messages_received
    node.lease(600)
    wait_until(
        lambda: not node.client.receive() and node.client.messages_received > heard, "an answer"
    )


def test_the_runner_ignores_the_terminals_signals(node):
    node.runner.send_signal(signal.SIGINT)
    node.runner.send_signal(signal.SIGHUP)
    assert node.run("true").exit_code == 0


def test_an_exit_leaves_no_folder_cgroup_or_process(node):
    node.run("touch file")
    record = json.loads((node.folder / "runner.json").read_text())
    spawner = node.spawner()
    node.client.send(Shutdown())
    node.wait_for_exit()
    assert not is_alive(spawner)
    assert not any(Path(path).exists() for path in (record["workspace"], record["cgroup"]) if path)


def test_the_folder_may_be_too_long_for_a_socket_address():
    with temporary_node() as node:
        node.folder /= "x" * 200
        node.attach()
        assert node.run("true").exit_code == 0


def test_a_temporary_folder_that_tasks_cannot_reach_is_not_used(monkeypatch):
    with temporary_node() as node:
        monkeypatch.setenv("TMPDIR", str(node.folder.parent))
        node.attach()
        assert node.run("touch file").exit_code == 0


def test_a_runner_without_runs_does_not_wake(node):
    node.run("true")

    def sleeps_on():
        before = node.runner.num_ctx_switches()
        pass_time(0.7)
        return node.runner.num_ctx_switches() == before

    wait_until(sleeps_on, "the runner to sleep through")


def test_a_runner_that_cannot_start_says_why_in_one_line(tmp_path):
    (tmp_path / "journal").touch()
    with pytest.raises(RunnerError, match=r"^The runner cannot start: .*File exists.*journal'$"):
        RunnerClient.open(tmp_path, "test")


def test_messages_of_a_later_release_are_understood_as_far_as_possible():
    assert wire.decode(b'["Kill", {"token": "t", "new": 1}]') == Kill(token="t")
    assert wire.decode(b'["New", {}]') is None
