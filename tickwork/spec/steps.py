"""The steps of a workflow, and what makes a list of them a sound graph."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from operator import and_, or_
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from tickwork.common import image_names, output_rules, placeholders
from tickwork.common.errors import Invalid
from tickwork.common.suggestions import did_you_mean
from tickwork.spec import conditions
from tickwork.spec.approval_step import ApprovalTerms
from tickwork.spec.items import DEFAULT_MAX_PARALLEL, MAX_ITEMS, ForEach
from tickwork.spec.params import Values
from tickwork.spec.references import Reference
from tickwork.spec.run_options import Job, RunOptions
from tickwork.spec.values import MIB, Name, Whole, validate

MAX_STEPS = 5000
MAX_EDGES = 50_000
MAX_EXPANDED_BYTES = 8 * MIB
LONGEST_PATH_SHOWN = 50
_EVERY_STEP = -1


class _AsGiven(BaseModel):
    """Keeps only the fields that were given, as one that was left out is not its default here."""

    @model_serializer(mode="wrap")
    def _only_given(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # Not annotated: pydantic would put the annotation in place of the model's JSON schema.
        # `if_` is `if`, also for the API, which dumps without aliases.
        given = {name.removesuffix("_") for name in self.model_fields_set}
        fields = {name.removesuffix("_"): value for name, value in serialize(self).items()}
        return {name: value for name, value in fields.items() if name in given}


class Defaults(_AsGiven, RunOptions):
    """The run options of every step that does not give its own."""


class Step(_AsGiven, Job):
    model_config = ConfigDict(serialize_by_alias=True)

    name: Name = Field(description="Unique in its workflow.")
    description: str = Field("", max_length=10_000, description="What it is for.")
    after: list[Name] = Field(
        [], max_length=MAX_STEPS, description="The steps that must end first."
    )
    when: Literal["success", "failure", "always"] = Field(
        "success", description="How those must have ended for it to run."
    )
    if_: conditions.Condition | None = Field(
        None,
        alias="if",
        description="It is skipped unless these comparisons of outputs and parameters hold.",
    )
    approval: ApprovalTerms | None = Field(
        None, description="It executes nothing, and waits until a person approves or rejects it."
    )
    task: Name | None = Field(None, description="Another task, to run as it is defined.")
    params: Values = Field({}, description="With `task`: values for that task's parameters.")
    for_each: ForEach | None = Field(
        None,
        description="Run it once for each item: of a list, of the output `STEP.NAME`, or of the "
        "parameter `params.NAME`.",
    )
    max_parallel: Annotated[Whole, Field(ge=1, le=MAX_ITEMS)] | None = Field(
        None,
        description="With `for_each`: how many items go at once, in the cluster. By default, up "
        f"to {DEFAULT_MAX_PARALLEL:,}.",
    )

    @property
    def references(self) -> list[tuple[str, str]]:
        """Each output or parameter that it names, after the field that does."""
        named = {
            "for_each": [self.for_each] if isinstance(self.for_each, str) else [],
            "if": conditions.references(self.if_),
            "approval": self.approval.references if self.approval else [],
        }
        return [(field, text) for field, texts in named.items() for text in texts]

    @property
    def has_job(self) -> bool:
        """Whether it says itself what a node executes."""
        return self.task is None and self.approval is None

    @property
    def publishes_outputs(self) -> bool:
        """For all that its own definition shows."""
        return not (self.built_in or self.broadcast or self.approval)

    def job(self, inherited: Mapping[str, Any]) -> Job:
        """What the step executes. Its `env` and `secrets` add to those that it inherits."""
        fields = {**inherited, **_given(self, Job)}
        fields["env"] = placeholders.extend(inherited.get("env", {}), self.env)
        fields["secrets"] = list(dict.fromkeys([*inherited.get("secrets", []), *self.secrets]))
        if {"group", "broadcast"} & self.model_fields_set and "node" not in self.model_fields_set:
            fields.pop("node", None)  # It would override the step's own choice.
        is_other_bundle = inherited.get("bundle") not in (None, fields.get("bundle"))
        if is_other_bundle and "setup" not in self.model_fields_set:
            fields.pop("setup", None)
        first_registry = _registry_of(inherited.get("image"))
        is_other_registry = first_registry not in (None, _registry_of(fields.get("image")))
        if is_other_registry and "registry_login" not in self.model_fields_set:
            fields.pop("registry_login", None)  # Its password would be sent there.
        return Job.model_construct(**fields)


def _registry_of(image: str | None) -> str | None:
    return image_names.parse(image).registry if image else None


def inheritance(workflow: RunOptions, defaults: Defaults | None) -> dict[str, Any]:
    """The options that steps start from. Those that govern the workflow's own run stay with it."""
    own = ("timeout", "retries", "retry_delay", "retry_max_delay", "broadcast", "locks")
    fields = {
        field: getattr(workflow, field) for field in RunOptions.model_fields if field not in own
    }
    if defaults is None:
        return fields
    as_step = Step.model_construct(name="defaults", **_given(defaults, RunOptions))
    return {
        field: value for field, value in as_step.job(fields) if field in RunOptions.model_fields
    }


