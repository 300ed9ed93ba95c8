from types import SimpleNamespace

from trigger.node.runner_watch import RunnerWatch


class Runner:
    """Its node stalls for two leases in each look, while the heartbeat's thread goes on."""

    def __init__(self, *, answers):
        self.heartbeat = SimpleNamespace(grants=0, interval=2, lease=15)
        self.answers, self.messages_received, self.is_killed = answers, 0, False

    def receive(self):
        self.messages_received += self.answers and self.heartbeat.grants > 0
        self.heartbeat.grants += 15
        return []

    def kill(self):
        self.is_killed = True


def test_a_node_that_stalls_kills_only_a_runner_that_has_left_its_renewals_unanswered():
    for answers in (True, False):
        runner = Runner(answers=answers)
        watch = RunnerWatch(runner, runner.heartbeat)

        for _ in range(3):
            watch.receive()

        assert runner.is_killed != answers
