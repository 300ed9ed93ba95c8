"""The source's side of a move: export, and then hand over or cancel."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

from django.db import Error, connection

from tickwork.common import names
from tickwork.common.errors import Conflict
from tickwork.core.cluster import forwarding
from tickwork.core.db.database import then_resting, transactional
from tickwork.core.definitions import listeners
from tickwork.core.maintenance.backup import archive, contents
from tickwork.core.maintenance.backup.tables import Table
from tickwork.core.maintenance.retention import sweeping
from tickwork.core.maintenance.transfer import (
    codes,
    counters,
    freezing,
    manifest,
    parts,
    removal,
    stages,
)
from tickwork.core.models import (
    Attempt,
    Blob,
    Forward,
    Member,
    Move,
    MoveStage,
    Project,
    Run,
    Token,
)


def export(
    name: str,
    path: Path,
    *,
    wait: float,
    may_lose_output: bool = False,
    on_wait: Callable[[str], None] = lambda what: None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> int:
    """Freeze the project and write it; return how many rows. If this fails, the project goes on."""
    with stages.alone():
        project = _movable(name, path := path.resolve())
        move = stages.under_way(name) or _begin(project)
        try:
            fingerprint = freezing.freeze(
                project, wait=wait, may_lose_output=may_lose_output, on_wait=on_wait
            )
            header = manifest.of(project, move.key, fingerprint)
            with archive.writing(path, header, manifest.FORMAT) as writer:
                rows = _write(project, writer, on_progress)
                if freezing.fingerprint(project) != fingerprint:
                    raise Conflict(f"{name} was changed while it was written. Try again.")
                # Before the file appears, so that the receipt of any file can be honoured.
                transactional(stages.advance)(move, MoveStage.EXPORTED, fingerprint=fingerprint)
        except BaseException:
            if move.stage == MoveStage.FREEZING:
                _give_up(name)
            raise
    return rows


def export_trial(name: str, path: Path) -> None:
    """Write only what the target checks, and freeze nothing."""
    project = _movable(name, path := path.resolve())
    with archive.writing(path, manifest.of(project), manifest.FORMAT):
        pass


def _movable(name: str, path: Path) -> Project:
    if name == names.DEFAULT:
        raise Conflict(
            "The project default cannot be moved: every installation has its own, which gets its "
            "alerts about nodes. To move a whole installation, use backup and restore."
        )
    move = stages.under_way(name)
    if move and move.stage not in (MoveStage.FREEZING, MoveStage.EXPORTED):
        raise stages.wrong_stage(move)
    project = Project.named(name)
    listeners.require_no_ties(project)
    archive.require_writable(path, manifest.FORMAT)
    manifest.keys_of(project)
    return project


@transactional
def _begin(project: Project) -> Move:
    move = stages.begin(project, MoveStage.FREEZING, codes.new_key())
    sweeping.interrupt(project)
    stages.record("export", move)
    return move


def _write(
    project: Project, writer: archive.Writer, on_progress: Callable[[int, int], None]
) -> int:
    """With no snapshot, which would keep the database from purging the queue's old rows."""
    count = 0
    for done, part in enumerate(parts.MOVED):
        on_progress(done, len(parts.MOVED))
        table = Table(part.model)
        writer.add(archive.Heading(table=table.name, columns=list(table.kinds)).model_dump())
        rows = chain.from_iterable(map(table.rows, part.ids(project.pk)))
        more = contents.parts_in_bucket(table, Blob.objects.filter(project=project))
        for row in chain(contents.without_keys(table, rows), more):
            writer.add(row)
            count += 1
    return count


def _give_up(name: str) -> None:
    connection.close()  # It may have been interrupted in the middle of a statement.
    with suppress(Error):  # The first error says more.
        cancel(stages.latest(name))


def finish(name: str, receipt: str, url: str, on_handed_over: Callable[[Move], None]) -> None:
    """The point of no return. The target can start while the copy here is still being removed."""
    with stages.alone():
        move = stages.latest(name)
        is_repeated = move.stage == MoveStage.HANDED_OVER and receipt == move.receipt
        if not (is_repeated or move.stage == MoveStage.EXPORTED):
            raise stages.wrong_stage(move)
        shard = codes.shard_in(receipt, move)
        if not is_repeated:
            project = stages.project_of(move)
            record = partial(
                forwarding.record, name, url=url, shard=shard, identity=project.identity
            )
            record()
            # These are asked only for what is not found here, so they may come first.
            for ids in parts.RUNS.ids(project.pk):
                with then_resting():
                    record(run_ids=ids)
            _hand_over(move, receipt)
            move.refresh_from_db()
        elif (forward := forwarding.of_project(name)) and forward.url != forwarding.base_url(url):
            forwarding.change_address(name, url)
        on_handed_over(move)
        removal.remove(move)


def _hand_over(move: Move, receipt: str) -> None:
    project = stages.project_of(move)
    if freezing.fingerprint(project) != move.fingerprint:
        raise Conflict(
            f"{move.name} was changed after its export, and that change would be lost. "
            f"Begin again, after: tickwork move cancel {move.name}"
        )
    _commit_to(move, receipt, Forward.objects.get(project=move.name))


@transactional
def _commit_to(move: Move, receipt: str, forward: Forward) -> None:
    given_out = {"last_run": counters.last_id(Run), "last_fence": counters.last_id(Attempt)}
    stages.advance(move, MoveStage.HANDED_OVER, receipt=receipt, **given_out)
    for model in (Token, Member):
        model.objects.filter(project=move.project_id).delete()
    stages.record("finish", move, url=forward.url, shard=forward.shard)


def cancel(move: Move) -> None:
    """Always safe before the handover, as no copy elsewhere can have started."""
    if move.stage == MoveStage.HANDED_OVER:
        raise Conflict(f"It is too late to cancel. {stages.describe(move)}")
    if move.stage != MoveStage.CANCELLED:
        _decide_to_stay(move)
    if move.project_id:
        freezing.thaw(stages.project_of(move))
        stages.settle(move)


@transactional
def _decide_to_stay(move: Move) -> None:
    stages.advance(move, MoveStage.CANCELLED)
    forwarding.clear(move.name)
    stages.record("cancel", move)
