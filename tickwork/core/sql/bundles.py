"""Which version of a bundle a run gets."""

from collections.abc import Collection

from tickwork.core.models import BundleVersion, Needed, Pin, Run
from tickwork.core.sql.batch import Query
from tickwork.core.sql.statements import id_set, placeholders


def latest(
    project_ids: Collection[int], names: Collection[str]
) -> Query[tuple[tuple[int, str], int]]:
    """The version's id, by project and name."""
    source = (
        "tickwork_bundle b JOIN tickwork_bundleversion v ON v.bundle_id = b.id "
        "AND v.number = b.latest WHERE b.deleted_at IS NULL "
        f"AND b.project_id IN {id_set(project_ids)} AND b.name IN {placeholders(names)}"
    )
    columns = "b.project_id", "b.name", "v.id"
    return Query(columns, source, lambda row: ((row[0], row[1]), row[2]), list(names))


def of_run(run: Run) -> BundleVersion | None:
    """The version that a started run uses, with its tree and manifest unless it was deleted."""
    if not (name := run.definition.spec.bundle_name):
        return None
    pins = Pin.objects.filter(run=run.outermost, kind=Needed.BUNDLE, name=name)
    pin = pins.select_related("bundle_version__bundle", "bundle_version__tree__manifest").first()
    return pin.bundle_version if pin else None
