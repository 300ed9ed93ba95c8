"""What changed between a task's last success and a run that failed. It is worked out when read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from django.db.models import QuerySet

from tickwork.core.db.database import batches
from tickwork.core.definitions import version_text
from tickwork.core.models import (
    Attempt,
    AuditEntry,
    BundleVersion,
    Definition,
    Needed,
    Pin,
    Run,
    RunState,
    ScriptVersion,
    Secret,
)
from tickwork.core.reports import last_success
from tickwork.core.reports.executions import Execution, version_of
from tickwork.core.sql import tasks as task_sql
from tickwork.spec import params
from tickwork.spec.kinds import RunKind

FAILURES = (RunState.FAILED, RunState.CRASHED)
MOST_CHANGES = 50
MOST_EDITS = 10
SHORT_DIGEST = len("sha256:") + 12
STEPS_WITH_VALUES = 3  # Each costs queries, and a thousand may fail at once.

# The likeliest cause comes first.
Kind = Literal[
    "definition",
    "script",
    "bundle",
    "image",
    "secret",
    "variable",
    "parameter",
    "node",
    "user",
    "input",
]
Pair = tuple[Execution, Execution]  # What succeeded, and its counterpart in the failed run.


class Edit(NamedTuple):
    by: str
    at: datetime
    version: int | None = None


@dataclass(frozen=True)
class Change:
    kind: Kind
    name: str  # Of what has changed. For a node or a user, the step's.
    before: str | int | None = None  # A value, or a version's number.
    after: str | int | None = None
    edits: Sequence[Edit] = field(default=(), compare=False)  # The latest first.
    # The old and the new, of the first three kinds.
    definitions: tuple[Definition, Definition] | None = field(default=None, compare=False)
    scripts: tuple[ScriptVersion, ScriptVersion] | None = field(default=None, compare=False)
    bundles: tuple[BundleVersion, BundleVersion] | None = field(default=None, compare=False)

    @property
    def subject(self) -> str:
        if self.kind in ("node", "user"):
            return f"{self.kind} of step {self.name}" if self.name else self.kind
        return f"definition of {self.name}" if self.definitions else f"{self.kind} {self.name}"

    @property
    def summary(self) -> str:
        """It has no parameter's or input's value, as alerts leave the installation."""
        authors = ", ".join(dict.fromkeys(edit.by for edit in self.edits))
        by, span = f" by {authors}" if authors else "", f"{self.before} to {self.after}"
        if self.definitions:
            fields = ", ".join(version_text.changed_fields(*self.definitions))
            return f"{self.subject} (version {span}{by}: {fields})"
        if self.scripts or self.bundles:
            return f"{self.subject} (version {span}{by})"
        if self.kind == "image":
            old, new = (str(each)[:SHORT_DIGEST] for each in (self.before, self.after))
            return f"{self.subject} ({old} to {new})"
        if self.kind == "variable":
            return f"{self.subject} (changed{by})"
        if self.kind == "secret":
            return f"{self.subject} (set again{by})"
        return f"{self.subject} ({span})" if self.kind in ("node", "user") else self.subject


@dataclass(frozen=True)
class Changes:
    since: Run | None  # None if no earlier success is on record.
    items: list[Change]
    left_out: int = 0

    @property
    def summary(self) -> str:
        return self._sentence(change.summary for change in self.items)

    @property
    def brief_summary(self) -> str:
        return self._sentence(change.subject for change in self.items)

    def _sentence(self, parts: Iterable[str]) -> str:
        if self.since is None:
            return "No earlier success is on record."
        since = f"since the last success (run {self.since.pk})"
        if not self.items:
            return f"Nothing that Tickwork records has changed {since}."
        more = f"; and {self.left_out:,} more" if self.left_out else ""
        return f"Changed {since}: {'; '.join(parts)}{more}."


def since_last_success(run: Run) -> Changes | None:
    """None unless it failed or crashed, and is of a task or one of its steps."""
    if run.state not in FAILURES or not run.definition.task_name:
        return None
    if not (success := last_success.before(run)):
        return Changes(None, [])
    good, bad = _executions([success, run])
    pairs = [(good, bad), *_matching_children(good, bad)]
    found = {change: None for pair in pairs for change in _of_pair(*pair, is_whole=pair[1] is bad)}
    found |= dict.fromkeys(_bundles(pairs))
    found |= dict.fromkeys(_secrets(run.project_id, pairs))
    found |= dict.fromkeys(_variables(good, bad))
    failed_steps = [pair for pair in pairs[1:] if pair[1].run.state in FAILURES]
    for pair in [pairs[0], *failed_steps[:STEPS_WITH_VALUES]]:
        found |= dict.fromkeys(_values(*pair))
    ordered = sorted(found, key=lambda change: get_args(Kind).index(change.kind))
    shown = [_with_edits(change) for change in ordered[:MOST_CHANGES]]
    return Changes(success, shown, len(ordered) - len(shown))


def _executions(runs: Sequence[Run]) -> list[Execution]:
    """With only the last attempt of each, which decided how it ended."""
    last: dict[int, list[Attempt]] = {}
    for batch in batches(runs):
        task_sql.add_definitions(batch)
        attempts = Attempt.objects.filter(run__in=batch).select_related("node", "script_version")
        last |= {attempt.run_id: [attempt] for attempt in attempts.order_by("number")}
    return [Execution(run, last.get(run.pk, [])) for run in runs]


def _matching_children(good: Execution, bad: Execution) -> Iterator[Pair]:
    """The steps or node runs, at any depth, that both runs executed."""
    if not (good.run.is_parent and bad.run.is_parent):
        return
    earlier = _children(good.run)
    for name, child in _children(bad.run).items():
        # A node that is new to a broadcast is compared with any other, and so is an item.
        stand_in = None if bad.run.kind is RunKind.WORKFLOW else next(iter(earlier.values()), None)
        if match := earlier.get(name, stand_in):
            yield match, child
            yield from _matching_children(match, child)


def _children(parent: Run) -> dict[str, Execution]:
    rows = Run.objects.filter(parent=parent).prefetch_related("carries_on").order_by("pk")
    if parent.kind is RunKind.FAN_OUT:  # All its items run the same work, so one stands for them.
        failed = rows.filter(state__in=FAILURES)[:1] if parent.state in FAILURES else rows.none()
        rows = failed or rows[:1]
    doers = {child.step: child.doer for child in rows}
    return {each.run.step: each for each in _executions(list(doers.values())) if each.attempts}


def _of_pair(good: Execution, bad: Execution, *, is_whole: bool) -> Iterator[Change]:
    old, new = good.run.definition, bad.run.definition
    # Any other step is a part of its workflow's definition.
    has_own = is_whole or (bad.run.task_id and good.run.task_id == bad.run.task_id)
    if has_own and old.pk != new.pk and version_text.changed_fields(old, new):
        numbers = version_of(old).number, version_of(new).number
        yield Change("definition", new.task_name, *numbers, definitions=(old, new))
    if not (good.attempts and bad.attempts):
        return
    before, after = good.attempts[-1], bad.attempts[-1]
    one, other = before.script_version, after.script_version
    if one and other and one.script_id == other.script_id and one.blob_id != other.blob_id:
        name = bad.spec.script or ""
        yield Change("script", name, one.number, other.number, scripts=(one, other))
    digests = before.image_digest, after.image_digest
    if good.spec.image == bad.spec.image and all(digests) and len(set(digests)) > 1:
        yield Change("image", bad.spec.image or "", *digests)  # Its tag has moved.
    if bad.run.state in FAILURES:
        named = bad.run.lineage[-2] if bad.run.is_item else bad.run
        step = "" if is_whole or bad.run.is_node_run else named.step
        if before.node and after.node and before.node_id != after.node_id:
            yield Change("node", step, before.node.name, after.node.name)
        if before.user and after.user and before.user != after.user:
            yield Change("user", step, before.user, after.user)


def _bundles(pairs: Sequence[Pair]) -> Iterator[Change]:
    """All steps of a run use its one version of each."""
    started = [(good, bad) for good, bad in pairs if good.attempts and bad.attempts]
    names = {bad.spec.bundle_name for _, bad in started} & {g.spec.bundle_name for g, _ in started}
    if not (names := names - {None}):
        return
    pins = Pin.objects.filter(kind=Needed.BUNDLE, name__in=names)
    pins = pins.select_related("bundle_version__bundle")
    old, new = (
        {pin.name: pin.bundle_version for pin in pins.filter(run=side.run.outermost)}
        for side in pairs[0]
    )
    for name in sorted(new):
        if (one := old.get(name)) and (other := new[name]) and one.digest != other.digest:
            yield Change("bundle", name, one.number, other.number, bundles=(one, other))


def _values(good: Execution, bad: Execution) -> Iterator[Change]:
    texts = ({n: params.as_text(v) for n, v in each.params.items()} for each in (good, bad))
    yield from _differences("parameter", *texts)
    if good.inputs is not None and bad.inputs is not None:
        inputs = ({each.label: each.value for each in side} for side in (good.inputs, bad.inputs))
        yield from _differences("input", *inputs)


def _differences(kind: Kind, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Change]:
    for name in {**new, **old}:
        if old.get(name) != new.get(name):
            yield Change(kind, name, old.get(name), new.get(name))


def _secrets(project_id: int, pairs: Sequence[Pair]) -> Iterator[Change]:
    """An attempt reads its secrets as it starts."""
    spans: dict[str, tuple[datetime, datetime]] = {}
    for good, bad in pairs:
        if good.attempts and bad.attempts and not bad.run.is_parent:
            start, end = good.attempts[-1].started_at, bad.attempts[-1].started_at
            for name in set(good.spec.secret_names) & set(bad.spec.secret_names):
                first, last = spans.get(name, (start, end))
                spans[name] = min(first, start), max(last, end)
    rows = Secret.objects.filter(project=project_id, name__in=spans).defer("ciphertext")
    latest = {row.name: Edit(row.updated_by, row.updated_at) for row in rows}
    for name, (start, end) in sorted(spans.items()):
        if name in latest and latest[name].at <= start:
            continue
        # The secret knows only its latest value, which may be the cure for this failure.
        own = [edit] if (edit := latest.get(name)) and edit.at <= end else []
        if edits := own or _audited_edits(project_id, name, start, end):
            yield Change("secret", name, edits=edits)


def _variables(good: Execution, bad: Execution) -> Iterator[Change]:
    """Any of the project's, as no definition says which of them a command reads."""
    if not (good.attempts and bad.attempts):
        return
    entries = AuditEntry.objects.filter(
        project=bad.run.project_id,
        at__gt=good.attempts[-1].started_at,
        # A step reads them when it starts, which may be long after its workflow did.
        at__lte=bad.run.finished_at if bad.run.is_parent else bad.attempts[-1].started_at,
        action__in=("variable.create", "variable.update", "variable.delete"),
    )
    edits: dict[str, list[Edit]] = {}
    for name, by, at in entries.order_by("-at").values_list("subject", "actor", "at")[
        :MOST_CHANGES
    ]:
        edits.setdefault(name, []).append(Edit(by, at))
    for name in sorted(edits):
        yield Change("variable", name, edits=edits[name][:MOST_EDITS])


