"""From a claimed attempt to its assignment: grants, secrets and variables."""

import base64
import hashlib
import logging
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from tickwork.common import names
from tickwork.common.errors import Unstartable
from tickwork.core.db.database import OUTAGES, BucketOutage, retrying
from tickwork.core.definitions import secrets
from tickwork.core.gateway import environment
from tickwork.core.models import Attempt, BundleVersion, Project
from tickwork.core.projects import trust
from tickwork.core.projects.grants import GrantCheck
from tickwork.core.projects.quotas import Quota
from tickwork.core.runs.artifacts import inputs_of
from tickwork.core.runs.events import records as events
from tickwork.core.runs.workflows import output_files
from tickwork.core.sql import bundles
from tickwork.protocol import Assignment, Bundle, Image, Input, Label, Routine, Script

logger = logging.getLogger(__name__)


class Refusal(NamedTuple):
    label: Label
    why: str


def assign(
    attempts: Sequence[Attempt], node: str, *, is_unprotected: bool
) -> tuple[list[Assignment], dict[str, Refusal]]:
    """Those that may start, and the others by their tokens. Only an outage makes this fail."""
    grant_check, assignments, refusals = GrantCheck(attempts), [], {}
    for attempt in attempts:
        try:
            assignments.append(_assignment(attempt, grant_check, node, is_unprotected))
        except Unstartable as error:
            refusals[attempt.token] = Refusal(label_of(attempt), str(error))
        except BucketOutage:
            continue  # It needs its script's text. Reconciling offers it again.
        except OUTAGES:
            raise
        except Exception as error:
            logger.exception("Could not prepare run %s", attempt.run_id)
            why = f"Tickwork failed to prepare it ({type(error).__name__})"
            refusals[attempt.token] = Refusal(label_of(attempt), why)
    return assignments, refusals


def label_of(attempt: Attempt) -> Label:
    run = attempt.run
    return Label(run.pk, attempt.number, run.definition.task_name, run.parent_id)


def _assignment(
    attempt: Attempt, grant_check: GrantCheck, node: str, is_unprotected: bool
) -> Assignment:
    spec = attempt.run.definition.spec
    project = grant_check.admit(attempt)
    if is_unprotected:
        trust.require(attempt, project)
    project_user = project.os_user or None
    limits = Quota.of(project).charge(attempt.demand.amount)
    script, bundle = _script(attempt), _bundle_version(attempt)
    objection = trust.objection_to(project, attempt.run.definition, attempt.script_version, bundle)
    revealed = secrets.reveal(attempt.run.project_id, spec.secret_names)
    image = _image(attempt, revealed)
    passwords = [image.login.partition(":")[2]] if image and image.login else []
    given = {name: revealed[name] for name in spec.secrets} | environment.variables(attempt, node)
    files = [] if spec.built_in else inputs_of(attempt.run)
    body = None if spec.built_in else events.small_body(attempt.run)
    outputs = {} if spec.built_in else output_files.inputs_of(attempt.run)
    written = {name: text for name, text in spec.env.items() if name not in given}
    if any(file.name == events.BODY for file in files):  # Only the runner knows the folder.
        written["TICKWORK_EVENT_BODY"] = f"${{TICKWORK_INPUTS}}/{events.BODY}"
    return Assignment(
        token=attempt.token,
        label=label_of(attempt),
        task=spec.name,
        command=spec.command,
        shell=spec.command_shell,
        hides_command=bool(spec.command)
        and (bool(spec.user or project_user) or grant_check.is_shared),
        script=script,
        bundle=_bundle(bundle) if bundle else None,
        setup=spec.setup if spec.bundle_name else None,
        image=image,
        is_superusers=not objection,
        routine=_routine(attempt, revealed),
        env=project.variable_values | given,
        written_env=written,
        system_env=spec.system_env,
        masked=[*revealed.values(), *passwords],
        stdin=spec.stdin,
        workdir=spec.workdir,
        **identity(spec.user, project),
        cpus=limits.cpus or None,
        memory=limits.memory or None,
        timeout=spec.timeout,
        waits_for_idle=spec.background == "wait",
        stop_grace=spec.stop_grace,
        pause_mode=spec.pause_mode,
        max_log=spec.max_log,
        event_body=None if body is None else base64.b64encode(body).decode(),
        inputs=[Input(file.name, file.size, file.checksum) for file in files]
        + [Input(path, file.size, file.checksum) for path, file in outputs.items()],
        lists=attempt.run.lists or [],
    )


def identity(user: str | None, project: Project) -> dict[str, Any]:
    """The fields by which a node finds the OS user of a job that names this one."""
    return {
        "user": user or project.os_user or None,
        "is_project_user": user is None and bool(project.os_user),
        # `default` keeps the user `nobody`, who owns what its tasks have written so far.
        "project": None if project.name == names.DEFAULT else [project.name, project.identity],
    }


def _script(attempt: Attempt) -> Script | None:
    spec = attempt.run.definition.spec
    if not (version := attempt.script_version):
        if spec.script:  # The file of an old test run.
            raise Unstartable(f"its script {spec.script} has been removed")
        return None
    if version.blob.checksum is None:
        raise Unstartable("its script has been deleted")
    return Script(
        name=version.script.name,
        checksum=version.blob.checksum,
        interpreter=shlex.split(spec.interpreter or ""),
        args=spec.args,
    )


def _bundle_version(attempt: Attempt) -> BundleVersion | None:
    if not (name := attempt.run.definition.spec.bundle_name):
        return None
    if not (version := retrying(bundles.of_run)(attempt.run)):
        raise Unstartable(f"there is no bundle {name}")
    return version


def _bundle(version: BundleVersion) -> Bundle:
    if not (version.tree and version.tree.manifest.checksum):
        name = version.bundle.name
        raise Unstartable(f"version {version.number} of its bundle {name} has been deleted")
    return Bundle(version.digest, version.tree.manifest.checksum)


def _image(attempt: Attempt, revealed: dict[str, str]) -> Image | None:
    spec = attempt.run.definition.spec
    if not spec.image_name:
        return None
    if not spec.login_secret:
        return Image(spec.image_name)
    login = revealed[spec.login_secret].lstrip("\ufeff").strip()
    user, _, password = login.partition(":")
    if not (password and user) or user.startswith("{"):
        raise Unstartable(
            f"its registry login, the secret {spec.login_secret}, is not USER:PASSWORD"
        )
    return Image(spec.image_name, login)


def _routine(attempt: Attempt, revealed: dict[str, str]) -> Routine | None:
    spec = attempt.run.definition.spec
    if spec.built_in is None:
        return None
    return Routine(
        kind=spec.routines[0],
        definition={**spec.built_in.model_dump(), "timeout": spec.timeout},
        urls={name: revealed[name] for name in spec.built_in.secret_names},
        idempotency_key=_idempotency_key(attempt),
    )


@retrying
def _idempotency_key(attempt: Attempt) -> str:
    """From the first attempt's random token, as a run's id repeats in other installations."""
    first = attempt if attempt.number == 1 else attempt.run.attempts.earliest("number")
    return hashlib.sha256(first.token.encode()).hexdigest()[:32]
