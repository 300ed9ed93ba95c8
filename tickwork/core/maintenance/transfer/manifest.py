"""The head of a move's file: all that the target needs in order to refuse it early."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from django.db.models import Max, Min, QuerySet

from tickwork.common import release
from tickwork.common.errors import Conflict
from tickwork.common.words import count_of
from tickwork.core.cluster import shards
from tickwork.core.db.clock import database_now
from tickwork.core.maintenance.backup import archive, history, keys
from tickwork.core.maintenance.transfer import accounts, counters
from tickwork.core.maintenance.transfer.paging import pages
from tickwork.core.maintenance.transfer.parts import RUNS, TASKS
from tickwork.core.models import (
    UNFINISHED,
    Attempt,
    Channel,
    Definition,
    Node,
    Project,
    Run,
    Secret,
    Task,
    Watch,
)
from tickwork.core.models.access import Authenticator
from tickwork.core.sql import targets
from tickwork.spec.kinds import RunKind

FORMAT = archive.Format("tickwork-move", "project's export", "tickwork move export")


class Manifest(archive.Header):
    key: str  # The move's. A trial has none.
    fingerprint: str
    shard: int
    name: str
    project_id: int
    terms: dict[str, Any]  # The other columns of the project's row.
    lowest_run: int
    highest_run: int
    highest_fence: int
    places: list[str]  # The groups and nodes that its work names, as `targets` writes them.
    node_names: dict[int, str]
    members: list[accounts.Account]


def of(project: Project, key: str = "", fingerprint: str = "") -> Manifest:
    terms = dict(Project.objects.values().get(pk=project.pk))
    runs = Run.objects.filter(project=project).aggregate(low=Min("pk"), high=Max("pk"))
    return Manifest(
        release=release.version(),
        taken_at=database_now(),
        migrations=history.applied(),
        keys=keys_of(project),
        key=key,
        fingerprint=fingerprint,
        shard=shards.current(),
        name=project.name,
        project_id=project.pk,
        terms={name: terms[name] for name in terms.keys() - {"id", "name", "presence"}},
        lowest_run=runs["low"] or 0,
        highest_run=runs["high"] or 0,
        highest_fence=counters.last_id(Attempt),
        places=sorted(set(_places_of(project)) & places_with_nodes()),
        node_names=dict(Node.objects.values_list("pk", "name")),
        members=accounts.of(project),
    )


def keys_of(project: Project) -> list[archive.KeyUse]:
    """Raises if the project has a value that this installation cannot read."""
    uses, unreadable = keys.in_use(
        chain(
            Secret.objects.filter(project=project),
            Channel.objects.filter(project=project),
            Watch.objects.filter(task__project=project),
            Authenticator.objects.filter(user__memberships__project=project),
        )
    )
    if unreadable:
        raise Conflict(
            f"No key here decrypts {count_of(unreadable, 'value')} of {project.name} (secrets, "
            "alert channels, ping URLs, members' two-step sign-ins). Set those again, or add their "
            "key to TICKWORK_SECRET_KEY_FALLBACKS."
        )
    return uses


def places_with_nodes() -> set[str]:
    """Alive or not. A node that is only known from a moved history is in no group."""
    pairs = Node.objects.filter(groups__isnull=False).values_list("name", "groups__name")
    return {place for node, group in pairs for place in targets.executed_by(node, [group])}


def _places_of(project: Project) -> Iterator[str]:
    tasks = Task.objects.existing().filter(project=project)
    runs = (Run.objects.filter(project=project, state=state) for state in UNFINISHED)
    for rows, order in ((tasks, TASKS.order), *((each, RUNS.order) for each in runs)):
        for definition in _definitions_of(rows, order):
            if (spec := definition.spec).ping:
                continue
            is_workflow = RunKind.of(spec) is RunKind.WORKFLOW
            for job in spec.step_jobs().values() if is_workflow else [spec]:
                yield targets.of_job(job)


def _definitions_of(rows: QuerySet[Any], order: Sequence[str]) -> Iterator[Definition]:
    for ids in pages(rows, order):
        used = set(rows.model.objects.filter(pk__in=ids).values_list("definition", flat=True))
        yield from Definition.objects.filter(pk__in=used)
