"""Models for the hot path, made without the ORM's cost for each column."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, models
from django.db.models.base import ModelState

from tickwork.core.db.database import read_instant

M = TypeVar("M", bound=models.Model)


class Shape(Generic[M]):
    """All of a model's columns, in one order."""

    def __init__(self, model: type[M]) -> None:
        fields = model._meta.concrete_fields
        self._model = model
        self.columns = ", ".join(f"`{field.column}`" for field in fields)
        self.width = len(fields)
        self._names = [field.attname for field in fields]
        self._readers = [(field.attname, read) for field in fields if (read := _reader_of(field))]
        self._defaults = {field.attname: field.get_default() for field in fields}
        self._makers = [(f.attname, f.default) for f in fields if f.default in (dict, list)]

    def columns_of(self, alias: str) -> tuple[str, ...]:
        return _qualified(self.columns, alias)

    def new(self, **values: object) -> M:
        """An unsaved model. Values go by column (`run_id`)."""
        made = self._model.__new__(self._model)
        own = {name: make() for name, make in self._makers}
        vars(made).update(self._defaults, **own | values, _state=ModelState())
        return made

    def read(self, row: Sequence[Any]) -> M:
        made = self._model.__new__(self._model)
        values = vars(made)
        values.update(zip(self._names, row, strict=True), _state=ModelState())
        made._state.adding, made._state.db = False, DEFAULT_DB_ALIAS
        for name, read in self._readers:
            if (value := values[name]) is not None:
                values[name] = read(value)
        return made


@cache
def _qualified(columns: str, alias: str) -> tuple[str, ...]:
    return tuple(f"{alias}.{column}" for column in columns.split(", "))


def shape_of(model: type[M]) -> Shape[M]:
    return _shape_of(model)


_shape_of: Callable[[Any], Shape[Any]] = cache(Shape)


def _reader_of(field: object) -> Callable[[Any], Any] | None:
    match field:
        case models.DateTimeField():
            return read_instant
        case models.BooleanField():
            return bool
        case models.JSONField():
            return json.loads
    return getattr(field, "from_db_value", None)
