"""Expiring the versions of bundles that have been replaced, and that nothing in history names."""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from tickwork.core.db.database import batches, retrying, transactional
from tickwork.core.definitions import trees
from tickwork.core.maintenance.retention import applies
from tickwork.core.maintenance.retention.terms import SETTLED_AFTER, Retention, cutoff
from tickwork.core.maintenance.retention.versions import next_created_at
from tickwork.core.models import BundleVersion, Pin, Project, Tree, TreePack
from tickwork.core.store.content import GRACE


def expire(project: Project, now: datetime) -> Iterator[None]:
    """Yields after each batch."""
    for batch in batches(_expired(project, now)):
        _remove_versions(project, list(batch))
        yield
    abandoned = Tree.objects.filter(project=project, versions=None, renewed_at__lt=now - GRACE)
    while _remove_one(project, abandoned):
        yield


def _unused(project: Project) -> QuerySet[BundleVersion]:
    """A run starts with a bundle's latest version, so one of these cannot come into use."""
    is_replaced = Q(number__lt=F("bundle__latest")) | Q(bundle__deleted_at__isnull=False)
    # Asked whether one exists, MariaDB would list the versions of all pins in history.
    pin = Pin.objects.filter(bundle_version=OuterRef("pk")).values("pk")[:1]
    versions = BundleVersion.with_deleted.filter(is_replaced, bundle__project=project)
    return versions.alias(used_by=Subquery(pin)).filter(used_by__isnull=True)


@retrying
def _expired(project: Project, now: datetime) -> list[int]:
    terms = Retention.of(project)
    next_at = next_created_at(BundleVersion.with_deleted.all(), "bundle")
    unused = (
        _unused(project)
        .annotate(replaced_at=Coalesce(next_at, "bundle__deleted_at"))
        .filter(replaced_at__lte=now - SETTLED_AFTER)
        .order_by("-replaced_at", "-pk")
    )
    oldest_kept, expired = cutoff(terms.script_age, now), []
    own_packs: dict[int, int] = {}  # Their sizes. Versions share most packs, which count once.
    applied, most = applies.kept_versions(project, "bundle"), terms.script_bytes
    rows = unused.values_list("pk", "bundle__name", "number", "replaced_at")
    for pk, name, number, replaced_at in rows:
        if (name, number) in applied:
            continue
        is_too_old = oldest_kept and replaced_at <= oldest_kept
        if not is_too_old and most is not None and sum(own_packs.values()) <= most:
            own_packs.update(_packs_that_no_latest_has(pk))
        if is_too_old or (most is not None and sum(own_packs.values()) > most):
            expired.append(pk)
    return expired


def _packs_that_no_latest_has(version_id: int) -> list[tuple[int, int]]:
    latest = BundleVersion.objects.current().filter(tree__packs__blob=OuterRef("blob"))
    packs = TreePack.objects.filter(~Exists(latest), tree__versions=version_id)
    return list(packs.values_list("blob", "blob__size"))


@transactional
def _remove_versions(project: Project, version_ids: list[int]) -> None:
    project.lock()
    still_unused = _unused(project).filter(pk__in=version_ids).values_list("pk", flat=True)
    BundleVersion.with_deleted.filter(pk__in=list(still_unused)).delete()


@transactional
def _remove_one(project: Project, abandoned: QuerySet[Tree]) -> bool:
    if not abandoned.exists():
        return False
    project.lock()
    trees.remove_unused(abandoned.values_list("pk", flat=True)[:1])
    return True
