"""What a task leaves running when its main process exits."""

import gzip

import pytest

from tests.trigger.runner.support import pass_time, shorten
from tests.trigger.runner.test_stopping import UNTRACEABLE
from trigger.runner.protocol import Ended

IDLE_SECONDS = 1
BASH = {"shell": "/bin/bash"}


@pytest.fixture
def node(new_node, monkeypatch):
    shorten(monkeypatch, "process_trees.background", "IDLE_SECONDS", IDLE_SECONDS)
    new_node.attach()
    return new_node


def test_a_file_that_a_process_substitution_writes_is_whole(node):
    command = 'seq 400000 | tee >(sort -n | gzip > "$SHARED/f.gz") >/dev/null'
    ended = node.run(command, **BASH)
    assert (ended.ending, ended.exit_code, ended.ended_idle) == ("exited", 0, "")
    assert len(gzip.decompress((node.shared / "f.gz").read_bytes()).split()) == 400_000


@pytest.mark.parametrize("code", [0, 3])
def test_a_log_that_goes_through_a_filter_is_whole(node, code):
    command = f'exec > >(while read -r l; do sleep 0.01; echo "> $l"; done); seq 20; exit {code}'
    ended = node.run(command, **BASH)
    assert (ended.ending, ended.exit_code) == ("exited", code)
    assert node.log(ended.token) == "".join(f"> {n}\n" for n in range(1, 21))


def test_an_idle_process_is_spared_while_another_works_however_slowly(node):
    trickle = "import time\nfor _ in range(12): time.sleep(0.2)\nprint('a=1')"
    ended = node.run(f'nohup python3 -c "{trickle}" | cat > "$TICKWORK_OUTPUT" &')
    assert (ended.ended_idle, ended.outputs) == ("", {"a": "1"})


def test_idle_processes_are_asked_to_exit_and_are_named(node):
    polite = "(trap 'echo bye; exit' TERM; sleep 300 & wait) &"
    ended = node.run(f"sleep 300 & setsid sleep 300 & {UNTRACEABLE}; {polite} echo done")
    assert (ended.ending, ended.exit_code, ended.ended_idle) == ("exited", 0, "sleep (4), sh")
    assert ended.ended_at - ended.started_at >= IDLE_SECONDS
    assert node.log(ended.token, "stdout") == "done\nbye\n"
    assert "idle for 1 s: sleep (4), sh." in node.log(ended.token, "system")
    assert not node.task_processes()


def test_idle_processes_are_waited_for_on_request(node):
    ended = node.run("(sleep 2.5; echo late) &", waits_for_idle=True)
    assert (ended.ended_idle, node.log(ended.token)) == ("", "late\n")


def test_a_timeout_a_stop_and_the_memory_limit_still_hold(node):
    hog = """python3 -c 'import time; b = b"x" * 64 * 2**20; time.sleep(300)' &"""
    wait = {"waits_for_idle": True}
    stopped = node.start("setsid sleep 300 & echo begun", **wait)
    tokens = [node.start("sleep 300 &", timeout=0.3, **wait), node.start(hog, memory=2**25, **wait)]
    assert [node.ended(token).ending for token in tokens] == ["timeout", "memory"]
    node.want(stopped, "stopped")
    assert node.ended(stopped).ending == "stopped"
    assert not node.task_processes()


def test_a_pause_is_not_taken_for_idleness(node):
    token = node.start('(until [ -e "$SHARED/go" ]; do sleep 0.05; done; echo end) & echo begun')
    node.wait_for_log(token, "begun")
    node.want(token, "paused")
    node.status(token, phase="paused")
    pass_time(2 * IDLE_SECONDS)
    assert not node.heard(Ended, token)
    (node.shared / "go").touch()
    node.want(token, "running")
    assert (node.ended(token).ended_idle, node.log(token)) == ("", "begun\nend\n")


def test_the_log_says_why_a_long_wait_goes_on(new_node, monkeypatch):
    shorten(monkeypatch, "process_trees.background", "NOTICE_SECONDS", 0.2)
    new_node.attach()
    token = new_node.start("sleep 300 &", waits_for_idle=True)
    new_node.wait_for_log(token, "The main process has exited. Waiting for what it left: sleep.")


def test_a_task_may_empty_its_working_folder_and_keep_its_outputs(node):
    ended = node.run('echo a=1 > "$TICKWORK_OUTPUT"; ls -A; find . -mindepth 1 -delete')
    assert (ended.outputs, node.log(ended.token)) == ({"a": "1"}, "")
    assert node.run("true").outputs == {}
