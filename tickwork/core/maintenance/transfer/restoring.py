"""The target's side of a move: import, and then start or discard, as the source has decided."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tickwork.common.errors import Invalid, TickworkError
from tickwork.core.audit import audit
from tickwork.core.cluster import forwarding, shards
from tickwork.core.db import encryption
from tickwork.core.db.database import transactional
from tickwork.core.maintenance.backup import archive, contents
from tickwork.core.maintenance.transfer import (
    accounts,
    codes,
    counters,
    freezing,
    manifest,
    preflight,
    removal,
    stages,
)
from tickwork.core.maintenance.transfer.loading import Loader
from tickwork.core.maintenance.transfer.manifest import Manifest
from tickwork.core.models import Blob, Move, MoveStage, Project


class Imported(NamedTuple):
    name: str
    move: Move | None  # None for a trial.
    rows: int = 0
    members: Sequence[accounts.Match] = ()


def import_(
    path: Path,
    *,
    old_keys: Sequence[str] = (),
    choices: accounts.Choices | None = None,
    may_lack_nodes: bool = False,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Imported:
    known_keys = [*encryption.accepted_keys(), *old_keys]
    with stages.alone(), archive.reading(path, on_progress, manifest.FORMAT) as reader:
        preflight.require_same_release(reader.header, reader.check())
        its = reader.header_as(Manifest)
        preflight.require_other_shard(its)
        earlier = stages.under_way(its.name)
        if earlier and _is_import_of(earlier, its):
            return Imported(its.name, earlier)
        if earlier and earlier.stage != MoveStage.IMPORTING:
            raise stages.wrong_stage(earlier)
        if not earlier:
            preflight.require_free_name(its)
        if done := Move.objects.filter(key=its.key, stage=MoveStage.STARTED).first():
            raise archive.refusal(f"It is out of date: {done.name} was started from it before.")
        preflight.require_keys(its, known_keys)
        if not may_lack_nodes:
            preflight.require_nodes(its)
        members = accounts.match(its.members, choices or {})
        preflight.require_free_ids(its, reader, earlier.project_id if earlier else None)
        if not its.key:
            return Imported(its.name, None, 0, members)

        if earlier:
            _discard(earlier)
        counters.go_past(run_id=its.highest_run, fence=its.highest_fence)
        move = _begin(its)
        try:
            rows = _load(reader, Loader(its, stages.project_of(move), known_keys))
            _confirm(move, its, members, known_keys, rows)
        except TickworkError:
            _discard(move)
            raise
    move.refresh_from_db()
    return Imported(its.name, move, rows, members)


def _is_import_of(move: Move, its: Manifest) -> bool:
    is_same = (move.key, move.fingerprint) == (its.key, its.fingerprint)
    return is_same and move.stage == MoveStage.IMPORTED


@transactional
def _begin(its: Manifest) -> Move:
    project = Project.objects.create(name=its.name, **its.terms)
    return stages.begin(project, MoveStage.IMPORTING, its.key, its.fingerprint)


def _load(reader: archive.Reader, loader: Loader) -> int:
    count = inserted = 0
    with closing(loader):
        for heading, rows in reader.batches():
            loader.load(heading, plain := contents.of_database(heading, rows))
            count, inserted = count + len(rows), inserted + len(plain)
        if inserted < count:
            contents.load(reader, loader.new_id_of(Blob))
    return count


@transactional
def _confirm(
    move: Move, its: Manifest, members: Sequence[accounts.Match], keys: list[str], rows: int
) -> None:
    stages.advance(move, MoveStage.IMPORTED, receipt=codes.new_receipt(move, shards.current()))
    accounts.admit(stages.project_of(move), members, keys)
    stages.record("import", move, shard=its.shard, rows=rows)


def start(name: str, code: str | None, *, force: bool = False) -> None:
    with stages.alone():
        move = stages.latest(name)
        if move.stage == MoveStage.IMPORTED:
            if not force:
                _require_code(code, codes.to_start(move), "finish")
            _decide_to_start(move, force)
        elif move.stage != MoveStage.STARTED:
            raise stages.wrong_stage(move)
        if move.project_id:
            freezing.thaw(stages.project_of(move))
            stages.settle(move)


@transactional
def _decide_to_start(move: Move, force: bool) -> None:
    stages.advance(move, MoveStage.STARTED)
    forwarding.clear(move.name)
    facts = {"forced": True} if force else {}
    audit.record("move.start", move.name, project=stages.project_of(move), after=facts)


def cancel(move: Move, code: str | None, *, force: bool) -> None:
    """Once it has given a receipt, this copy may be the only one."""
    if move.stage == MoveStage.STARTED:
        raise stages.wrong_stage(move)
    if move.stage == MoveStage.IMPORTED and not force:
        _require_code(code, codes.to_cancel(move), "cancel")
    _discard(move, **({"forced": True} if force else {}))


def _discard(move: Move, **facts: object) -> None:
    if move.stage != MoveStage.DISCARDED:
        _decide_to_discard(move, facts)
    removal.remove(move)


@transactional
def _decide_to_discard(move: Move, facts: dict[str, object]) -> None:
    stages.advance(move, MoveStage.DISCARDED)
    stages.record("cancel", move, **facts)


def _require_code(given: str | None, expected: str, command: str) -> None:
    if given != expected:
        raise Invalid(
            {"CODE": f"Give the code that `move {command}` prints in the old installation."}
        )
