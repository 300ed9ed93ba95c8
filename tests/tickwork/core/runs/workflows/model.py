"""What the guides say that a workflow does, in memory, with none of Tickwork's code.

A definition is a step's or a task's fields, as they are saved. A step that names a task finds it
in `tasks`.
"""

import json

BAD = ("failed", "crashed", "stopped")
UNENDED = ("waiting", "going")


class Part:
    """A run. One that was skipped is `not_taken`, `unneeded`, or `blocked` by a failure."""

    def __init__(self, name, fields, tasks, nodes, params):
        self.name, self.fields = name, fields
        self.tasks, self.nodes, self.params = tasks, nodes, params
        self.work = tasks[fields["task"]] if "task" in fields else fields
        self.state, self.outputs = "waiting", {}
        self.children = {}
        self.earlier = {}  # The children of its last try, whose successes it may keep.
        self.retries = self.work.get("retries", 0)
        self.is_kept = self.is_stopping = self.is_rejected = False

    @property
    def kind(self):
        if "for_each" in self.fields:
            return "fan_out"
        return next(
            (kind for kind in ("approval", "steps", "broadcast") if kind in self.work), "job"
        )

    @property
    def memory(self):
        return self.children or self.earlier

    def walk(self, path=()):
        yield path, self
        for name, child in self.children.items():
            yield from child.walk((*path, name))

    def start(self, siblings=None):
        self.state = "going"
        if self.kind == "steps":
            self._add_steps()
        elif self.kind == "broadcast":
            self._add_alike(self.nodes, without="broadcast")
        elif self.kind == "fan_out":
            items = self.fields["for_each"]
            if isinstance(items, str) and (items := self._value(items, siblings)) is None:
                self.state = "failed"
                return
            items = json.loads(items) if isinstance(items, str) else items
            self._add_alike(map(str, range(len(items))), without="for_each")

    def _add(self, name, fields, *, follows_kept=True):
        child = self.children[name] = Part(name, fields, self.tasks, self.nodes, self.params)
        if not (follows_kept and (earlier := self.earlier.get(name))):
            return
        if earlier.state in ("succeeded", "not_taken"):
            child.state, child.outputs, child.is_kept = earlier.state, earlier.outputs, True
        else:
            child.earlier = earlier.memory

    def _add_steps(self):
        for step in self.work["steps"]:  # Each is written after those that it comes after.
            follows_kept = all(self.children[name].is_kept for name in step["after"])
            self._add(step["name"], step, follows_kept=follows_kept)

    def _add_alike(self, names, without):
        fields = {name: value for name, value in self.fields.items() if name != without}
        for name in names:
            self._add(name, fields | {"when": "success"})

    def end_attempt(self, state, outputs=None):
        if state in ("failed", "crashed") and self.retries:
            self.retries -= 1
        else:
            self.state, self.outputs = state, outputs or {}

    def stop(self):
        self.is_stopping = True
        if self.kind in ("job", "approval"):
            self.state = "stopped"
        unended = [child for child in self.children.values() if child.state in UNENDED]
        cleans_up = any(child.fields["when"] == "always" for child in unended)
        for child in (child for child in unended if child.fields["when"] != "always"):
            if child.state == "going":
                child.stop()
            elif cleans_up:
                child.is_stopping = True
            else:
                child.state = "stopped"

    def settle(self):
        """Do all that needs no result, no decision and no signal."""
        if self.state != "going" or self.kind in ("job", "approval"):
            return
        for child in self.children.values():
            child.settle()
        for child in self.children.values():
            if child.state == "waiting":
                (self._give_step_its_turn if self.kind == "steps" else self._give_turn)(child)
                child.settle()
        if not self._count(*UNENDED):
            self._end()

    def _count(self, *states):
        return sum(child.state in states for child in self.children.values())

    def _give_turn(self, child):
        rolling = self.fields["broadcast"] if self.kind == "broadcast" else {}
        if rolling and self._count(*BAD) > rolling["max_failures"]:
            child.state = "blocked"
        elif self._count("going") < rolling.get("at_once", self.fields.get("max_parallel")):
            child.start()

    def _give_step_its_turn(self, step):
        before = {self.children[name].state for name in step.fields["after"]}
        when, has_failure = step.fields["when"], bool(before & {*BAD, "blocked"})
        if before & set(UNENDED):
            return
        if step.is_stopping:
            step.state = "stopped"
        elif when == "success" and has_failure:
            step.state = "blocked"
        elif (when == "failure" and not has_failure) or (
            when == "success" and "unneeded" in before
        ):
            step.state = "unneeded"
        elif when == "success" and before == {"not_taken"}:
            step.state = "not_taken"
        else:
            self._judge(step)

    def _judge(self, step):
        pairs = [(self._value(n, self.children), v) for n, v in step.fields.get("if", {}).items()]
        if any(found is None for found, _ in pairs):
            step.state = "failed"
        elif any(found != wanted for found, wanted in pairs):
            step.state = "not_taken"
        else:
            step.start(self.children)

    def _value(self, reference, steps):
        owner, name = reference.split(".")
        return (self.params if owner == "params" else steps[owner].outputs).get(name)

    def _end(self):
        is_refused = self._count("stopped") or any(part.is_rejected for _, part in self.walk())
        if not self._count(*BAD):
            self.state = "succeeded"
        elif self.is_stopping:
            self.state = "stopped"
        elif self.kind == "steps" and self.retries and not is_refused:
            self.retries -= 1
            self.earlier, self.children = self.children, {}
            self.start()
            self.settle()
        else:
            self.state = "failed"
