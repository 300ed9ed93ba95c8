"""What crontabs would become, as far as that can be told without a server."""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any

from tickwork.common.errors import Invalid
from tickwork.core.importing.crontabs import advice, formats, naming, switching, users
from tickwork.core.importing.crontabs.definition import as_watched, task_of
from tickwork.core.importing.crontabs.order import CrontabFile, CrontabImport
from tickwork.core.importing.crontabs.report import ImportedJob, ImportReport, in_order
from tickwork.schedules import Cron
from tickwork.schedules.crontab import Job, Note, read_crontab, wrapping
from tickwork.schedules.crontab.entries import BadLine
from tickwork.schedules.crontab.text import lines_of
from tickwork.spec.task import read_task

MAX_JOBS = 1000
TIMES_SHOWN = 3
_SOME_URL = "https://" + "x" * 92  # A dry run has none to measure a line with.


def preview(
    order: CrontabImport, now: datetime, project: str | None = None, ping_url: str = _SOME_URL
) -> ImportReport:
    crontabs = [read_crontab(file.text, system=file.system) for file in order.files]
    if sum(len(crontab.jobs) for crontab in crontabs) > MAX_JOBS:
        problem = f"One import takes at most {MAX_JOBS:,} jobs. Import them in parts."
        raise Invalid({"files": problem})
    draft = _Draft(order, now)
    report = draft.report
    for file, crontab in zip(order.files, crontabs, strict=True):
        warnings = [*formats.about_format(file, crontab), *advice.about_crontab(crontab)]
        if not (crontab.jobs or crontab.errors):
            warnings.append(Note(None, "There is no job in this crontab."))
        if (
            len(owners := sorted({job.user for job in crontab.jobs if job.user})) > 1
            and not order.watch
        ):
            several = f"Its jobs run as several users, so their node needs {users.flags(owners)}."
            warnings.append(Note(None, several))
        report.warnings += [replace(note, file=file.path) for note in warnings]
        report.errors += [replace(note, file=file.path) for note in crontab.errors]
        lines = lines_of(file.text)
        for job in crontab.jobs:
            if order.watch and (why := _why_not_watched(job, lines[job.line - 1], file, ping_url)):
                report.warnings.append(Note(job.line, f"It is not watched. {why}", file.path))
            else:
                draft.add(job, file)
    report.errors, report.warnings = in_order(report.errors), in_order(report.warnings)
    if not order.watch:
        report.allow_users = sorted({job.user for job in report.jobs})
        switching.explain(report, order, project)
    return report


def _why_not_watched(job: Job, line: str, file: CrontabFile, ping_url: str) -> str:
    if job.cron is None:
        return "A job that starts at boot has no due times."
    if "~" in job.schedule:
        return "Cron draws its time by chance. Put a number in place of the ~."
    try:
        wrapping.wrap(line, ping_url, system=file.system)
    except BadLine as error:
        return str(error)
    return ""


class _Draft:
    def __init__(self, order: CrontabImport, now: datetime) -> None:
        self.report = ImportReport()
        self._order, self._now = order, now
        self._copies: Counter[str] = Counter()

    def add(self, job: Job, file: CrontabFile) -> None:
        user = job.user or file.user or ""
        name, tag = naming.name_of(job, user, self._order), naming.tag_of(file, self._order)
        self._copies[name] += 1
        warnings = []
        if (copy := self._copies[name]) > 1:
            name = f"{name}-{copy}"
            warnings.append("An earlier job has the same schedule and command. Both will run.")
        task = task_of(job, self._order, name=name, user=user, tag=tag)
        task = as_watched(task) if self._order.watch else task
        try:
            read_task(task)
        except Invalid as refusal:
            self.report.errors.append(Note(job.line, str(refusal), file.path))
            return
        if not self._order.watch:
            warnings += advice.about_job(job, task["timezone"], self._now)
        self.report.warnings += [Note(job.line, text, file.path) for text in warnings]
        self.report.tasks.append(task)
        self.report.jobs.append(self._described(job, file, task))

    def _described(self, job: Job, file: CrontabFile, task: dict[str, Any]) -> ImportedJob:
        cron = Cron(job.cron, task["timezone"]) if job.cron else None
        return ImportedJob(
            name=task["name"],
            file=file.path,
            line=job.line,
            command=job.command,
            user=task["user"],
            schedule=cron.describe() if cron else "When the machine boots",
            timezone=task["timezone"],
            next_times=list(islice(cron.upcoming(self._now), TIMES_SHOWN)) if cron else [],
        )
