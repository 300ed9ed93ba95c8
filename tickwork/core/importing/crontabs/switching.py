"""How to hand the jobs over from cron, and back. Whichever runs them is stopped first."""

import shlex
from collections.abc import Container

from tickwork.common.command_lines import command_line
from tickwork.core.importing.crontabs.order import CrontabFile, CrontabImport
from tickwork.core.importing.crontabs.report import ImportReport, Instruction
from tickwork.core.importing.crontabs.users import flags


def explain(
    report: ImportReport, order: CrontabImport, project: str | None, watched: Container[str] = ()
) -> None:
    """Fill in `switch_over` and `go_back`. Cron must keep the jobs that stay `watched`."""
    jobs = [job for job in report.jobs if job.name not in watched]
    tasks = [task for task in report.tasks if task["name"] not in watched]
    tags = list(dict.fromkeys(tag for task in tasks for tag in task["tags"]))
    if not tags:
        report.switch_over = report.go_back = []
        return
    imported = {file: [job.line for job in jobs if job.file == file.path] for file in order.files}
    stop_cron = [
        f"{_editor(file)}   # line {', '.join(map(str, lines))}"
        for file, lines in imported.items()
        if lines
    ]
    allow = f"Restart the node and add {flags(report.allow_users)}."
    report.switch_over = [
        *([Instruction(text=allow)] if report.allow_users else []),
        Instruction(text="On cron's machine, put a # before these lines.", commands=stop_cron),
        Instruction(text="Resume the tasks.", commands=_for_tags("resume", tags, project)),
    ]
    report.go_back = [
        Instruction(text="Pause the tasks.", commands=_for_tags("pause", tags, project)),
        Instruction(text="Take the # signs out again."),
    ]


def _editor(file: CrontabFile) -> str:
    if file.system:
        return f"sudoedit {shlex.quote(file.path) if file.path else 'FILE'}"
    return f"sudo crontab -u {shlex.quote(file.user or '')} -e"


def _for_tags(action: str, tags: list[str], project: str | None) -> list[str]:
    return [command_line("tasks", action, "--tag", tag, project=project) for tag in tags]
