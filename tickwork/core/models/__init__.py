"""Every table. The functions that change them are in the modules beside this package."""

from tickwork.core.models.access import AdminLink, Member, ProjectRole, Token
from tickwork.core.models.agents import Agent, CachedFile, JoinToken
from tickwork.core.models.alerts import Alert, AlertEvent, Channel, Delivery, DeliveryState, Silence
from tickwork.core.models.applies import AppliedItem, Apply
from tickwork.core.models.approvals import Approval
from tickwork.core.models.artifacts import Artifact
from tickwork.core.models.attempts import Attempt
from tickwork.core.models.audit import AuditEntry, Via
from tickwork.core.models.blobs import Blob, BlobPart, BlobUpload, LooseObject
from tickwork.core.models.bundles import Bundle, BundleVersion, Tree, TreePack
from tickwork.core.models.events import Event, EventKind
from tickwork.core.models.file_watches import FileWatch, SeenFile
from tickwork.core.models.limits import Limit, Lock, LockUse
from tickwork.core.models.links import Invitation, ResetLink
from tickwork.core.models.logs import JournalCursor, LogChunk, Stream
from tickwork.core.models.metrics import NodeReading, Total
from tickwork.core.models.moves import Move, MoveStage
from tickwork.core.models.nodes import Hold, Node, NodeGroup, NodeKind, NodeState, Role, Service
from tickwork.core.models.open_failures import OpenFailure
from tickwork.core.models.output_files import OutputFile
from tickwork.core.models.pins import Pin
from tickwork.core.models.projects import Presence, Project
from tickwork.core.models.queue import QueueEntry, Stage
from tickwork.core.models.resources import Calendar, Secret
from tickwork.core.models.retention import SparedLog, Sweep
from tickwork.core.models.runs import (
    UNFINISHED,
    Cause,
    Counted,
    Edge,
    IdempotencyKey,
    Run,
    RunState,
    Upstream,
    Wanted,
)
from tickwork.core.models.schema import Schema
from tickwork.core.models.scripts import Script, ScriptVersion
from tickwork.core.models.sent_forms import SentForm
from tickwork.core.models.shards import Forward, ForwardedRuns, Shard
from tickwork.core.models.signals import Signal, SignalKind
from tickwork.core.models.start_events import (
    AwaitedSuccess,
    CircleLock,
    EventInput,
    EventLock,
    Listener,
    Refusal,
    StartEvent,
)
from tickwork.core.models.statistics import Rollup, RollupTurn, Scope
from tickwork.core.models.tasks import Definition, Listing, Need, Needed, Tag, Task
from tickwork.core.models.watches import Uptime, Watch

__all__ = [
    "UNFINISHED",
    "AdminLink",
    "Agent",
    "Alert",
    "AlertEvent",
    "AppliedItem",
    "Apply",
    "Approval",
    "Artifact",
    "Attempt",
    "AuditEntry",
    "AwaitedSuccess",
    "Blob",
    "BlobPart",
    "BlobUpload",
    "Bundle",
    "BundleVersion",
    "CachedFile",
    "Calendar",
    "Cause",
    "Channel",
    "CircleLock",
    "Counted",
    "Definition",
    "Delivery",
    "DeliveryState",
    "Edge",
    "Event",
    "EventInput",
    "EventKind",
    "EventLock",
    "FileWatch",
    "Forward",
    "ForwardedRuns",
    "Hold",
    "IdempotencyKey",
    "Invitation",
    "JoinToken",
    "JournalCursor",
    "Limit",
    "Listener",
    "Listing",
    "Lock",
    "LockUse",
    "LogChunk",
    "LooseObject",
    "Member",
    "Move",
    "MoveStage",
    "Need",
    "Needed",
    "Node",
    "NodeGroup",
    "NodeKind",
    "NodeReading",
    "NodeState",
    "OpenFailure",
    "OutputFile",
    "Pin",
    "Presence",
    "Project",
    "ProjectRole",
    "QueueEntry",
    "Refusal",
    "ResetLink",
    "Role",
    "Rollup",
    "RollupTurn",
    "Run",
    "RunState",
    "Schema",
    "Scope",
    "Script",
    "ScriptVersion",
    "Secret",
    "SeenFile",
    "SentForm",
    "Service",
    "Shard",
    "Signal",
    "SignalKind",
    "Silence",
    "SparedLog",
    "Stage",
    "StartEvent",
    "Stream",
    "Sweep",
    "Tag",
    "Task",
    "Token",
    "Total",
    "Tree",
    "TreePack",
    "Upstream",
    "Uptime",
    "Via",
    "Wanted",
    "Watch",
]
