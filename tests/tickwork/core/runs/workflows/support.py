"""Driving workflows with no process behind them."""

from tests.support.domain import PaperNode, define, fresh, request_run
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import environment
from tickwork.core.reports import reasons


def step(name, after="", **fields):
    routine = {} if fields.keys() & {"task", "approval"} else {"command": "true"}
    return {"name": name, "after": after.split(), **routine, **fields}


DIAMOND = [step("a"), step("b", "a"), step("c", "a"), step("d", "b c")]


def workflow(steps, name="flow", **fields):
    return define(name, command=None, steps=steps, **fields)


def states(run):
    """The last state of each step."""
    return dict(run.children.order_by("pk").values_list("step", "state"))


def child(run, name):
    return run.children.filter(step=name).latest("pk")


def reason_of(run):
    return reasons.explain([fresh(run)], database_now())[run.pk]


class Crew(PaperNode):
    """Claims whatever is ready, and ends the steps that a test names."""

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.executing = {}

    def start(self, task, **request):
        run = request_run(task, **request)
        self.take()
        return run

    def take(self):
        while self.open_parents():
            pass
        self.executing.update((attempt.run.step, attempt) for attempt in self.claim(10_000))

    def end(self, *names, exit_code=0, **result):
        for name in names:
            self.finish(self.executing.pop(name), exit_code=exit_code, **result)
            self.take()

    def play(self, failing=()):
        """Execute until nothing is left; return the steps in the order of their starts."""
        self.take()
        order = []
        while self.executing:
            order.append(name := next(iter(self.executing)))
            self.end(name, exit_code=int(name in failing))
        return order

    def variables(self, name):
        return environment.variables(self.executing[name], self.name)
