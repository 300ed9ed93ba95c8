"""Every table. The functions that change them are in the modules beside this package."""

from tickwork.core.models.access import AdminLink, Token
from tickwork.core.models.events import Event, EventKind
from tickwork.core.models.logs import JournalCursor, LogChunk, Stream
from tickwork.core.models.nodes import Hold, Node, NodeGroup, NodeState, Role, Service
from tickwork.core.models.projects import Project
from tickwork.core.models.runs import (
    UNFINISHED,
    Attempt,
    Cause,
    IdempotencyKey,
    QueueEntry,
    Run,
    RunState,
    Stage,
    Wanted,
)
from tickwork.core.models.scripts import Blob, BlobPart, Script, ScriptVersion
from tickwork.core.models.tasks import Definition, Limit, Task

__all__ = [
    "UNFINISHED",
    "AdminLink",
    "Attempt",
    "Blob",
    "BlobPart",
    "Cause",
    "Definition",
    "Event",
    "EventKind",
    "Hold",
    "IdempotencyKey",
    "JournalCursor",
    "Limit",
    "LogChunk",
    "Node",
    "NodeGroup",
    "NodeState",
    "Project",
    "QueueEntry",
    "Role",
    "Run",
    "RunState",
    "Script",
    "ScriptVersion",
    "Service",
    "Stage",
    "Stream",
    "Task",
    "Token",
    "Wanted",
]
