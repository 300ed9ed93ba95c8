"""A typed client of the REST API. It knows nothing of Django."""

from tickwork.client.alerts import Alert, Channel, Delivery, DeliveryError, SavedChannel, Silence
from tickwork.client.applies import AppliedItem, Apply, ApplyOutcome, WholeApply
from tickwork.client.artifacts import Artifact
from tickwork.client.bundles import Bundle, BundleFile, BundleFiles
from tickwork.client.client import Client
from tickwork.client.cluster import Event, Hold, JoinToken, NewJoinToken
from tickwork.client.errors import ApiError, BadSetting, ClientError, Unreachable
from tickwork.client.projects import Member, NewToken, Project, Token
from tickwork.client.records import (
    Approval,
    Attempt,
    Backfill,
    BackfillPreview,
    Change,
    Changes,
    Diagnosis,
    Edit,
    Input,
    Launch,
    LogChunk,
    Node,
    Ran,
    Run,
    Script,
    StartEvent,
    TakenOver,
    Task,
    TaskChanges,
)
from tickwork.client.reports import AuditEntry, Figures, LogHit, Quota, Ranked, Statistics, Usage
from tickwork.client.resources import Calendar, Lock, Secret, Variable
from tickwork.client.run_actions import RunOutcome
from tickwork.client.task_events import TaskEvent, TaskEvents
from tickwork.client.versions import TaskVersion, WholeTaskVersion

__all__ = [
    "Alert",
    "ApiError",
    "AppliedItem",
    "Apply",
    "ApplyOutcome",
    "Approval",
    "Artifact",
    "Attempt",
    "AuditEntry",
    "Backfill",
    "BackfillPreview",
    "BadSetting",
    "Bundle",
    "BundleFile",
    "BundleFiles",
    "Calendar",
    "Change",
    "Changes",
    "Channel",
    "Client",
    "ClientError",
    "Delivery",
    "DeliveryError",
    "Diagnosis",
    "Edit",
    "Event",
    "Figures",
    "Hold",
    "Input",
    "JoinToken",
    "Launch",
    "Lock",
    "LogChunk",
    "LogHit",
    "Member",
    "NewJoinToken",
    "NewToken",
    "Node",
    "Project",
    "Quota",
    "Ran",
    "Ranked",
    "Run",
    "RunOutcome",
    "SavedChannel",
    "Script",
    "Secret",
    "Silence",
    "StartEvent",
    "Statistics",
    "TakenOver",
    "Task",
    "TaskChanges",
    "TaskEvent",
    "TaskEvents",
    "TaskVersion",
    "Token",
    "Unreachable",
    "Usage",
    "Variable",
    "WholeApply",
    "WholeTaskVersion",
]
