"""From a claimed attempt to the order that starts it."""

import hashlib
import shlex
import sys
from pathlib import Path

from tickwork.common import names
from tickwork.common.errors import Unstartable
from tickwork.core.db.database import retrying
from tickwork.core.definitions import secrets
from tickwork.core.gateway import environment
from tickwork.core.models import Attempt
from tickwork.core.projects import grants, trust
from tickwork.core.projects.quotas import Quota
from trigger import protected, system_env
from trigger.options import Options
from trigger.runner.client import isolates_tasks
from trigger.runner.protocol import Routine, ScriptFile, Start
from trigger.script_cache import ScriptCache


def start_order(
    attempt: Attempt,
    grant_check: grants.GrantCheck,
    node: Options,
    cache: ScriptCache,
    is_confined: bool,
) -> Start | None:
    """None while its script is being fetched. May raise `Unstartable`."""
    spec = attempt.run.definition.spec
    project = grant_check.admit(attempt)
    if not (is_confined or isolates_tasks()):
        trust.require(attempt)
    project_user = project.os_user or None
    limits = Quota.of(project).charge(attempt.demand.amount)
    script = None
    if version := attempt.script_version:
        if not (path := cache.path_of(version.blob)):
            return None
        script = ScriptFile(
            path=str(path),
            name=version.script.name,
            checksum=path.name,
            interpreter=shlex.split(spec.interpreter or ""),
            args=spec.args,
        )
    elif spec.script:  # The file of an old test run.
        raise Unstartable(f"its script {spec.script} has been removed")
    revealed = secrets.reveal(attempt.run.project_id, spec.secret_names)
    given = {name: revealed[name] for name in spec.secrets} | environment.variables(
        attempt, node.name
    )
    machine_env = system_env.read() if spec.system_env else {}
    hidden = [*revealed.values(), node.env.get("TICKWORK_TOKEN", "")]
    return Start(
        token=attempt.token,
        run=attempt.run_id,
        attempt=attempt.number,
        task=spec.name,
        command=spec.command,
        shell=spec.command_shell,
        hides_command=bool(spec.command)
        and (bool(spec.user or project_user) or grant_check.is_shared),
        script=script,
        routine=_routine(attempt, revealed),
        env={**machine_env, **node.env, **given},
        written_env={name: text for name, text in spec.env.items() if name not in given},
        masked=list(filter(secrets.is_maskable, hidden)),
        stdin=spec.stdin,
        workdir=spec.workdir,
        user=spec.user or project_user,
        is_project_user=spec.user is None and project_user is not None,
        # `default` keeps the user `nobody`, who owns what its tasks have written so far.
        project=None if project.name == names.DEFAULT else [project.name, project.identity],
        protected=protected.paths(node.folder) if is_confined else None,
        cpus=limits.cpus or None,
        memory=limits.memory or None,
        timeout=spec.timeout,
        waits_for_idle=spec.background == "wait",
        stop_grace=spec.stop_grace,
        pause_mode=spec.pause_mode,
        max_log=spec.max_log,
    )


def _routine(attempt: Attempt, revealed: dict[str, str]) -> Routine | None:
    spec = attempt.run.definition.spec
    if spec.built_in is None:
        return None
    return Routine(
        kind=spec.routines[0],
        definition={**spec.built_in.model_dump(), "timeout": spec.timeout},
        urls={name: revealed[name] for name in spec.built_in.secret_names},
        idempotency_key=_idempotency_key(attempt),
        import_path=[folder for folder in sys.path if Path(folder).is_absolute()],
    )


@retrying
def _idempotency_key(attempt: Attempt) -> str:
    """From the first attempt's random token, as a run's id repeats in other installations."""
    first = attempt if attempt.number == 1 else attempt.run.attempts.earliest("number")
    return hashlib.sha256(first.token.encode()).hexdigest()[:32]
