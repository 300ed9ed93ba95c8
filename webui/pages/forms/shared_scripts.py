"""A form that would replace a script first names the tasks that run it, and asks."""

import json
from dataclasses import dataclass
from itertools import count
from pathlib import PurePosixPath

from tickwork.common import names
from tickwork.common.digests import digest
from tickwork.common.errors import Outdated
from tickwork.core.db.database import transactional
from tickwork.core.definitions import scripts
from tickwork.core.definitions.usage import Users
from tickwork.core.models import Blob, Script, ScriptVersion
from webui.http.page_request import PageRequest

ANSWER = "replace_script"
KEEP_BOTH = "keep-both"
TASKS_NAMED = 50


@dataclass(frozen=True)
class Question:
    """What `scripts/question.html` asks."""

    name: str
    users: Users
    consent: str  # The answer that agrees to replace it. It holds for these tasks only.
    free_name: str


class MustAsk(Exception):
    def __init__(self, question: Question) -> None:
        self.question = question


def consent_to(name: str, tasks: list[str]) -> str:
    return digest(json.dumps([name, tasks]))


def tasks_running(request: PageRequest, name: str) -> list[str]:
    uses = scripts.uses(request.project).filter(name=name)
    return sorted(uses.values_list("task__name", flat=True))


@transactional
def add_version(
    request: PageRequest,
    name: str,
    blob: Blob,
    *,
    task: str = "",
    expected_version: int | None = None,
) -> tuple[ScriptVersion, bool]:
    """Store the file as `name`, or under a free name if that was the answer. May raise `MustAsk`.

    `task` is the one whose form this is.
    """
    project, by, now = request.project, request.by, request.now
    project.lock()
    latest = ScriptVersion.objects.current().filter(script__project=project, script__name=name)
    if (present := latest.first()) and present.blob_id != blob.pk:
        answer = request.POST.get(ANSWER)
        if answer == KEEP_BOTH:
            return scripts.add_version(
                project, _free_name(request, name, task), blob, by=by, now=now
            )
        if expected_version not in (None, present.number):
            raise Outdated(f"{present.author} has saved version {present.number} of {name}.")
        running = tasks_running(request, name)
        others = [each for each in running if each != task]
        # Two people's `run.sh` are rarely the same job, even if no task runs the first yet.
        is_foreign = bool(task) and task not in running
        if (others or is_foreign) and answer != (consent := consent_to(name, others)):
            users = Users(len(others), others[:TASKS_NAMED])
            raise MustAsk(Question(name, users, consent, _free_name(request, name, task)))
    return scripts.add_version(
        project, name, blob, by=by, now=now, expected_version=expected_version
    )


def _free_name(request: PageRequest, name: str, task: str) -> str:
    """It keeps the extension, which says how the file is run."""
    path = PurePosixPath(name)
    suffix = path.suffix[: names.MAX_LENGTH // 2]
    stem = task or path.stem
    endings = (f"-{number}{suffix}" if number > 1 else suffix for number in count(1))
    candidates = (stem[: names.MAX_LENGTH - len(ending)] + ending for ending in endings)
    taken = Script.with_deleted.filter(project=request.project)
    return next(each for each in candidates if not taken.filter(name=each).exists())