def _audited_edits(project_id: int, name: str, start: datetime, end: datetime) -> list[Edit]:
    entries = AuditEntry.objects.filter(
        project=project_id,
        at__gt=start,
        at__lte=end,
        action__in=("secret.create", "secret.update"),
        subject=name,
    )
    # MySQL compares a subject without regard to case.
    return [Edit(e.actor, e.at) for e in entries.order_by("-at") if e.subject == name][:1]


def _with_edits(change: Change) -> Change:
    versions: QuerySet[Definition] | QuerySet[ScriptVersion] | QuerySet[BundleVersion]
    if change.definitions:
        project_id = change.definitions[1].project_id
        versions = Definition.objects.filter(project=project_id, task_name=change.name)
    elif change.scripts:
        versions = ScriptVersion.with_deleted.filter(script=change.scripts[1].script_id)
    elif change.bundles:
        versions = BundleVersion.with_deleted.filter(bundle=change.bundles[1].bundle_id)
    else:
        return change
    # A workflow that began long ago may still run the older version.
    low, high = sorted([int(change.before or 0), int(change.after or 0)])
    between = versions.filter(number__gt=low, number__lte=high).order_by("-number")
    rows = between.values_list("author", "created_at", "number")[:MOST_EDITS]
    return replace(change, edits=list(map(Edit._make, rows)))
