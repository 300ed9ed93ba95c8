"""Names and tags for imported tasks. A later import finds a task by its tag and its name's end."""

import json
import re
import unicodedata
from pathlib import PurePosixPath

from tickwork.common.digests import digest
from tickwork.core.importing.crontabs.order import CrontabFile, CrontabImport
from tickwork.core.importing.crontabs.programs import main_program
from tickwork.schedules.crontab import Job

TAG_PREFIX = "cron:"
MAX_TAG = 64


def name_of(job: Job, user: str, order: CrontabImport) -> str:
    """Such as `web-1.backup-3f2a1c`. No other line has a say in it, so edits there leave it."""
    identity = _digest(order.node, order.group, user, job.schedule, job.command, job.stdin)
    name = f"{_label(job.command)}-{identity}"
    return f"{order.place[:64]}.{name}" if order.place else name


def identity_in(name: str) -> str | None:
    """The digest, with the number of a repeated line. Unlike the label, it must never change."""
    found = re.search(r"-[0-9a-f]{6}(-[0-9]{1,4})?$", name)
    return found[0] if found else None


def tag_of(file: CrontabFile, order: CrontabImport) -> str:
    """What the tasks of one crontab share, such as `cron:web-1:alice`."""
    place = f"group-{order.group}" if order.group else order.node
    owner = ["system", _slug(PurePosixPath(file.path).name)] if file.system else [file.user]
    tag = TAG_PREFIX + ":".join(filter(None, [place, *owner]))
    return tag if len(tag) <= MAX_TAG else f"{tag[: MAX_TAG - 7]}-{_digest(tag)}"


def _digest(*parts: str | None) -> str:
    return digest(json.dumps(parts))[:6]


def _label(command: str) -> str:
    """The program that does the work, and its subcommand if it has one."""
    program, *arguments = main_program(command) or [""]
    program = re.sub(r"\.(sh|bash|py|php|pl|rb|js|jar)$", "", program)
    subcommand = [word for word in arguments[:1] if re.fullmatch(r"[a-z][\w:-]*", word)]
    return _slug("-".join([program, *subcommand])) or "job"


def _slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_]+", "-", plain)[:40].strip("-_")
