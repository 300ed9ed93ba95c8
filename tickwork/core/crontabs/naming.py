"""Names and tags for imported tasks. They must never change: a later import finds tasks by them."""

import json
import re
import unicodedata
from pathlib import PurePosixPath

from tickwork.core.crontabs.order import CrontabFile, CrontabImport
from tickwork.core.digests import digest
from tickwork.schedules.crontab import Job

TAG_PREFIX = "cron:"
MAX_TAG = 64
# Steps of a command that only prepare for its work, or guard it.
PRELUDES = {"cd", "test", "[", "[[", "sleep", "source", ".", "export", "umask", "set", "command"}
# Programs that run another, whose name says more.
LAUNCHERS = re.compile(
    r"(ba|da|z|k)?sh|python[0-9.]*|php[0-9.]*|perl|ruby|node|java|env|exec|nice|ionice|nohup|"
    r"timeout|time|chronic|cronic|flock|run-one|setsid|sudo|bundle|then|do"
)
# Their options, numbers and lock files, and variables set for one command.
NOT_A_PROGRAM = re.compile(r"-.*|[0-9.]+[smhd]?|\w+=.*|.*\.(lock|lck|pid)|.*/lock/.*|[{!]")


def name_of(job: Job, user: str, order: CrontabImport) -> str:
    """Such as `web-1.backup-3f2a1c`. No other line has a say in it, so edits there leave it."""
    identity = _digest(order.node, order.group, user, job.schedule, job.command, job.stdin)
    name = f"{_label(job.command)}-{identity}"
    return f"{order.place[:64]}.{name}" if order.place else name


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
    for step in re.split(r"[;&|]+", command.partition(" #")[0]):
        words = re.sub(r"""["'(){}]""", "", re.split(r"[0-9]?[<>]", step)[0]).split()
        while words and (NOT_A_PROGRAM.fullmatch(words[0]) or LAUNCHERS.fullmatch(_base(words[0]))):
            del words[0]
        if words and words[0] not in PRELUDES | {"if"}:
            program = re.sub(r"\.(sh|bash|py|php|pl|rb|js|jar)$", "", _base(words[0]))
            subcommand = [word for word in words[1:2] if re.fullmatch(r"[a-z][\w:-]*", word)]
            if label := _slug("-".join([program, *subcommand])):
                return label
    return "job"


def _base(path: str) -> str:
    return path.rpartition("/")[2]


def _slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_]+", "-", plain)[:40].strip("-_")