def _given(model: BaseModel, among: type[BaseModel]) -> dict[str, Any]:
    return {
        field: getattr(model, field) for field in model.model_fields_set & among.model_fields.keys()
    }


def problems(steps: Sequence[Step], inherited: Mapping[str, Any]) -> Iterator[str]:
    after: dict[str, list[str]] = {}
    for step in steps:
        if step.name in after:
            yield f"Two steps are named {step.name!r}."
        after[step.name] = step.after
    if sum(map(len, after.values())) > MAX_EDGES:
        yield f"The lists of `after` may hold at most {MAX_EDGES:,} names in all."
    size = 0
    for step in steps:
        job = step.job(inherited)
        size += len(job.model_dump_json(exclude_defaults=True).encode())
        if size > MAX_EXPANDED_BYTES:
            most = MAX_EXPANDED_BYTES // MIB
            yield f"With the options that each inherits, the steps may take at most {most} MiB."
        for problem in _problems_of(step, job, after):
            yield f"Step {step.name!r}: {problem}"
    yield from _problems_of_login(steps, inherited)
    rest = after
    while cycle := find_cycle(rest):
        yield f"The steps form a cycle: {show_path(cycle)}"
        rest = {name: rest[name] for name in sorted(rest.keys() - cycle)}
    is_sound = rest is after and all(name in after for names in after.values() for name in names)
    if is_sound and (problem := never_runs(after, {step.name: step.when for step in steps})):
        yield problem


def _problems_of_login(steps: Sequence[Step], inherited: Mapping[str, Any]) -> Iterator[str]:
    """Given without an image, nothing says which registry it is for."""
    if not inherited.get("registry_login"):
        return
    heirs = (step for step in steps if "registry_login" not in step.model_fields_set)
    jobs = (step.job(inherited) for step in heirs if step.has_job)
    registries = sorted({str(_registry_of(job.image)) for job in jobs if job.login_secret})
    if len(registries) > 1:
        yield (
            f"One registry_login would be sent to {registries[0]} and {registries[1]}. "
            "Give it on the steps that need it."
        )


def _problems_of(step: Step, job: Job, known: Mapping[str, object]) -> Iterator[str]:
    yield from (
        f"there is no step {name!r} to come after." for name in step.after if name not in known
    )
    if step.when == "failure" and not step.after:
        yield "with `when: failure` and no `after`, it would never run."
    if step.max_parallel and step.for_each is None:
        yield "max_parallel: This goes with `for_each`."
    if step.approval is not None:
        yield from _problems_of_approval(step)
        return
    if step.task is not None:
        for field in _given(step, Job):
            yield f"it runs the task {step.task} as that is defined, so leave {field} out."
        return
    if step.params:
        yield "`params` goes with `task`. Other steps get the workflow's parameters."
    yield from (f"{field}: {problem}" for field, problem in job.problems())
    if step.env or step.secrets:
        try:
            validate(RunOptions, {"env": job.env, "secrets": job.secrets})
        except Invalid as error:
            yield f"with what it inherits, {error}"


def _problems_of_approval(step: Step) -> Iterator[str]:
    allowed = {"name", "description", "after", "when", "if_", "approval"}
    for field in sorted(step.model_fields_set - allowed):
        if field == "timeout":
            yield "timeout: Put this inside `approval`."
        elif getattr(step, field) != Step.model_fields[field].default:
            yield f"{field}: An approval executes nothing, so leave this out."


