"""From a claimed attempt to the order that starts it."""

import shlex

from tickwork.core import launch, secrets
from tickwork.core.models import Attempt
from trigger.options import Options
from trigger.runner.protocol import ScriptFile, Start
from trigger.script_cache import ScriptCache


def start_order(attempt: Attempt, node: Options, cache: ScriptCache) -> Start | None:
    """None while its script is being fetched. May raise `Unstartable`."""
    spec = attempt.run.definition.spec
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
    revealed = secrets.reveal(attempt.run.project_id, spec.secret_names)
    given = {name: revealed[name] for name in spec.secrets}
    return Start(
        token=attempt.token,
        run=attempt.run_id,
        attempt=attempt.number,
        task=spec.name,
        command=spec.command,
        script=script,
        env={**node.env, **spec.env, **given, **launch.variables(attempt, node.name)},
        masked=list(revealed.values()),
        stdin=spec.stdin,
        workdir=spec.workdir,
        user=spec.user,
        timeout=spec.timeout,
        stop_grace=spec.stop_grace,
        pause_mode=spec.pause_mode,
        max_log=spec.max_log,
    )
