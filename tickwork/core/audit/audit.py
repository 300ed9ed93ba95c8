"""Writing the audit log: who changed what, when, and from where."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tickwork.core.audit.audit_changes import changes
from tickwork.core.db.clock import database_now
from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import AuditEntry, Project, Via
from tickwork.core.sql import bulk


@dataclass(frozen=True)
class Origin:
    via: Via
    address: str = ""
    # Asked late, since a request is authenticated only after it has arrived.
    who: Callable[[], str] = str
    is_superuser: Callable[[], bool] = lambda: True  # As is whoever has the database itself.


_WITHIN = Origin(Via.SYSTEM)
_origin = ContextVar("origin", default=_WITHIN)


@contextmanager
def coming_from(source: Origin) -> Iterator[None]:
    """Say where the changes that are made in this block come from."""
    outer = _origin.set(source)
    try:
        yield
    finally:
        _origin.reset(outer)


def origin() -> Origin:
    return _origin.get()


def record(
    action: str,
    subject: object = "",
    *,
    project: Project | None = None,
    by: str = "",
    now: datetime | None = None,
    before: Mapping[str, Any] | None = None,
    after: Mapping[str, Any] | None = None,
) -> None:
    """Add an entry. Call it in the transaction of the change, and never with a secret's value.

    `action` is a noun and a verb, as in `record("member.add", "ana", project=project,
    after={"role": "editor"})`. Without `project` the entry is the installation's; without `by`
    it names whoever sent the request. Of `before` and `after`, only what differs is kept.
    """
    made = entry(action, subject, project=project, by=by, now=now, before=before, after=after)
    bulk.insert([made])


def entry(
    action: str,
    subject: object,
    *,
    project: Project | None,
    by: str,
    now: datetime | None,
    before: Mapping[str, Any] | None,
    after: Mapping[str, Any] | None,
) -> AuditEntry:
    """The same, unsaved, for a caller that inserts many at once."""
    source = origin()
    old, new = changes(before or {}, after or {})
    return shape_of(AuditEntry).new(
        project_id=project.pk if project else None,
        project_name=project.name if project else "",
        at=now or database_now(),
        actor=by or source.who(),
        via=source.via,
        address=source.address,
        action=action,
        subject=str(subject),
        before=old,
        after=new,
    )