def reference_problems(steps: Sequence[Step], param_names: Collection[str]) -> Iterator[str]:
    """The outputs and parameters that cannot exist, in steps that have no other `problems`."""
    if not (naming := [step for step in steps if step.references]):
        return
    by_name = {step.name: step for step in steps}
    bits = {name: 1 << bit for bit, name in enumerate(by_name)}
    earlier: dict[str, int] = {}  # For each step, the set of all that come before it.
    for name in TopologicalSorter({s.name: s.after for s in steps}).static_order():
        earlier[name] = reduce(or_, (earlier[each] | bits[each] for each in by_name[name].after), 0)
    for step in naming:
        for field, text in step.references:
            reference = Reference.read(text, param_names)
            if not (source := by_name.get(reference.step)):
                problem = _why_unknown(reference, by_name, param_names)
            elif not earlier[step.name] & bits[source.name]:
                problem = f"The step {source.name!r} does not come before it. See its `after`."
            else:
                problem = _why_never_published(source, reference.name)
            if problem:
                yield f"Step {step.name!r}: {field}: {problem}"


def _why_unknown(reference: Reference, steps: Collection[str], params: Collection[str]) -> str:
    step, name = reference.step[:140], reference.name[:140]
    if not reference.may_mean_a_parameter:
        return f"No step is named {step!r}.{did_you_mean(step, steps)}"
    if reference.name in params:
        return ""
    advice = did_you_mean(name, params) or " An output is named as STEP.OUTPUT."
    return f"There is no parameter {name!r}.{advice}"


def _why_never_published(step: Step, name: str) -> str:
    if not re.fullmatch(output_rules.NAME, name):
        return f"{name[:80]!r} cannot name an output. Use up to 64 letters, digits, '_' and '-'."
    return "" if step.publishes_outputs else f"The step {step.name!r} can publish no outputs."


def never_runs(after: Mapping[str, Sequence[str]], when: Mapping[str, str]) -> str:
    """Why a step can never run, in a graph with no cycle or unknown name; empty if all can.

    A `success` step needs certain steps to succeed: those in its `after`, and theirs if they are
    `success` steps too. Each `failure` step among these needs a failure before it. The best chance
    of that is for every other step to fail, so one course of events decides for each step.

    All those courses are followed at once: an integer is a set of steps, with a bit for each.
    """
    order = list(TopologicalSorter(after).static_order())
    needed_by = dict.fromkeys(order, 0)  # The steps that run only if this one has succeeded.
    for bit, name in reversed(list(enumerate(order))):
        if when[name] == "success":
            for earlier in after[name]:
                needed_by[earlier] |= needed_by[name] | 1 << bit
    fails_for: dict[str, int] = {}  # The steps in whose course this one counts as a failure.
    blocked = []
    for name in order:
        follows_failure = reduce(or_, (fails_for[each] for each in after[name]), 0)
        follows_success = reduce(and_, (needed_by[each] for each in after[name]), _EVERY_STEP)
        can_fail = {
            "success": follows_failure | follows_success,
            "failure": follows_failure,
            "always": _EVERY_STEP,
        }
        fails_for[name] = can_fail[when[name]] & ~needed_by[name]
        if when[name] == "failure" and (steps := needed_by[name] & ~follows_failure):
            blocked.append((_lowest_bit(steps), name))
    if not blocked:
        return ""
    bit, handler = min(blocked)  # The first in order, as those after it only share its fault.
    return _advice(order[bit], handler, after[handler])


def _lowest_bit(steps: int) -> int:
    return (steps & -steps).bit_length() - 1


def _advice(step: str, handler: str, watched: Sequence[str]) -> str:
    shown = " or ".join(map(repr, watched[:3])) + (" or another" if watched[3:] else "")
    return (
        f"Step {step!r} can never run. It needs {handler!r}, which runs only if {shown} fails, "
        f"and it also needs steps whose success rules that out. To run it after either outcome, "
        f"give it `when: always`. To run it only after a success, take {handler!r}, and the steps "
        f"that follow from it, out of its `after`."
    )


def find_cycle(after: Mapping[str, Sequence[str]]) -> list[str] | None:
    """A path that ends where it began, each name coming before the next; None if there is none."""
    try:
        TopologicalSorter(after).prepare()
    except CycleError as error:
        return list(error.args[1])
    return None


def show_path(names: Sequence[str]) -> str:
    if len(names) > LONGEST_PATH_SHOWN:
        names = [*names[: LONGEST_PATH_SHOWN - 2], "...", *names[-2:]]
    return " -> ".join(names)
