"""Bundles: named trees of files, with their versions."""

from datetime import datetime

from django.db.models import QuerySet

from tickwork.common.errors import Conflict, NotFound, Outdated
from tickwork.common.names import is_name, require_name
from tickwork.core.audit import audit
from tickwork.core.db.database import transactional
from tickwork.core.definitions import drift, trees
from tickwork.core.models import Bundle, BundleVersion, Need, Needed, Project, Tree
from tickwork.core.projects import trust


def listed(project: Project) -> QuerySet[BundleVersion]:
    """The latest version of each."""
    return BundleVersion.objects.current().filter(bundle__project=project)


def find(project: Project, name: str, number: int | None = None) -> BundleVersion:
    """One of the bundle's versions; without a number, the latest."""
    if not (is_name(name) and (latest := listed(project).filter(bundle__name=name).first())):
        raise NotFound(f"There is no bundle named {name!r}.")
    if number is None or number == latest.number:
        return latest
    if not 1 <= number < latest.number:
        raise NotFound(f"The bundle {name} has no version {number}.")
    if not (version := versions_of(latest.bundle).filter(number=number).first()):
        raise NotFound(f"Version {number} of the bundle {name} has expired or was deleted.")
    return version


def pruned(project: Project) -> QuerySet[BundleVersion]:
    """The versions of hidden bundles whose files are still stored."""
    return BundleVersion.objects.filter(bundle__project=project, bundle__deleted_at__isnull=False)


def find_even_if_pruned(project: Project, name: str) -> BundleVersion:
    hidden = pruned(project).filter(bundle__name=name).order_by("-number")
    return (hidden.first() if is_name(name) else None) or find(project, name)


def versions_of(bundle: Bundle) -> QuerySet[BundleVersion]:
    return BundleVersion.objects.filter(bundle=bundle).select_related("bundle").order_by("-number")


def tree_of(version: BundleVersion) -> Tree:
    if not (tree := Tree.objects.filter(versions=version).first()):
        raise NotFound(f"Version {version.number} of {version.bundle.name} has been deleted.")
    return tree


def files_of(version: BundleVersion) -> trees.Reader:
    return trees.Reader(tree_of(version))


def uses(project: Project) -> QuerySet[Need]:
    """A row for each bundle that a task or one of its steps names."""
    return Need.objects.filter(kind=Needed.BUNDLE, task__project=project)


def restore(
    project: Project,
    name: str,
    number: int,
    *,
    by: str,
    now: datetime,
    expected_version: int | None = None,
) -> tuple[BundleVersion, bool]:
    """As `add_version`, for the files of an earlier version."""
    tree = tree_of(find(project, name, number))
    return add_version(project, name, tree, by=by, now=now, expected_version=expected_version)


@transactional
def add_version(
    project: Project,
    name: str,
    tree: Tree,
    *,
    by: str,
    now: datetime,
    expected_version: int | None = None,
) -> tuple[BundleVersion, bool]:
    """Return the latest version, and whether it is new.

    Raises `Outdated` if the one before is not the expected one, which is 0 for none.
    """
    project.lock()
    if not Tree.objects.filter(pk=tree.pk).exists():
        raise Conflict("A bundle with these files has just been deleted. Upload it again.")
    previous = listed(project).filter(bundle__name=require_name(name)).first()
    if previous and not needs_version(previous, tree.digest):
        return previous, False
    if expected_version not in (None, present := previous.number if previous else 0):
        raise Outdated(f"The bundle {name} is at version {present}, not {expected_version}.")
    version = save_version(project, name, tree, previous, by=by, now=now)
    if version.bundle.source:
        drift.refresh_users(project, Needed.BUNDLE, name)
    return version, True


def needs_version(latest: BundleVersion, digest: str) -> bool:
    return latest.digest != digest or trust.is_gained_by_saving(latest)


def save_version(
    project: Project,
    name: str,
    tree: Tree,
    previous: BundleVersion | None,
    *,
    by: str,
    now: datetime,
) -> BundleVersion:
    """The caller holds the project's lock, and refreshes drift."""
    bundle, _ = Bundle.with_deleted.get_or_create(project=project, name=name)
    bundle.latest, bundle.deleted_at = bundle.latest + 1, None
    bundle.save(update_fields=["latest", "deleted_at"])
    version = BundleVersion.objects.create(
        bundle=bundle,
        number=bundle.latest,
        tree=tree,
        digest=tree.digest,
        files=tree.files,
        size=tree.size,
        author=by,
        by_superuser=audit.origin().is_superuser(),
        created_at=now,
    )
    action = "bundle.update" if previous else "bundle.create"
    before, after = as_audited(previous) if previous else None, as_audited(version)
    audit.record(action, name, project=project, by=by, now=now, before=before, after=after)
    return version


def as_audited(version: BundleVersion) -> dict[str, object]:
    return {
        "version": version.number,
        "digest": version.digest,
        "files": version.files,
        "size": version.size,
    }
