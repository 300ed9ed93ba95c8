"""Random workflows of every kind of step, compared with `model` after everything that happens.

For more of them, set TICKWORK_TEST_SEEDS to a range such as 0:500.
"""

import os
import random
from datetime import timedelta

from tests.support.domain import PaperNode, define, request_run
from tests.tickwork.core.runs.workflows.model import Part
from tickwork.common.errors import Invalid
from tickwork.core.accounts.actors import Actor
from tickwork.core.db.clock import database_now
from tickwork.core.models import Alert, Approval, Attempt, Event, QueueEntry, Run
from tickwork.core.monitoring import repair
from tickwork.core.runs import control, decisions
from tickwork.core.submitting import requests

SEEDS = range(*map(int, os.environ.get("TICKWORK_TEST_SEEDS", "0:12").split(":")))
NODES = ["n1", "n2", "n3"]
PARAMS = {"p": "x"}
KINDS = ["job"] * 4 + ["approval"] * 2 + ["fan_out", "rolling", "task", "fan_out_of_task"]
RERUNS = 2


class Author:
    """Saves random tasks."""

    def __init__(self, dice, seed):
        self.dice, self.seed, self.tasks = dice, seed, {}

    def task(self, depth=0):
        while True:
            is_job = depth > 1 or (depth and self.dice.random() < 0.3)
            work = {} if is_job else {"command": None, "steps": self._steps(depth)}
            name = f"task-{self.seed}-{len(self.tasks)}"
            fields = work | self._retries()
            try:
                saved = define(name, concurrency=None, params=PARAMS, **fields)
            except Invalid as refusal:
                if "can never run" not in str(refusal):
                    raise
            else:
                self.tasks[name] = fields
                return saved

    def _retries(self):
        return {"retries": int(self.dice.random() < 0.3), "retry_delay": 0}

    def _steps(self, depth):
        dice, steps = self.dice, []
        publishers = {}  # For each step, the plain jobs among itself and all before it.
        for name in "abcdefg"[: dice.randint(2, 3) if depth else dice.randint(3, 7)]:
            after = dice.sample(sorted(publishers), min(len(publishers), dice.choice([0, 1, 1, 2])))
            sources = sorted({job for each in after for job in publishers[each]})
            when = dice.choice(["success"] * 5 + ["always"] + ["failure"] * bool(after))
            kind = dice.choice(KINDS)
            step = {"name": name, "after": after, "when": when, **self._work(kind, sources, depth)}
            if dice.random() < 0.35:
                step["if"] = {
                    dice.choice(["params.p", *(f"{s}.v" for s in sources)]): dice.choice("xy")
                }
            publishers[name] = [*sources, *[name] * (kind == "job")]
            steps.append(step)
        return steps

    def _work(self, kind, sources, depth):
        dice = self.dice
        if kind == "approval":
            return {"approval": {"timeout": "1h"}}
        is_task = kind.endswith("task")
        work = (
            {"task": self.task(depth + 1).name} if is_task else {"command": "x"} | self._retries()
        )
        if kind.startswith("fan_out"):
            lists = [list("pqr"[: dice.randint(0, 3)]), *(f"{each}.items" for each in sources)]
            work |= {"for_each": dice.choice(lists), "max_parallel": dice.randint(1, 2)}
        if kind == "rolling":
            work["broadcast"] = {"at_once": dice.randint(1, 2), "max_failures": dice.randint(0, 1)}
        return work


