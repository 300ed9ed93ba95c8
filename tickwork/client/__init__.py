"""A typed client of the REST API. It knows nothing of Django."""

from tickwork.client.client import Client
from tickwork.client.errors import ApiError, BadSetting, ClientError, Unreachable
from tickwork.client.records import (
    Attempt,
    Backfill,
    BackfillPreview,
    Diagnosis,
    LogChunk,
    Node,
    Run,
    Script,
    Task,
    TaskChanges,
)

__all__ = [
    "ApiError",
    "Attempt",
    "Backfill",
    "BackfillPreview",
    "BadSetting",
    "Client",
    "ClientError",
    "Diagnosis",
    "LogChunk",
    "Node",
    "Run",
    "Script",
    "Task",
    "TaskChanges",
    "Unreachable",
]
