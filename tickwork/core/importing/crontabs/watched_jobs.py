"""The part of an import that is for watched jobs: which lines can be, and the new crontabs."""

import shlex
from collections.abc import Callable

from tickwork.common.command_lines import command_line
from tickwork.common.errors import Conflict
from tickwork.core.definitions import watched
from tickwork.core.importing.crontabs.order import CrontabFile, CrontabImport
from tickwork.core.importing.crontabs.report import ImportReport, Instruction, WrappedCrontab
from tickwork.core.models import Project, Task, Watch
from tickwork.core.planning.watched_jobs import ping_keys
from tickwork.schedules.crontab import wrapping
from tickwork.schedules.crontab.text import lines_of

UrlOf = Callable[[str], str]  # From a key to its ping URL.


def wrap_crontabs(
    project: Project, report: ImportReport, order: CrontabImport, url_of: UrlOf
) -> None:
    """Fill in the report's `crontabs`, and what to do with them."""
    rows = Task.objects.existing().filter(project=project, name__in=[j.name for j in report.jobs])
    tasks = [task for task in rows.select_related("definition") if task.spec.ping]
    watches = watched.watches_of(tasks)
    urls = {task.name: url_of(_key_of(task, watches[task.pk])) for task in tasks}
    for file in order.files:
        lines = lines_of(file.text)
        for job in report.jobs:
            if job.file == file.path and job.name in urls:
                line = lines[job.line - 1]
                lines[job.line - 1] = wrapping.wrap(line, urls[job.name], system=file.system)
        text = "\n".join(lines).removesuffix("\n") + "\n"  # Cron wants the last line ended.
        report.crontabs.append(WrappedCrontab(path=file.path, text=text))
    if urls:
        take_over = command_line("tasks", "take-over", min(urls), project=project.name)
        report.switch_over = [
            Instruction(
                text="On cron's machine, install the wrapped crontab, or its jobs are missed.",
                commands=list(dict.fromkeys(map(_installer, order.files))),
            ),
            Instruction(text="Later, let Tickwork run them, one by one.", commands=[take_over]),
        ]


def _key_of(task: Task, watch: Watch) -> str:
    if key := ping_keys.unseal(watch):
        return key
    raise Conflict(
        f"The ping URL of {task.name} cannot be decrypted with TICKWORK_SECRET_KEY or its "
        "fallbacks. Add the old key to those, or replace the URL."
    )


def _installer(file: CrontabFile) -> str:
    if file.system:
        return f"sudoedit {shlex.quote(file.path) if file.path else 'FILE'}"
    return f"sudo crontab -u {shlex.quote(file.user or '')} WRAPPED-FILE"
