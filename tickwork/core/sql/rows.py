"""Loading whole rows as models."""

from collections.abc import Collection
from typing import Any

from tickwork.core.db.row_mapping import M, shape_of
from tickwork.core.sql.statements import fetch, for_update, id_set


def load(model: type[M], ids: Collection[int], *, lock: bool = False) -> dict[int, M]:
    rows = rows_of(model, f"id IN {id_set(ids)}", lock=lock) if ids else []
    return {row.pk: row for row in map(shape_of(model).read, rows)}


def rows_of(model: type[M], where: str, *values: Any, lock: bool = False) -> list[Any]:
    sql = f"SELECT {shape_of(model).columns} FROM {model._meta.db_table} WHERE {where} ORDER BY id"
    return fetch(sql + (for_update() if lock else ""), *values)


def one_of(model: type[M], where: str, *values: Any) -> M | None:
    return next(map(shape_of(model).read, rows_of(model, where, *values)), None)
