"""Routines under a real runner. If the tests run as root, the routines run as nobody."""

import sys
from typing import NamedTuple

import psutil

from tests.support.waiting import wait_until
from tickwork.spec.task import read_task
from trigger.runner.protocol import Ended, Routine


class Outcome(NamedTuple):
    ended: Ended
    log: str


class Routines:
    def __init__(self, node, import_path=sys.path):
        self.node = node
        self._import_path = import_path

    def start(self, definition, urls=None, secrets=None, env=None, import_path=None, **options):
        spec = read_task({"name": "task", **definition})[0]
        urls, secrets = urls or {}, secrets or {}
        routine = Routine(
            kind=spec.routines[0],
            definition={**spec.built_in.model_dump(), "timeout": spec.timeout},
            urls=urls,
            idempotency_key="the-key",
            import_path=import_path or self._import_path,
        )
        masked = [*urls.values(), *secrets.values()]
        env = {**(env or {}), **secrets}
        return self.node.start(routine=routine, env=env, masked=masked, **options)

    def outcome(self, token):
        ended = self.node.ended(token)
        log = self.node.log(token)
        assert "Traceback" not in log, log
        return Outcome(ended, log)

    def log_of(self, definition, **options):
        ended, log = self.outcome(self.start(definition, **options))
        assert (ended.exit_code, ended.error) == (0, ""), log
        return log

    def failure_of(self, definition, **options):
        """The cause, which is a line of the log too."""
        ended, log = self.outcome(self.start(definition, **options))
        assert ended.exit_code == 1, log
        assert any(line.startswith(ended.error) for line in log.splitlines()), log
        return ended.error

    def stop(self, token):
        self.node.want(token, "stopped")
        outcome = self.outcome(token)
        assert (outcome.ended.ending, outcome.ended.signal) == ("stopped", 15), outcome
        return outcome

    def process(self) -> psutil.Process:
        return wait_until(self.node.spawner().children, "the routine's process")[0]
