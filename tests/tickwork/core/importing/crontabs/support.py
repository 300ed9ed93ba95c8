from datetime import UTC, datetime

from tickwork.core.importing.crontabs.order import read_order
from tickwork.core.importing.crontabs.preview import preview

NOW = datetime(2027, 1, 15, 12, tzinfo=UTC)


def order_of(text, *, user="alice", system=False, path="", **fields):
    file = {"text": text, "user": user, "system": system, "path": path}
    return read_order({"files": [file], "node": "web-1", **fields})


def preview_of(text, **fields):
    return preview(order_of(text, **fields), NOW)


def said(notes):
    return "\n".join(map(str, notes))
