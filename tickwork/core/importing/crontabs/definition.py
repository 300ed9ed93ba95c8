"""The task that does what cron does with a job."""

from typing import Any

from tickwork.common.placeholders import escape
from tickwork.core.alerts.mailto import ONLY_FAILURES
from tickwork.core.importing.crontabs.order import CrontabImport
from tickwork.schedules.crontab import Job

PLAIN_SHELL = "/bin/sh"
CRON_DEFAULTS = {"SHELL": PLAIN_SHELL, "PATH": "/usr/bin:/bin"}
MAX_DESCRIPTION = 10_000
# Nothing says how long a job takes, and the grace alone would fail every long one.
WATCHED_TIMEOUT = 24 * 3600


def task_of(job: Job, order: CrontabImport, *, name: str, user: str, tag: str) -> dict[str, Any]:
    env = CRON_DEFAULTS | {key: value for key, value in job.env.items() if key != "LOGNAME"}
    if job.mails_only_failures:
        env.update([ONLY_FAILURES])
    given = {
        "name": name,
        "description": job.comment[:MAX_DESCRIPTION],
        "tags": [tag],
        "command": job.command,
        "shell": env["SHELL"] if env["SHELL"] != PLAIN_SHELL else None,
        "stdin": job.stdin and escape(job.stdin),
        "cron": job.cron,
        "timezone": job.timezone or order.timezone,
        "node": order.node,
        "group": order.group,
        "user": user,
        "workdir": "~",
        "env": {key: escape(value) for key, value in env.items()},  # Cron expands nothing.
    }
    # Cron makes up for no time at which its machine was down, so no backlog may gather.
    timing = {"misfire": "skip", "max_queued": 1} if job.cron else {"on": ["boot"]}
    return {field: value for field, value in given.items() if value} | {
        "background": "wait",  # Cron ends nothing.
        "system_env": True,
        "concurrency": None,
        **timing,
        "paused": True,
    }


def as_watched(task: dict[str, Any]) -> dict[str, Any]:
    """It keeps all that Tickwork will need to take the job over."""
    ping = {"grace": "10m"} | {f: task[f] for f in ("command", "shell") if f in task}
    rest = {field: value for field, value in task.items() if field not in ping}
    return rest | {"ping": ping, "timeout": WATCHED_TIMEOUT, "paused": False}
