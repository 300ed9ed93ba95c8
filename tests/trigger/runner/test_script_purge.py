"""The runner's copy of a script goes once the trigger's has."""

import os
import signal

import pytest

from tests.support.waiting import wait_until
from trigger.runner.isolation.accounts import Account
from trigger.runner.loop import Loop
from trigger.runner.protocol import ScriptFile
from trigger.runner.starts import scripts


@pytest.fixture
def loop():
    usual = signal.set_wakeup_fd(-1)
    yield Loop()
    signal.set_wakeup_fd(usual)


def test_a_copy_of_a_deleted_script_goes_when_its_attempt_has_ended(loop, tmp_path, monkeypatch):
    def step_until(condition, what):
        def has_come():
            loop.wake_within(0.05)
            loop.step()
            return condition()

        wait_until(has_come, what)

    def wake():
        pass

    monkeypatch.setattr(scripts, "PURGE_INTERVAL", 0.01)
    cache, copies = scripts.ScriptCache(tmp_path, loop), {}
    me = Account("me", os.getuid(), os.getgid(), [], None)
    for name in ("kept", "idle", "in-use"):
        (tmp_path / name).write_text("true")
        script = ScriptFile(path=str(tmp_path / name), name=name, checksum=name)
        copies[name] = cache.acquire(script, me, wake)
    step_until(lambda: all(copy.ready for copy in copies.values()), "the copies")
    for name in ("kept", "idle"):
        cache.release(copies[name], wake)

    for name in ("idle", "in-use"):
        (tmp_path / name).unlink()

    step_until(lambda: not copies["idle"].path.exists(), "the idle copy to go")
    assert copies["in-use"].path.exists()
    cache.release(copies["in-use"], wake)
    step_until(lambda: not copies["in-use"].path.exists(), "the other copy to go")
    assert copies["kept"].path.exists()
