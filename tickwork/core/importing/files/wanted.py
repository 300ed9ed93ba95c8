"""What an apply asks for: each item checked, and with its place in the request."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any, Generic, TypeVar

from tickwork.common.errors import Invalid
from tickwork.spec.calendar_spec import CalendarSpec
from tickwork.spec.definition_file import MAX_ITEMS, Application, StoredBundle, StoredScript
from tickwork.spec.steps import find_cycle, show_path
from tickwork.spec.task import TaskSpec, read_task
from tickwork.spec.values import validate

T = TypeVar("T")

MAX_PROBLEMS = 50


@dataclass(frozen=True)
class Item(Generic[T]):
    place: str  # Such as `files.0.tasks.3`.
    source: str
    value: T


TaskItem = Item[tuple[TaskSpec, bool | None]]


@dataclass(frozen=True)
class Restore:
    """What sets the restore of an earlier apply apart from a new one."""

    number: int
    latest: int  # The project's latest apply, as whoever asked for this has seen it.
    added: set[tuple[str, str]]  # The kinds and names of what was created after it.


@dataclass(frozen=True)
class Wanted:
    sources: set[str]
    sources_without_tasks: set[str]  # None of their files has so much as `tasks: []`.
    scripts: dict[str, Item[StoredScript]]
    bundles: dict[str, Item[StoredBundle]]
    calendars: dict[str, Item[CalendarSpec]]
    tasks: dict[str, TaskItem]  # A workflow comes after the tasks that it runs.
    restore: Restore | None = None

    def may_prune(self, kind: str, name: str) -> bool:
        return self.restore is None or (kind, name) in self.restore.added


class Problems:
    """Gathers refusals, so that one answer can name many."""

    def __init__(self) -> None:
        self._found: dict[str, str] = {}

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        try:
            yield
        except Invalid as refusal:
            self._found |= {f"{place}.{field}": text for field, text in refusal.problems.items()}
        if len(self._found) >= MAX_PROBLEMS:
            self.refuse()

    def refuse(self) -> None:
        if self._found:
            raise Invalid(self._found)


def read(asked: Application) -> Wanted:
    problems = Problems()
    scripts = _section(asked, "scripts", StoredScript.model_validate, problems)
    bundles = _section(asked, "bundles", StoredBundle.model_validate, problems)
    calendars = _section(asked, "calendars", lambda data: validate(CalendarSpec, data), problems)
    tasks = _section(asked, "tasks", read_task, problems)
    problems.refuse()
    sources = {file.source for file in asked.files if file.source}
    if asked.prune:
        _require_prunable(asked)
    with_tasks = {file.source for file in asked.files if "tasks" in file.model_fields_set}
    return Wanted(sources, sources - with_tasks, scripts, bundles, calendars, _callees_first(tasks))


def _require_prunable(asked: Application) -> None:
    if not any(file.source for file in asked.files):
        raise Invalid({"prune": "No file has a `source`, so there is nothing to prune by."})
    for file in asked.files:
        if file.source and file.model_fields_set == {"source"}:
            problem = f"A file of {file.source} is empty. To delete its tasks, write `tasks: []`."
            raise Invalid({"prune": problem})


def _section(
    asked: Application, section: str, check: Callable[[Any], T], problems: Problems
) -> dict[str, Item[T]]:
    if sum(len(getattr(file, section)) for file in asked.files) > MAX_ITEMS:
        raise Invalid({"files": f"Apply at most {MAX_ITEMS:,} {section} at a time."})
    items: dict[str, Item[T]] = {}
    for number, file in enumerate(asked.files):
        for index, data in enumerate(getattr(file, section)):
            with problems.at(place := f"files.{number}.{section}.{index}"):
                item, name = Item(place, file.source, check(data)), dict(data)["name"]
                first = items.setdefault(name, item)
                # Two files may well bring the same script, bundle or calendar.
                if first is not item and (section == "tasks" or first.value != item.value):
                    raise Invalid({"name": f"Two {section} are named {name!r}."})
    return items


def _callees_first(tasks: dict[str, TaskItem]) -> dict[str, TaskItem]:
    calls = {
        name: [step.task for step in item.value[0].steps or [] if step.task and step.task in tasks]
        for name, item in tasks.items()
    }
    if cycle := find_cycle(calls):
        problem = f"The workflow would run itself: {show_path(cycle)}"
        raise Invalid({f"{tasks[cycle[0]].place}.steps": problem})
    return {name: tasks[name] for name in TopologicalSorter(calls).static_order()}
