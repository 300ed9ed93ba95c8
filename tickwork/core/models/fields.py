import json
from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

from tickwork.common import names

if TYPE_CHECKING:
    CharField = models.CharField[str, str]
    MappingField = models.TextField[dict[str, Any], dict[str, Any]]
else:
    MappingField = models.TextField
    CharField = models.CharField


class NameField(CharField):
    """Case-sensitive on every database; MySQL's default collation is not."""

    def __init__(self, *args: Any, max_length: int = names.MAX_LENGTH, **options: Any) -> None:
        super().__init__(*args, max_length=max_length, **options)

    def db_parameters(self, connection: BaseDatabaseWrapper) -> Any:
        collation = "utf8mb4_bin" if connection.vendor == "mysql" else None
        return {**super().db_parameters(connection), "collation": collation}


class ClippedField(CharField):
    """Text for people, cut to fit: a long message must never make a write fail."""

    def __init__(self, *args: Any, max_length: int = 500, **options: Any) -> None:
        super().__init__(*args, max_length=max_length, **{"default": "", **options})

    def get_prep_value(self, value: Any) -> str:
        text = str(value).encode(errors="replace").decode()
        room = self.max_length or len(text)
        return text if len(text) <= room else text[: room - 1] + "…"


class JsonField(MappingField):
    """A small mapping, as text: MySQL's own JSON type would reorder it, and is slow when empty."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **{"default": dict, **options})

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return json.loads(value) if value else {}

    def get_prep_value(self, value: Any) -> str:
        return json.dumps(value) if value else ""