class Trial:
    """One run, and its model. Whatever happens, happens to both."""

    def __init__(self, dice, nodes, run, model):
        self.dice, self.nodes, self.run, self.model = dice, nodes, run, model
        self.story = []

    def play(self):
        self.model.start()
        while going := self._settle_and_compare():
            path, part, run = self.dice.choice(going)
            luck = self.dice.random()
            if luck < 0.04 and not self.model.is_stopping:
                self._stop((), self.model, self.run)
            elif luck < 0.08:
                self._stop(path, part, run)
            elif luck < 0.2 and not self.model.is_stopping:
                self.story.append("in a pause:")
                control.pause(self.run.pk, by="ada")
                self._end(path, part, run, may_time_out=False)
                if Run.objects.unfinished().filter(pk=self.run.pk).exists():
                    control.resume(self.run.pk, now=database_now())
            else:
                self._end(path, part, run, may_time_out=True)
            if self.dice.random() < 0.2:
                repair.StuckRuns().free(database_now())

    def _stop(self, path, part, run):
        self.story.append(("stop", path))
        part.stop()
        control.stop(run.pk, by="ada", now=database_now())
        for attempt in Attempt.objects.open().on_nodes().filter(run__wanted="stopped"):
            self.nodes[0].finish(attempt, ending="stopped")

    def _end(self, path, part, run, *, may_time_out):
        if part.kind == "approval":
            how = self.dice.choice(["approve"] * 5 + ["reject"] + ["time out"] * may_time_out)
            part.state, part.is_rejected = (
                "succeeded" if how == "approve" else "failed",
                how == "reject",
            )
            self._decide(run, how)
        else:
            how = self.dice.choice(["succeeded"] * 8 + ["failed", "crashed"])
            outputs = {"v": self.dice.choice("xy"), "items": '["p", "q"]'}
            outputs = outputs if how == "succeeded" and self.dice.random() < 0.95 else {}
            part.end_attempt(how, outputs)
            ending, code = "lost" if how == "crashed" else "exited", int(how == "failed")
            attempt = run.attempts.open().get()
            self.nodes[0].finish(attempt, ending=ending, exit_code=code, outputs=outputs)
        self.story.append((how, path))

    def _decide(self, run, how):
        now = database_now()
        if how == "time out":
            Approval.objects.filter(pk=run.pk).update(times_out_at=now - timedelta(seconds=1))
            decisions.time_out_approvals(now)
        else:
            actor, decision = Actor("bob", True, {}), decisions.Decision()
            decisions.decide(run.pk, decision, approves=how == "approve", actor=actor, now=now)

    def _settle_and_compare(self):
        """Return what executes or asks: each one's path, part and run."""
        self.model.settle()
        while QueueEntry.objects.exists():
            assert [taken for node in self.nodes for taken in node.open_parents() + node.claim(100)]
        runs, parts = self._runs_by_path(), dict(self.model.walk())
        expected = {path: _as_shown(part) for path, part in parts.items()}
        found = {path: _state_of(run) for path, run in runs.items() if _is_shown(path, parts)}
        assert found == expected, self.story
        going = [(path, part) for path, part in parts.items() if part.state == "going"]
        return [(path, part, runs[path]) for path, part in going if not part.children]

    def _runs_by_path(self):
        """Of the runs of a step, the last counts."""
        paths, last = {self.run.pk: ()}, {}
        for run in Run.objects.filter(pk__gte=self.run.pk).order_by("pk"):
            if run.parent_id:
                paths[run.pk] = (*paths[run.parent_id], run.step)
            last[paths[run.pk]] = run
        return {
            path: run
            for path, run in last.items()
            if not path or run.parent_id == last[path[:-1]].pk
        }


def _is_shown(path, parts):
    """The model forgets the children of what it keeps."""
    return not path or (path[:-1] in parts and not parts[path[:-1]].is_kept)


def _as_shown(part):
    return "skipped" if part.state in ("unneeded", "blocked") else part.state


def _state_of(run):
    if run.state == "running" or (run.state == "waiting" and run.started_at):
        return "going"
    return "not_taken" if run.cause == "condition" else run.state


def test_any_workflow_does_what_the_model_says(project):
    nodes = [PaperNode(name, slots=100) for name in NODES]
    for seed in SEEDS:
        print("seed", seed)
        dice = random.Random(seed)
        author = Author(dice, seed)
        task = author.task()
        run, earlier = request_run(task), {}
        for number in range(RERUNS + 1):
            model = Part("", {"task": task.name}, author.tasks, NODES, PARAMS)
            model.earlier = earlier
            Trial(dice, nodes, run, model).play()

            assert not Run.objects.unfinished().exists()
            assert not Attempt.objects.open().exists()
            assert not Approval.pending().exists()
            assert not Alert.objects.filter(event="approval", ongoing=True).exists()
            assert not Event.objects.filter(kind="runs_freed").exists()
            if model.state == "succeeded" or number == RERUNS:
                break
            run, _ = requests.rerun(run.pk, by="ada", now=database_now())
            earlier = model.memory
