"""How far each move has got. A stage is committed before the work that follows from it."""

from contextlib import AbstractContextManager

from tickwork.common.errors import Conflict, NotFound
from tickwork.common.names import is_name
from tickwork.core.audit import audit
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import transactional
from tickwork.core.db.exclusive import one_at_a_time
from tickwork.core.maintenance.transfer import codes
from tickwork.core.models import Move, MoveStage, Presence, Project
from tickwork.core.sql import compatibility

OF_THE_TARGET = (MoveStage.IMPORTING, MoveStage.IMPORTED, MoveStage.STARTED, MoveStage.DISCARDED)

_PRESENCE = {
    MoveStage.FREEZING: Presence.LEAVING,
    MoveStage.EXPORTED: Presence.LEAVING,
    MoveStage.CANCELLED: Presence.LEAVING,
    MoveStage.HANDED_OVER: Presence.HIDDEN,
    MoveStage.IMPORTING: Presence.HIDDEN,
    MoveStage.DISCARDED: Presence.HIDDEN,
    MoveStage.IMPORTED: Presence.ARRIVING,
    MoveStage.STARTED: Presence.ARRIVING,
}


def alone() -> AbstractContextManager[None]:
    busy = "Another `tickwork move` is at work on this database. Wait for it, or interrupt it."
    return one_at_a_time("move", wait=0, refusal=busy)


def under_way(name: str) -> Move | None:
    return Move.objects.filter(name=name, project__isnull=False).first() if is_name(name) else None


def latest(name: str) -> Move:
    if is_name(name) and (move := Move.objects.filter(name=name).order_by("pk").last()):
        return move
    raise NotFound(f"No move of a project named {name!r} has begun in this installation.")


def project_of(move: Move) -> Project:
    return Project.objects.get(pk=move.project_id or 0)


def begin(project: Project, stage: MoveStage, key: str, fingerprint: str = "") -> Move:
    """Call it in a transaction."""
    Project.objects.filter(pk=project.pk).update(presence=_PRESENCE[stage])
    facts = {"key": key, "fingerprint": fingerprint, "changed_at": database_now()}
    return Move.objects.create(name=project.name, project=project, stage=stage, **facts)


def advance(move: Move, stage: MoveStage, **fields: object) -> None:
    """Call it in a transaction, and read the move again after that.

    It is conditional, because a command that loses its connection loses `alone` with it.
    """
    as_read = Move.objects.filter(pk=move.pk, stage=move.stage, project__isnull=False)
    if not as_read.update(stage=stage, changed_at=database_now(), **fields):
        raise Conflict(f"Another command has changed the move of {move.name}. Try again.")
    Project.objects.filter(pk=move.project_id or 0).update(presence=_PRESENCE[stage])


@transactional
def settle(move: Move) -> None:
    """The project is thawed, and this installation's own."""
    Project.objects.filter(pk=move.project_id or 0).update(presence=Presence.HERE)
    Move.objects.filter(pk=move.pk).update(project=None)
    compatibility.record()  # It may have brought variables.


def record(action: str, move: Move, **facts: object) -> None:
    """The entry is the installation's, so that it stays when the project goes."""
    audit.record(f"move.{action}", move.name, after=facts)


def start_command(move: Move) -> str:
    return f"tickwork move start {move.name} {codes.to_start(move)}"


def describe(move: Move) -> str:
    """Where it stands, and what to do next."""
    name, is_done = move.name, move.project_id is None
    cancel, finish = f"tickwork move cancel {name}", f"tickwork move finish {name} {move.receipt}"
    match move.stage:
        case MoveStage.FREEZING:
            return f"{name} is frozen, and its export is not done. Repeat that, or run: {cancel}"
        case MoveStage.EXPORTED:
            return f"{name} is frozen and exported. In the new installation, import the file."
        case MoveStage.HANDED_OVER:
            rest = "" if is_done else f" Its copy here is not yet removed ({finish} --to URL)."
            return f"{name} is handed over.{rest} In the new installation: {start_command(move)}"
        case MoveStage.CANCELLED if is_done:
            return (
                f"The move of {name} is cancelled. If an installation has imported it, run there: "
                f"{cancel} {codes.to_cancel(move)}"
            )
        case MoveStage.IMPORTING:
            return f"The import of {name} is not done. Repeat it, or run: {cancel}"
        case MoveStage.IMPORTED:
            return (
                f"{name} is imported, and frozen. In the old installation, run: {finish} --to URL"
            )
        case MoveStage.STARTED if is_done:
            return f"{name} has moved here, and is started."
        case MoveStage.STARTED:
            return f"{name} is only partly started. Run: tickwork move start {name}"
        case MoveStage.DISCARDED if is_done:
            return f"The imported copy of {name} is discarded."
        case _:
            return f"The move of {name} is only partly cancelled. Run: {cancel}"


def wrong_stage(move: Move) -> Conflict:
    return Conflict(f"Nothing was changed. {describe(move)}")
