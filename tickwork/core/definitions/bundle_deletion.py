"""Deleting a bundle or one of its versions, so that its files are really gone.

The rows stay, marked: past runs keep their version's number, and no number is given twice.
"""

from datetime import datetime

from django.db.models import QuerySet

from tickwork.core.audit import audit
from tickwork.core.db.database import transactional
from tickwork.core.definitions import bundles, needs, trees
from tickwork.core.models import Bundle, BundleVersion, Needed, Project
from tickwork.core.runs import pins


def _find(project: Project, name: str, number: int | None) -> BundleVersion:
    if number is None:
        return bundles.find_even_if_pruned(project, name)
    return bundles.find(project, name, number)


def require_unneeded(project: Project, name: str, number: int | None) -> None:
    """Without a number, the whole bundle, also one that was pruned."""
    chosen = _find(project, name, number)
    needs.refuse_removal_of_latest(Needed.BUNDLE, name, number, chosen.bundle.latest)
    pinned = pins.of_unfinished_runs(project.pk, Needed.BUNDLE)
    pinned = pinned.filter(bundle_version__in=_versions(chosen, number))
    runs = set(pinned.values_list("run", flat=True)[: needs.NAMES_SHOWN])
    if number is None:
        needs.refuse_removal(project, Needed.BUNDLE, name)
        runs |= needs.unfinished_runs(project, lambda spec: name in spec.bundle_names)
    needs.refuse_removal_for_runs(Needed.BUNDLE, name, number, runs)


def _versions(chosen: BundleVersion, number: int | None) -> QuerySet[BundleVersion]:
    versions = BundleVersion.objects.filter(bundle=chosen.bundle)
    return versions if number is None else versions.filter(number=number)


@transactional
def delete(project: Project, name: str, number: int | None, *, by: str, now: datetime) -> None:
    """Raises `Conflict` while anything needs it."""
    project.lock()
    require_unneeded(project, name, number)
    chosen = _find(project, name, number)
    versions = _versions(chosen, number)
    tree_ids = [pk for pk in versions.values_list("tree", flat=True) if pk]
    versions.update(tree=None)
    if number is None:
        hide(chosen, by=by, now=now)
    else:
        before = bundles.as_audited(chosen)
        audit.record("bundle.delete_version", name, project=project, by=by, now=now, before=before)
    trees.remove_unused(tree_ids, erase=True)


def hide(latest: BundleVersion, *, by: str, now: datetime) -> None:
    """Delete the bundle, and leave its versions to retention, so that an apply can be restored."""
    bundle, before = latest.bundle, bundles.as_audited(latest)
    marks = {"source": "", "is_owned": False, "applied_digest": ""}
    Bundle.objects.filter(pk=bundle.pk).update(deleted_at=now, **marks)
    audit.record(
        "bundle.delete", bundle.name, project=bundle.project, by=by, now=now, before=before
    )
