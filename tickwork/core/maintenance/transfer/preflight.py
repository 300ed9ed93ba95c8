"""Why this installation cannot take a project. All of it is found before anything is changed."""

from tickwork.common import release
from tickwork.common.errors import Conflict
from tickwork.common.words import count_of
from tickwork.core.cluster import forwarding, shards
from tickwork.core.db.database import batches
from tickwork.core.maintenance.backup import archive, history, keys
from tickwork.core.maintenance.backup.tables import Table
from tickwork.core.maintenance.transfer import manifest
from tickwork.core.maintenance.transfer.loading import MODELS
from tickwork.core.maintenance.transfer.manifest import Manifest
from tickwork.core.models import Project, Run
from tickwork.core.sql import targets

PLACES_SHOWN = 10


def require_same_release(header: archive.Header, headings: list[archive.Heading]) -> None:
    ours = release.version()
    if header.release != ours:
        raise Conflict(
            f"This export is from Tickwork {header.release}, and this is {ours}. "
            "Bring both installations to the same release."
        )
    columns = {name: list(Table(model).kinds) for name, model in MODELS.items()}
    differs = any(heading.columns != columns.get(heading.table) for heading in headings)
    if differs or header.migrations != history.applied():
        raise Conflict(
            "The two installations' tables differ. Use one build of Tickwork in both, "
            "and run in both: tickwork migrate"
        )


def require_other_shard(its: Manifest) -> None:
    if its.shard == shards.current():
        raise Conflict(
            f"The project comes from shard {its.shard}, and so is this installation: their run "
            "ids would collide. Give each its own TICKWORK_SHARD."
        )


def require_free_name(its: Manifest) -> None:
    if Project.objects.filter(name=its.name).exists():
        raise Conflict(f"There is a project named {its.name} here already.")
    forwarding.require_name_free(its.name, unless_identity=its.terms["identity"])


def require_keys(its: Manifest, known_keys: list[str]) -> None:
    if count := keys.locked_out(its.keys, known_keys):
        raise Conflict(
            f"The key to {count_of(count, 'encrypted value')} of {its.name} is missing. Give the "
            "old installation's key with --key-file: the file secret_key of its data folder, or a "
            "file that holds its TICKWORK_SECRET_KEY."
        )


def require_nodes(its: Manifest) -> None:
    if missing := sorted(set(its.places) - manifest.places_with_nodes()):
        shown = ", none ".join(map(targets.place, missing[:PLACES_SHOWN]))
        raise Conflict(
            f"{its.name} needs nodes that are not here: there is none {shown}. Start such "
            "triggers, or add --without-nodes and let those runs wait."
        )


def require_free_ids(its: Manifest, reader: archive.Reader, own_copy: int | None) -> None:
    """Two installations share ids if both had runs before they were shards."""
    others = Run.objects.exclude(project=own_copy or 0)
    if not others.filter(pk__range=(its.lowest_run, its.highest_run)).exists():
        return
    for heading, rows in reader.batches():
        if MODELS[heading.table] is not Run:
            continue
        place = heading.columns.index("id")
        for batch in batches(rows):
            if taken := others.filter(pk__in=[row[place] for row in batch]).first():
                raise Conflict(
                    f"Run {taken.pk} of {its.name} has the id of a run here: both are from before "
                    "the installations were shards. Let the one or the other expire first."
                )
