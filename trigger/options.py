"""A trigger's flags, checked."""

import os
import pwd
import re
import socket
from collections.abc import Sequence
from pathlib import Path

from django.conf import settings
from pydantic import BaseModel, Field

from tickwork.common import names
from tickwork.common.errors import Invalid
from tickwork.spec.values import Cpus, Memory, validate
from trigger import machine
from trigger.env_file import read_env_file
from trigger.node.options import Options

DEFAULT_SLOTS = 32
MAX_SLOTS = 10_000


class _Offer(BaseModel):
    cpus: Cpus | None = Field(alias="--cpus")
    memory: Memory | None = Field(alias="--memory")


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
) -> Options:
    if slots is not None and not 0 < slots <= MAX_SLOTS:
        raise Invalid({"--slots": f"Give a number from 1 to {MAX_SLOTS:,}."})
    if is_unconfined and os.geteuid() == 0:
        raise Invalid({"--unconfined": "Under root, tasks have other users instead."})
    offer = validate(_Offer, {"--cpus": cpus, "--memory": memory})
    return Options(
        name=_host_name() if name is None else names.require_name(name, "--name"),
        groups=sorted({names.require_name(g, "--group") for g in groups or [names.DEFAULT]}),
        slots=slots or DEFAULT_SLOTS,
        cpus=offer.cpus or machine.cpus(),
        memory=offer.memory or machine.memory(),
        allowed_users=sorted({*map(_usable_user, allowed_users), *_default_user()}),
        env=read_env_file(Path(env_file)) if env_file else {},
        is_unconfined=is_unconfined,
        home=Path(settings.TICKWORK_HOME),
        journal_days=settings.TICKWORK_JOURNAL_DAYS,
        journal_mib=settings.TICKWORK_JOURNAL_MIB,
    )


def _host_name() -> str:
    cleaned = re.sub(r"[^A-Za-z0-9._-]", "-", socket.gethostname()).lstrip("._-")
    return cleaned[: names.MAX_LENGTH] or "node"


def _usable_user(name: str) -> str:
    try:
        uid = pwd.getpwnam(name).pw_uid
    except KeyError:
        raise Invalid({"--allow-user": f"This machine has no user named {name!r}."}) from None
    if os.geteuid() not in (0, uid):
        raise Invalid({"--allow-user": f"Only a trigger that root starts can run tasks as {name}."})
    return name


def _default_user() -> list[str]:
    """A task may name the user that it would run as anyway."""
    try:
        return [pwd.getpwuid(os.geteuid()).pw_name if os.geteuid() else "nobody"]
    except KeyError:  # A container may run as a user that has no name.
        return []
