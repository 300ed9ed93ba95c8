"""A node's flags, checked."""

from __future__ import annotations

import os
import pwd
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from tickwork.common import amounts, data_folder, names, node_flags, node_settings
from tickwork.common.errors import Invalid
from trigger import machine
from trigger.env_file import read_env_file
from trigger.node import engines
from trigger.node.options import Options

DEFAULT_SLOTS = 32
MAX_SLOTS = 10_000


def from_parsed(parsed: Namespace) -> Options:
    return from_flags(**{flag.key: getattr(parsed, flag.key) for flag in node_flags.ALL})


def from_flags(
    *,
    name: str | None = None,
    groups: Sequence[str] = (),
    slots: int | None = None,
    cpus: float | None = None,
    memory: str | None = None,
    allowed_users: Sequence[str] = (),
    env_file: str | None = None,
    is_unconfined: bool = False,
    container_engine: str | None = None,
    container_grants: Sequence[str] = (),
) -> Options:
    if slots is not None and not 0 < slots <= MAX_SLOTS:
        raise Invalid({"--slots": f"Give a number from 1 to {MAX_SLOTS:,}."})
    if is_unconfined and os.geteuid() == 0:
        raise Invalid({"--unconfined": "Under root, tasks have other users instead."})
    return Options(
        name=node_flags.node_name(name),
        groups=sorted({names.require_name(g, "--group") for g in groups or [names.DEFAULT]}),
        slots=slots or DEFAULT_SLOTS,
        cpus=machine.cpus() if cpus is None else _cpus(cpus),
        memory=machine.memory() if memory is None else _memory(memory),
        allowed_users=sorted({*map(_usable_user, allowed_users), *_default_user()}),
        env=read_env_file(Path(env_file)) if env_file else {},
        is_unconfined=is_unconfined,
        home=data_folder.prepare(),
        journal_days=node_settings.journal_days(),
        journal_mib=node_settings.journal_mib(),
        caches=node_settings.caches(),
        cache_mib=node_settings.cache_mib(),
        build_seconds=node_settings.build_seconds(),
        engine=engines.find(container_engine, container_grants),
    )


def _cpus(cpus: float) -> float:
    if not amounts.MIN_CPUS <= cpus <= amounts.MAX_CPUS:
        raise Invalid({"--cpus": f"Give a number from {amounts.MIN_CPUS} to {amounts.MAX_CPUS:,}."})
    return round(cpus, 3)


def _memory(text: str) -> int:
    try:
        size = amounts.enough_memory(amounts.read_size(text))
    except ValueError as error:
        raise Invalid({"--memory": str(error)}) from None
    if size > amounts.MAX_SIZE:
        raise Invalid({"--memory": f"Use at most {amounts.MAX_SIZE // 1024**4:,}TiB."})
    return size


def _usable_user(name: str) -> str:
    try:
        uid = pwd.getpwnam(name).pw_uid
    except KeyError:
        raise Invalid({"--allow-user": f"This machine has no user named {name!r}."}) from None
    if os.geteuid() not in (0, uid):
        raise Invalid({"--allow-user": f"Only a node that root starts can run tasks as {name}."})
    return name


def _default_user() -> list[str]:
    """A task may name the user that it would run as anyway."""
    try:
        return [pwd.getpwuid(os.geteuid()).pw_name if os.geteuid() else "nobody"]
    except KeyError:  # A container may run as a user that has no name.
        return []
