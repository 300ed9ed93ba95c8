"""What a run executed, read from the versions that it and its attempts point to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from tickwork.common.errors import Unstartable
from tickwork.core.models import Attempt, BundleVersion, Definition, Needed, Pin, Run, ScriptVersion
from tickwork.core.runs import launch
from tickwork.core.runs.events import records as events
from tickwork.core.runs.workflows import upstreams
from tickwork.core.sql import bundles as bundle_sql
from tickwork.spec.kinds import RunKind
from tickwork.spec.params import Plain
from tickwork.spec.task import TaskSpec


class Input(NamedTuple):
    step: str  # Empty if the run that published it is no step.
    name: str
    value: str

    @property
    def label(self) -> str:
        return f"{self.step}.{self.name}" if self.step else self.name


class Launch(NamedTuple):
    """What may differ between a run's attempts. Whatever is not known is empty."""

    attempt: Attempt
    script_version: ScriptVersion | None
    user: str
    folder: str


@dataclass(frozen=True)
class Execution:
    """A run keeps its definition from its first attempt on, so all attempts share most of this."""

    run: Run
    attempts: list[Attempt]  # Oldest first.

    @property
    def spec(self) -> TaskSpec:
        definition: Definition = self.run.definition
        return definition.spec

    @property
    def kind(self) -> str:
        if self.run.kind is RunKind.FAN_OUT:
            return "fan_out"
        if RunKind.of(self.spec) is RunKind.WATCHED:
            return "ping"
        if self.run.is_approval:
            return "approval"
        return "workflow" if RunKind.of(self.spec) is RunKind.WORKFLOW else self.spec.routines[0]

    @cached_property
    def routine(self) -> dict[str, Any] | None:
        """A built-in one. Its headers may hold passwords, so only their names are given."""
        if self.spec.built_in is None:
            return None
        fields = self.spec.built_in.model_dump(mode="json", exclude_none=True)
        return fields | ({"headers": list(self.spec.http.headers)} if self.spec.http else {})

    @cached_property
    def version(self) -> Definition:
        return version_of(self.run.definition)

    @cached_property
    def bundle(self) -> BundleVersion | None:
        return bundle_sql.of_run(self.run)

    @cached_property
    def params(self) -> dict[str, Plain]:
        return launch.param_values(self.run)

    @cached_property
    def inputs(self) -> list[Input] | None:
        """None if they expired before copies were kept, or are no longer shared."""
        lineage = self.run.lineage
        if any(map(upstreams.are_forgotten, lineage)):
            return None
        try:
            published = [(each.folder, each.outputs) for each in events.sources(lineage[0])]
        except Unstartable:
            return None
        published += [each for member in lineage for each in upstreams.outputs(member)]
        return [
            Input(step, name, value)
            for step, outputs in published
            for name, value in outputs.items()
        ]

    @cached_property
    def launches(self) -> list[Launch]:
        """A node reports the user and the folder with the result. Until then, the definition's."""
        spec, pinned = self.spec, self._script_of_broadcast()
        return [
            Launch(
                attempt,
                attempt.script_version or pinned,
                attempt.user or spec.user or "",
                attempt.folder or spec.workdir or "",
            )
            for attempt in self.attempts
        ]

    def _script_of_broadcast(self) -> ScriptVersion | None:
        if not (self.run.kind is RunKind.BROADCAST and self.spec.script):
            return None
        pin = Pin.objects.filter(run=self.run.outermost, kind=Needed.SCRIPT, name=self.spec.script)
        found = pin.select_related("script_version").first()
        return found.script_version if found else None


def version_of(definition: Definition) -> Definition:
    """The task's version that this is, or that this is a step of."""
    if not definition.workflow_id:
        return definition
    return Definition.objects.defer("json").get(pk=definition.workflow_id)  # It may be megabytes.
