"""Storing a file's rows under this installation's ids. Only runs keep theirs."""

import sqlite3
from collections.abc import Callable
from functools import partial
from typing import Any

from django.db import DataError, IntegrityError
from django.db.models import Model

from tickwork.common.errors import Conflict
from tickwork.core.alerts.endings import task_subject, work_subject
from tickwork.core.alerts.incidents import first_release_key
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import batches, then_resting
from tickwork.core.maintenance.backup import keys
from tickwork.core.maintenance.backup.archive import Heading, Row
from tickwork.core.maintenance.backup.tables import Table
from tickwork.core.maintenance.transfer import parts
from tickwork.core.maintenance.transfer.manifest import Manifest
from tickwork.core.models import (
    Alert,
    Attempt,
    Channel,
    Delivery,
    Node,
    Project,
    Run,
    Task,
)

MODELS = {part.model._meta.db_table: part.model for part in parts.MOVED}
_RENUMBERED = {
    field.related_model for model in MODELS.values() for field in model._meta.concrete_fields
} & set(MODELS.values()) - {Run}

Record = dict[str, Any]


class _NewIds:
    """In a temporary file, as there may be millions."""

    def __init__(self) -> None:
        self._file = sqlite3.connect("")
        self._file.execute(
            "CREATE TABLE ids (kind, old, new, PRIMARY KEY (kind, old)) WITHOUT ROWID"
        )

    def add(self, model: type[Model], old: list[int], new: list[int]) -> None:
        rows = ((model.__name__, *pair) for pair in zip(old, new, strict=True))
        self._file.executemany("INSERT INTO ids VALUES (?, ?, ?)", rows)

    def of(self, model: type[Model], old: int) -> int | None:
        """None if the row was gone, like the script of an old test run."""
        query = "SELECT new FROM ids WHERE kind = ? AND old = ?"
        found = self._file.execute(query, (model.__name__, old)).fetchone()
        return int(found[0]) if found else None

    def close(self) -> None:
        self._file.close()


class Loader:
    def __init__(self, manifest: Manifest, project: Project, known_keys: list[str]) -> None:
        self._manifest, self._project, self._keys = manifest, project, known_keys
        self._ids = _NewIds()
        self._nodes: dict[int, int] = {}

    def close(self) -> None:
        self._ids.close()

    def load(self, heading: Heading, rows: list[Row]) -> None:
        model = MODELS[heading.table]
        for batch in batches(rows):
            records = [dict(zip(heading.columns, row, strict=True)) for row in batch]
            try:
                self._insert(model, self._adopted(model, records))
            except (DataError, IntegrityError) as error:
                raise Conflict(
                    f"This database refuses a row of {heading.table} ({error.args[-1]})."
                ) from error

    def _adopted(self, model: type[Model], records: list[Record]) -> list[Record]:
        for record in records if model is Alert else []:
            sent_so_far = first_release_key(record["project_id"], record["subject"])
            record["incident_key"] = record["incident_key"] or sent_so_far
        for field in model._meta.concrete_fields:
            if isinstance(target := field.related_model, type) and target is not Run:
                new_id = self.new_id_of(target)
                for record in records:
                    if (old := record[field.attname]) is not None:
                        record[field.attname] = new_id(old)
        for record in records if model in keys.KINDS else []:
            record["ciphertext"] = self._sealed_anew(model, record)
        for record in records if model in (Alert, Delivery) else []:
            record["subject"] = self._subject(record["subject"])
        if model is Delivery:  # The source goes on raising alerts while it exports.
            return [record for record in records if record["alert_id"] and record["channel_id"]]
        if model is Channel:
            return [record | {"busy_until": None} for record in records]
        return records

    def new_id_of(self, model: type[Model]) -> Callable[[int], int | None]:
        if model is Project:
            return lambda old: self._project.pk
        return self._node if model is Node else partial(self._ids.of, model)

    def _node(self, old: int) -> int:
        """The node of that name. If there is none, one that is stopped and in no group."""
        if old not in self._nodes:
            name = self._manifest.node_names[old]
            Node.objects.bulk_create([Node.absent(name, database_now())], ignore_conflicts=True)
            self._nodes[old] = Node.objects.get(name=name).pk
        return self._nodes[old]

    def _sealed_anew(self, model: type[Model], record: Record) -> str:
        """A value may be bound to its project's id, as well as to the key."""
        kind = keys.KINDS[model]
        row: Any = model(**record)
        row.project_id = self._manifest.project_id
        if (value := kind.unseal(row, self._keys)) is None:
            name = record.get("name", record["id"])
            raise Conflict(f"No key decrypts the {model._meta.verbose_name} {name}.")
        row.project_id = self._project.pk
        kind.seal(row, value)
        return str(row.ciphertext)

    def _subject(self, old: str) -> str:
        match old.split(":"):
            case ["task", task_id]:
                return task_subject(self._ids.of(Task, int(task_id)) or 0)
            case ["work", _, work_digest]:
                return work_subject(self._project.pk, work_digest)
        return old

    def _insert(self, model: type[Model], records: list[Record]) -> None:
        if not records:
            return
        table = Table(model)
        columns = [name for name in table.kinds if name != "id" or model is Run]
        rows = [[record[name] for name in columns] for record in records]
        with then_resting():
            if model in _RENUMBERED and model is not Attempt:
                new_ids = table.insert_each(columns, rows)
            else:
                table.insert(columns, rows)
        if model is Attempt:  # There are too many to insert one by one.
            tokens = [record["token"] for record in records]
            by_token = dict(Attempt.objects.filter(token__in=tokens).values_list("token", "pk"))
            new_ids = [by_token[token] for token in tokens]
        if model in _RENUMBERED:
            self._ids.add(model, [record["id"] for record in records], new_ids)
