"""All that a save would refuse in a workflow's steps, where a save stops at the first."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from tickwork.common.errors import Invalid
from tickwork.core.definitions import needs
from tickwork.core.models import Project
from tickwork.core.projects import grants
from tickwork.spec import steps as graph
from tickwork.spec.run_options import RunOptions
from tickwork.spec.steps import Step
from tickwork.spec.task import TaskSpec
from tickwork.spec.values import validate
from tickwork.spec.workflow_text import path_of
from webui.pages.tasks import task_form

_BEARING_ON_STEPS = {*RunOptions.model_fields, "name", "defaults", "params"}


def surroundings(texts: Mapping[str, str]) -> TaskSpec:
    """The workflow without its steps. The problems of its own fields can wait for the save."""
    bearing = {name: text for name, text in texts.items() if name in _BEARING_ON_STEPS}
    data, _ = task_form.read(bearing | {"routine": "steps"}, task_form.DEFAULTS)
    fields: dict[str, Any] = {"name": ""}
    for name, value in data.items():
        with suppress(Invalid):
            fields[name] = getattr(validate(TaskSpec, {"name": "any", name: value}), name)
    return TaskSpec.model_construct(None, **fields)


def problems(project: Project, workflow: TaskSpec, steps: list[Step]) -> Iterator[str]:
    unsound: set[int | str] = set()
    for problem in graph.problems(steps, graph.inheritance(workflow, workflow.defaults)):
        yield problem
        if not (path := path_of(problem, steps)):
            return  # They are too large to look at further.
        unsound.add(path[0])
    yield from _of_references(workflow, steps)
    # The later checks take the earlier ones for granted.
    sound = _with(workflow, [step for index, step in enumerate(steps) if index not in unsound])
    if sound.steps:
        yield from sound.problems_in_steps(project.variables)
        yield from (problem for _, problem in grants.problems(project, sound))
        yield from _of_needs(project, sound)


def _with(workflow: TaskSpec, steps: list[Step]) -> TaskSpec:
    return workflow.model_copy(update={"steps": steps})


def _of_references(workflow: TaskSpec, steps: list[Step]) -> Iterator[str]:
    names = {step.name for step in steps}
    after = {step.name: [name for name in step.after if name in names] for step in steps}
    if not graph.find_cycle(after):
        linked = [step.model_copy(update={"after": after[step.name]}) for step in steps]
        yield from graph.reference_problems(linked, workflow.params)


def _of_needs(project: Project, workflow: TaskSpec) -> Iterator[str]:
    catalog, own = needs.Catalog(project, [needs.of(workflow)]), needs.of(_with(workflow, []))
    are_met = True
    for step in workflow.steps or []:
        alone = _with(workflow, [step])
        try:
            catalog.require(alone, {k: names - own[k] for k, names in needs.of(alone).items()})
        except Invalid as refusal:
            are_met = False
            prefix = f"Step {step.name!r}: "
            yield from (prefix + text.removeprefix(prefix) for text in refusal.problems.values())
    try:
        if are_met:
            needs.require(project, workflow, is_task=True)
    except Invalid as refusal:
        yield from (text for field, text in refusal.problems.items() if field == "steps")
