"""A workflow's steps as YAML, and what is wrong with them, by line."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter

from tickwork.common.errors import Invalid
from tickwork.spec import meaning, yaml_text
from tickwork.spec import steps as graph
from tickwork.spec.steps import MAX_STEPS, Step
from tickwork.spec.values import validate
from tickwork.spec.yaml_text import Document, Path, YamlError

MAX_FAULTS = 20
NOT_A_LIST = "Give a list of steps, each starting with `- name:`."
_STEPS: TypeAdapter[list[Step]] = TypeAdapter(Annotated[list[Step], Field(max_length=MAX_STEPS)])


class Fault(NamedTuple):
    line: int
    problem: str

    def __str__(self) -> str:
        return f"Line {self.line}: {self.problem}"


@dataclass(frozen=True)
class Draft:
    """Steps as they are being typed. `steps` is empty unless each one can be read."""

    faults: list[Fault]
    steps: list[Step] = field(default_factory=list)
    document: Document = field(default_factory=lambda: Document(None, {}))

    def locate(self, problem: str) -> Fault:
        """Give a line to a problem that the checks of a definition found in these steps."""
        return Fault(self.document.line_of(*path_of(problem, self.steps)), problem)


def path_of(problem: str, steps: list[Step]) -> Path:
    """The step, and its field, that a problem of a list of steps speaks of."""
    by_name = {step.name: index for index, step in enumerate(steps)}
    if match := re.match(r"Step '(.+?)': (.*)", problem):
        index, rest = by_name.get(match[1], 0), match[2]
        named = (w for w in re.findall(r"\w+", rest) if w in steps[index].model_fields_set)
        return (index, next(named, "name")) if "Give one of" not in rest else (index,)
    if match := re.match(r"Two steps are named '(.+)'", problem):
        return by_name[match[1]], "name"
    if match := re.match(r"The steps form a cycle: (\S+)", problem):
        return by_name[match[1]], "after"
    if match := re.match(r"There is no (script|task) named '(.+?)'", problem):
        kind, name = match.groups()
        users = ((n, kind) for n, step in enumerate(steps) if getattr(step, kind) == name)
        return next(users, ())
    return ()


def write(steps: list[Step]) -> str:
    return yaml_text.write([_in_reading_order(step.model_dump(mode="json")) for step in steps])


def _in_reading_order(fields: dict[str, Any]) -> dict[str, Any]:
    places = {"name": -1, "after": 1, "when": 2}
    return dict(sorted(fields.items(), key=lambda item: places.get(item[0], 0)))


def document_of(text: str) -> Document:
    """Raises `YamlError`."""
    return meaning.as_meant(yaml_text.read(text), _STEPS, "steps")


def read(text: str, inherited: Mapping[str, Any]) -> Draft:
    """`inherited` is what `steps.inheritance` gives."""
    try:
        document = document_of(text)
    except YamlError as error:
        return Draft([Fault(error.line, error.problem)])
    if not (document.data and isinstance(document.data, list)):
        return Draft([Fault(document.line_of(), NOT_A_LIST)])
    if len(document.data) > MAX_STEPS:
        return Draft([Fault(document.line_of(MAX_STEPS), f"Use at most {MAX_STEPS:,} steps.")])
    steps: list[Step] = []
    if faults := sorted(islice(_read_steps(document, steps), MAX_FAULTS)):
        return Draft(faults)
    draft = Draft([], steps, document)
    problems = islice(graph.problems(steps, inherited), MAX_FAULTS)
    return Draft(sorted(set(map(draft.locate, problems))), steps, document)


def _read_steps(document: Document, steps: list[Step]) -> Iterator[Fault]:
    """Add the steps that can be read to `steps`, and yield the faults of the others."""
    for index, item in enumerate(document.data):
        if not isinstance(item, dict):
            yield Fault(document.line_of(index), NOT_A_LIST)
            continue
        try:
            steps.append(validate(Step, item))
        except Invalid as refusal:
            yield from faults_in(document, refusal, index)


def faults_in(document: Document, refusal: Invalid, *path: str | int) -> Iterator[Fault]:
    """The problems of the mapping at `path`, each on the line of its field."""
    for name, problem in refusal.problems.items():
        advice = " Put it in quotes." if problem.endswith("a valid string.") else ""
        # `validate` puts a problem of the whole mapping under "body".
        is_of_whole = name == "body" and (*path, name) not in document.lines
        said = problem if is_of_whole else f"{name}: {problem}{advice}"
        yield Fault(document.line_of(*path, name), said)
