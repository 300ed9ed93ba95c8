"""A runner that is killed before it has answered does not take its trigger with it."""

from contextlib import closing

import psutil

from tests.support.waiting import wait_until
from tests.trigger.runner.support import is_alive
from trigger.node import main
from trigger.options import from_flags
from trigger.runner import client
from trigger.runner.protocol import Shutdown


def test_another_runner_is_started(monkeypatch, settings, tmp_path):
    settings.TICKWORK_HOME = tmp_path
    doomed, real = [["sh", "-c", "kill -9 $$"]], client.lean_python
    monkeypatch.setattr(
        client, "lean_python", lambda *args: doomed.pop() if doomed else real(*args)
    )

    with closing(main._open_runner(from_flags(name="node-1"))) as opened:
        runner = psutil.Process(opened.hello.pid)
        opened.send(Shutdown())
        wait_until(lambda: not is_alive(runner), "the runner to exit")

    assert not doomed
