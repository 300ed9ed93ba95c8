"""A workflow's steps as YAML, and what is wrong with them, by line."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter

from tickwork.common.errors import Invalid
from tickwork.spec import meaning, yaml_text
from tickwork.spec.steps import MAX_STEPS, Step
from tickwork.spec.values import validate
from tickwork.spec.yaml_text import Document, Path, YamlError

MAX_FAULTS = 1000
NOT_A_LIST = "Give a list of steps, each starting with `- name:`."
_FIELDS = {field.alias or name for name, field in Step.model_fields.items()}
_STEPS: TypeAdapter[list[Step]] = TypeAdapter(Annotated[list[Step], Field(max_length=MAX_STEPS)])


class Fault(NamedTuple):
    line: int
    problem: str
    paths: tuple[Path, ...] = ()  # The steps at fault, each with its field if one is.

    def __str__(self) -> str:
        return f"Line {self.line}: {self.problem}"


@dataclass(frozen=True)
class Draft:
    """Steps as they are being typed. One with faults is there with the fields that can be read."""

    faults: list[Fault]
    steps: list[Step] | None = None  # None if the text is no list of steps.
    document: Document = field(default_factory=lambda: Document(None, {}))

    def locate(self, problem: str) -> Fault:
        """Give a line to a problem that the checks of a definition found in these steps."""
        paths = _paths_of(problem, self.steps or [])
        return Fault(self.document.line_of(*paths[0] if paths else ()), problem, tuple(paths))


def path_of(problem: str, steps: list[Step]) -> Path:
    """The step, and its field, that a problem of a list of steps speaks of."""
    return next(iter(_paths_of(problem, steps)), ())


def _paths_of(problem: str, steps: list[Step]) -> list[Path]:
    """Each problem names its steps in its words, as only those pass through the API."""
    by_name = {step.name: index for index, step in enumerate(steps)}
    if match := re.match(r"Step '(.+?)' can never run", problem):
        return [(by_name[match[1]], "after")]
    if match := re.match(r"Step '(.+?)': (.*)", problem):
        index, rest = by_name.get(match[1], 0), match[2]
        given = {name.removesuffix("_") for name in steps[index].model_fields_set}
        named = (word for word in re.findall(r"\w+", rest) if word in given)
        return [(index, next(named, "name")) if "Give one of" not in rest else (index,)]
    if match := re.match(r"Two steps are named '(.+)'", problem):
        return [(n, "name") for n in reversed(range(len(steps))) if steps[n].name == match[1]]
    if cycle := cycle_in(problem):
        return [(by_name[name], "after") for name in cycle[:-1] if name in by_name]
    if match := re.match(r"There is no (script|task) named '(.+?)'", problem):
        kind, name = match.groups()
        return [(n, kind) for n, step in enumerate(steps) if getattr(step, kind) == name]
    return []


def cycle_in(problem: str) -> list[str]:
    return problem.partition("The steps form a cycle: ")[2].split()[::2]


def write(steps: list[Step]) -> str:
    return yaml_text.write([_in_reading_order(step.model_dump(mode="json")) for step in steps])


def _in_reading_order(fields: dict[str, Any]) -> dict[str, Any]:
    places = {"name": -1, "after": 1, "when": 2, "if": 3}
    return dict(sorted(fields.items(), key=lambda item: places.get(item[0], 0)))


def document_of(text: str) -> Document:
    """Raises `YamlError`."""
    return meaning.as_meant(yaml_text.read(text), _STEPS, "steps")


def read(
    text: str,
    problems_of: Callable[[list[Step]], Iterable[str]],
    parse: Callable[[str], Document] = document_of,
) -> Draft:
    """`problems_of` makes the checks that go beyond each field's own."""
    try:
        document = parse(text)
    except YamlError as error:
        return Draft([Fault(error.line, error.problem)])
    if not isinstance(items := [] if document.data is None else document.data, list):
        return Draft([Fault(document.line_of(), NOT_A_LIST)])
    if len(items) > MAX_STEPS:
        return Draft([Fault(document.line_of(MAX_STEPS), f"Use at most {MAX_STEPS:,} steps.")])
    for index, item in enumerate(items):
        if not isinstance(item, dict):
            return Draft([Fault(document.line_of(index), NOT_A_LIST)])
    faults: list[Fault] = []
    steps = [_readable_part(document, index, faults) for index in range(len(items))]
    draft, partial = Draft([], steps, document), {fault.paths[0][0] for fault in faults}
    for fault in map(draft.locate, islice(problems_of(steps), MAX_FAULTS) if steps else ()):
        # What else is wrong with such a step may come of the fields that were left out.
        is_doubtful = [path[0] in partial and path[1:] != ("after",) for path in fault.paths]
        if is_doubtful != [True]:
            faults.append(fault)
    unique = dict.fromkeys(faults)
    return Draft(sorted(unique, key=lambda fault: fault.line)[:MAX_FAULTS], steps, document)


def _readable_part(document: Document, index: int, faults: list[Fault]) -> Step:
    """The step without the fields that cannot be read, whose faults are added to `faults`."""
    fields = document.data[index]
    try:
        return validate(Step, fields)
    except Invalid as refusal:
        faults += islice(faults_in(document, refusal, index), MAX_FAULTS)
        unread = refusal.problems
    readable = {name: fields[name] for name in fields.keys() & _FIELDS - unread.keys()}
    try:
        step = validate(Step, {"name": "unnamed", **readable})
    except Invalid:  # They do not go together.
        step = Step(name=readable.get("name", "unnamed"))
    return step if "name" in readable else step.model_copy(update={"name": f"#{index + 1}"})


def faults_in(document: Document, refusal: Invalid, *path: str | int) -> Iterator[Fault]:
    """The problems of the mapping at `path`, each on the line of its field."""
    for name, problem in refusal.problems.items():
        advice = " Put it in quotes." if problem.endswith("a valid string.") else ""
        # `validate` puts a problem of the whole mapping under "body".
        is_of_whole = name == "body" and (*path, name) not in document.lines
        said = problem if is_of_whole else f"{name}: {problem}{advice}"
        yield Fault(document.line_of(*path, name), said, ((*path, name),))
