"""Tasks and workflows, defined in Python. This only gathers fields: `tickwork apply` checks them.

A node evaluates the same file to find a function, so this too runs on any Python from 3.8.
"""

from __future__ import annotations

import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Iterable, Sequence, TypeVar

from tickwork.sdk.base import Definition, Function

if TYPE_CHECKING:
    import ast

    from typing_extensions import Self, Unpack

    from tickwork.sdk.fields import StepFields, TaskFields, WorkflowFields

Steps = TypeVar("Steps", bound="Step | Sequence[Step]")

_MODULE = "tickwork_definitions"
_gathering: list[list[Definition]] = []


class _Runnable(Definition):
    def __call__(self, function: Function) -> Self:
        """As a decorator: run this function. `.function` is the undecorated one."""
        if self.function is not None:
            raise TypeError(f"{self.name} has a function already.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{function.__name__} yields, so calling it would run nothing.")
        try:
            inspect.signature(function).bind()
        except TypeError:
            raise TypeError("The function is called with no arguments, and needs some.") from None
        self.function = function
        self.name = self.name or getattr(function, "__name__", "").lstrip("_")
        if description := inspect.isfunction(function) and inspect.getdoc(function):
            self.fields.setdefault("description", description)
        return self


class Task(_Runnable):
    """What `task` returns."""


class Step(_Runnable):
    """`a >> b` makes b come after a, and so does `b << a`. One side may be a list."""

    def __init__(self, workflow: Workflow, name: str | None, fields: dict[str, Any]) -> None:
        super().__init__(name, fields)
        self.workflow = workflow
        self.upstream: list[Step] = []

    def __rshift__(self, later: Steps) -> Steps:
        for step in self._siblings(later):
            step.upstream.append(self)
        return later

    def __lshift__(self, earlier: Steps) -> Steps:
        self.upstream += self._siblings(earlier)
        return earlier

    def __rrshift__(self, earlier: Sequence[Step]) -> Step:
        self.__lshift__(earlier)
        return self

    def __rlshift__(self, later: Sequence[Step]) -> Step:
        self.__rshift__(later)
        return self

    def _siblings(self, given: object) -> list[Step]:
        steps: list[Any] = list(given) if isinstance(given, Iterable) else [given]
        if not steps:
            raise ValueError("The list is empty, so the steps around it would not be in order.")
        for step in steps:
            if not (isinstance(step, Step) and step.workflow is self.workflow):
                raise TypeError(f"{self.name} can be joined only to steps of {self.workflow.name}.")
        return steps


class Workflow(Definition):
    """A task made of steps. It takes a task's fields, and `defaults` for its steps."""

    def __init__(self, name: str, **fields: Unpack[WorkflowFields]) -> None:
        super().__init__(name, dict(fields))
        self.steps: list[Step] = []
        _gather(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def step(self, name: str | Function | None = None, **fields: Unpack[StepFields]) -> Step:
        """Add a step: `flow.step("load", command="./load.sh")`, or `@flow.step` on a function."""
        step = Step(self, None if callable(name) else name, dict(fields))
        self.steps.append(step)
        return step(name) if callable(name) else step


def task(name: str | Function | None = None, **fields: Unpack[TaskFields]) -> Task:
    """Define a task: `task("backup", command="./backup.sh")`, or `@task(cron="@daily")`."""
    defined = Task(None if callable(name) else name, dict(fields))
    _gather(defined)
    return defined(name) if callable(name) else defined


def evaluate(path: str, tree: ast.Module | None = None) -> list[Definition]:
    """Execute a file, or its parsed `tree`, and return the tasks and workflows that it defined."""
    module = sys.modules[_MODULE] = ModuleType(_MODULE)  # pickle and dataclasses look it up.
    module.__file__ = path
    _gathering.append([])
    try:
        source = Path(path).read_bytes() if tree is None else tree
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        return _gathering[-1]
    finally:
        _gathering.pop()


def _gather(definition: Definition) -> None:
    if _gathering:
        _gathering[-1].append(definition)
