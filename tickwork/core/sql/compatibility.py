"""Which code may work on which schema. A release has the version of its last migration."""

import pkgutil

from tickwork.core import migrations
from tickwork.core.db.database import retrying, transactional
from tickwork.core.models import Node, NodeState, Project, Schema
from tickwork.core.sql.rows import one_of

VERSION = max((int(each.name[:4]) for each in pkgutil.iter_modules(migrations.__path__)), default=1)
# Raise this when older code would do harm, though the tables were only added to. Never raise it
# past the previous release's version, or there is no rolling upgrade.
OLDEST_SERVED = 1
_OLDEST_WITH_VARIABLES = 2  # An older trigger would run tasks without them.


@transactional
def record() -> None:
    """Note that the tables are this release's, unless they are a later one's.

    Call it again whenever a project gains its first variable, or loses its last.
    """
    ours = {"version": VERSION, "oldest_served": OLDEST_SERVED}
    Schema.objects.select_for_update().get_or_create(pk=1, defaults=ours)
    if any(each.variable_values for each in Project.objects.only("variables").iterator()):
        ours["oldest_served"] = max(OLDEST_SERVED, _OLDEST_WITH_VARIABLES)
    Schema.objects.filter(version__lte=VERSION).update(**ours)


def old_node_warning(harm: str) -> str:
    """Why a feature must wait, while a node is alive that would do this harm; else empty."""
    old = Node.objects.filter(state=NodeState.ALIVE, version="").first()
    return f"The node {old.name} is of release 1.0.0, and {harm}. Upgrade it first." if old else ""


@retrying
def mismatch() -> str:
    """Why this code may not work on the schema; empty if it may."""
    unfit = f"{VERSION:d} NOT BETWEEN oldest_served AND version"
    if (schema := one_of(Schema, unfit)) is None:
        return ""
    if schema.version < VERSION:
        return (
            f"This Tickwork is too new for the database: it needs schema {VERSION}, "
            f"and the database has {schema.version}. Run: tickwork migrate"
        )
    return (
        f"This Tickwork is too old for the database: it knows schema {VERSION}, and the database "
        f"serves only {schema.oldest_served} and later. Upgrade it."
    )
