"""Which version of a script an attempt gets."""

from collections.abc import Collection, Sequence
from typing import Any

from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import Blob, Script, ScriptVersion
from tickwork.core.sql.batch import Query
from tickwork.core.sql.statements import id_set, placeholders

# By the id of whatever names it, and by the script's name.
Choice = tuple[tuple[int, str], ScriptVersion]

_WITH_SCRIPT_AND_BLOB = (
    "JOIN tickwork_script s ON s.id = v.script_id JOIN tickwork_blob b ON b.id = v.blob_id"
)


def latest(project_ids: Collection[int], names: Collection[str]) -> Query[Choice]:
    """By project."""
    source = (
        f"tickwork_scriptversion v {_WITH_SCRIPT_AND_BLOB} WHERE v.number = s.latest "
        f"AND v.deleted_at IS NULL AND s.project_id IN {id_set(project_ids)} "
        f"AND s.name IN {placeholders(names)}"
    )
    return _versions("s.project_id", source, names)


def pinned(run_ids: Collection[int], names: Collection[str]) -> Query[Choice]:
    """By the run that pinned them."""
    source = (
        "tickwork_pin p JOIN tickwork_scriptversion v ON v.id = p.script_version_id "
        f"{_WITH_SCRIPT_AND_BLOB} WHERE p.run_id IN {id_set(run_ids)} AND p.kind = 'script' "
        f"AND p.name IN {placeholders(names)}"
    )
    return _versions("p.run_id", source, names)


def of_first_attempts(run_ids: Collection[int]) -> Query[Choice]:
    """By run."""
    source = (
        "tickwork_attempt a JOIN tickwork_scriptversion v ON v.id = a.script_version_id "
        f"{_WITH_SCRIPT_AND_BLOB} WHERE a.run_id IN {id_set(run_ids)} AND a.number = 1"
    )
    return _versions("a.run_id", source, ())


def _versions(owner: str, source: str, values: Collection[str]) -> Query[Choice]:
    versions, scripts, blobs = shape_of(ScriptVersion), shape_of(Script), shape_of(Blob)

    def read(row: Sequence[Any]) -> Choice:
        version = versions.read(row[1 : (start := 1 + versions.width)])
        version.script = scripts.read(row[start : start + scripts.width])
        version.blob = blobs.read(row[start + scripts.width :])
        return (row[0], version.script.name), version

    columns = owner, *versions.columns_of("v"), *scripts.columns_of("s"), *blobs.columns_of("b")
    return Query(columns, source, read, list(values))
