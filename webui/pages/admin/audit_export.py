"""The audit log as CSV."""

import json
from collections.abc import Iterator
from datetime import tzinfo

from tickwork.core.db.scanning import Scan
from tickwork.core.models import AuditEntry
from webui.http.csv_text import BATCH, as_text, csv_lines

COLUMNS = ("id", "at", "project", "actor", "via", "address", "action", "subject", "before", "after")


def parts(entries: Scan[AuditEntry], zone: tzinfo) -> Iterator[str]:
    yield "\ufeff" + ",".join(COLUMNS) + "\r\n"  # The mark tells Excel that this is UTF-8.
    before = None
    while True:
        found = entries.page(before=before, limit=BATCH)
        yield csv_lines(_cells(entry, zone) for entry in found.items)
        if not (before := found.next):
            return


def _cells(entry: AuditEntry, zone: tzinfo) -> list[object]:
    sides = (json.dumps(s, ensure_ascii=False) if s else "" for s in (entry.before, entry.after))
    source = (entry.project_name, entry.actor, entry.via, entry.address)
    texts = map(as_text, (*source, entry.action, entry.subject, *sides))
    return [entry.pk, entry.at.astimezone(zone).isoformat(timespec="seconds"), *texts]
