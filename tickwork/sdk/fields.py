"""Typed keywords. Written by scripts/generate_definitions.py from the models."""

# fmt: off

from __future__ import annotations

from datetime import datetime, timedelta
from os import PathLike
from typing import Any, Literal, Mapping, Sequence, TypedDict

from tickwork.sdk.base import Definition


class Http(TypedDict, total=False):
    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
    url: str
    headers: Mapping[str, str]
    body: Any
    statuses: Sequence[int] | None


class Sql(TypedDict, total=False):
    connection: str
    statements: Sequence[str] | str
    bind: Mapping[str, str | bool | int | float | None]
    transaction: bool


class Celery(TypedDict, total=False):
    task: str
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    queue: str
    broker: str
    backend: str | None


class Ping(TypedDict, total=False):
    grace: float | str | timedelta
    command: str | None
    shell: str | None


class Param(TypedDict, total=False):
    type: Literal["string", "integer", "number", "boolean"]
    default: str | bool | int | float | None
    choices: Sequence[str | bool | int | float] | None
    required: bool
    description: str


class Rolling(TypedDict, total=False):
    at_once: int | str
    max_failures: int | str


class Defaults(TypedDict, total=False):
    group: str
    node: str | None
    broadcast: bool | Rolling
    priority: int
    cpus: float | None
    memory: int | str | None
    locks: Sequence[str]
    pause_mode: Literal["auto", "freeze", "checkpoint", "never"]
    success_codes: Sequence[int]
    timeout: float | str | timedelta | None
    stop_grace: float | str | timedelta
    background: Literal["auto", "wait"]
    system_env: bool
    retries: int
    retry_delay: float | str | timedelta
    retry_max_delay: float | str | timedelta
    env: Mapping[str, str]
    secrets: Sequence[str]
    stdin: str | None
    bundle: str | None
    setup: str | None
    image: str | None
    registry_login: str | None
    workdir: str | None
    user: str | None
    max_log: int


class ApprovalTerms(TypedDict, total=False):
    role: Literal["operator", "editor", "admin"]
    message: str
    timeout: float | str | timedelta | None
    allow_requester: bool


class Webhook(TypedDict, total=False):
    secret: str
    params: Mapping[str, str]
    filter: Mapping[str, Sequence[str | bool | int | float] | str | float | bool]


class On(TypedDict, total=False):
    task: str | Definition | Sequence[str | Definition]
    when: Literal["success", "failure", "always"]
    webhook: Webhook | None
    file: str | None
    settle: float | str | timedelta
    boot: bool
    debounce: float | str | timedelta


class StepFields(TypedDict, total=False):
    command: str | None
    shell: str | None
    script: str | PathLike[str] | None
    args: Sequence[str] | str
    interpreter: str | None
    http: Http | str | None
    sql: Sql | None
    celery: Celery | None
    group: str
    node: str | None
    broadcast: bool | Rolling
    priority: int
    cpus: float | None
    memory: int | str | None
    locks: Sequence[str]
    pause_mode: Literal["auto", "freeze", "checkpoint", "never"]
    success_codes: Sequence[int]
    timeout: float | str | timedelta | None
    stop_grace: float | str | timedelta
    background: Literal["auto", "wait"]
    system_env: bool
    retries: int
    retry_delay: float | str | timedelta
    retry_max_delay: float | str | timedelta
    env: Mapping[str, str]
    secrets: Sequence[str]
    stdin: str | None
    bundle: str | None
    setup: str | None
    image: str | None
    registry_login: str | None
    workdir: str | None
    user: str | None
    max_log: int
    description: str
    after: Sequence[str | Definition]
    when: Literal["success", "failure", "always"]
    if_: Mapping[str, Any] | None
    approval: ApprovalTerms | None
    task: str | Definition | None
    params: Mapping[str, str | bool | int | float]
    for_each: Sequence[Any] | str | None
    max_parallel: int | None


class TaskFields(TypedDict, total=False):
    command: str | None
    shell: str | None
    script: str | PathLike[str] | None
    args: Sequence[str] | str
    interpreter: str | None
    http: Http | str | None
    sql: Sql | None
    celery: Celery | None
    group: str
    node: str | None
    broadcast: bool | Rolling
    priority: int
    cpus: float | None
    memory: int | str | None
    locks: Sequence[str]
    pause_mode: Literal["auto", "freeze", "checkpoint", "never"]
    success_codes: Sequence[int]
    timeout: float | str | timedelta | None
    stop_grace: float | str | timedelta
    background: Literal["auto", "wait"]
    system_env: bool
    retries: int
    retry_delay: float | str | timedelta
    retry_max_delay: float | str | timedelta
    env: Mapping[str, str]
    secrets: Sequence[str]
    stdin: str | None
    bundle: str | None
    setup: str | None
    image: str | None
    registry_login: str | None
    workdir: str | None
    user: str | None
    max_log: int
    description: str
    tags: Sequence[str]
    params: Mapping[str, Param | str | float | bool]
    ping: Ping | None
    cron: str | None
    dialect: Literal["quartz", "spring"] | None
    every: float | str | timedelta | None
    at: datetime | str | None
    timezone: str
    start_at: datetime | str | None
    end_at: datetime | str | None
    max_runs: int | None
    misfire: Literal["skip", "once", "all"]
    misfire_grace: float | str | timedelta
    overlap: Literal["skip", "queue", "replace"]
    max_queued: int
    jitter: float | str | timedelta
    calendars: Sequence[str]
    expect_success_every: float | str | timedelta | None
    on: Sequence[On | Literal["boot"]]
    shared_with: Sequence[str]
    concurrency: int | None
    paused: bool | None


class WorkflowFields(TypedDict, total=False):
    group: str
    node: str | None
    broadcast: bool | Rolling
    priority: int
    cpus: float | None
    memory: int | str | None
    locks: Sequence[str]
    pause_mode: Literal["auto", "freeze", "checkpoint", "never"]
    success_codes: Sequence[int]
    timeout: float | str | timedelta | None
    stop_grace: float | str | timedelta
    background: Literal["auto", "wait"]
    system_env: bool
    retries: int
    retry_delay: float | str | timedelta
    retry_max_delay: float | str | timedelta
    env: Mapping[str, str]
    secrets: Sequence[str]
    stdin: str | None
    bundle: str | None
    setup: str | None
    image: str | None
    registry_login: str | None
    workdir: str | None
    user: str | None
    max_log: int
    description: str
    defaults: Defaults | None
    tags: Sequence[str]
    params: Mapping[str, Param | str | float | bool]
    ping: Ping | None
    cron: str | None
    dialect: Literal["quartz", "spring"] | None
    every: float | str | timedelta | None
    at: datetime | str | None
    timezone: str
    start_at: datetime | str | None
    end_at: datetime | str | None
    max_runs: int | None
    misfire: Literal["skip", "once", "all"]
    misfire_grace: float | str | timedelta
    overlap: Literal["skip", "queue", "replace"]
    max_queued: int
    jitter: float | str | timedelta
    calendars: Sequence[str]
    expect_success_every: float | str | timedelta | None
    on: Sequence[On | Literal["boot"]]
    shared_with: Sequence[str]
    concurrency: int | None
    paused: bool | None
