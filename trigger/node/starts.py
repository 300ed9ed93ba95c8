"""From an assignment to the order that starts it: adding what only this machine knows."""

from __future__ import annotations

import sys
from pathlib import Path

from tickwork.common import names, node_crontab
from tickwork.common.errors import Unstartable
from tickwork.common.secret_text import is_maskable
from tickwork.protocol import Assignment
from trigger.node import system_env
from trigger.node.file_cache import FileCache
from trigger.node.options import Options
from trigger.node.transfers import Transfers
from trigger.runner.protocol import BundleFiles, ContainerSettings, Routine, ScriptFile, Start


def start_order(
    assignment: Assignment, node: Options, cache: FileCache, transfers: Transfers, is_confined: bool
) -> Start | None:
    """None while its files are being fetched. May raise `Unstartable`."""
    script = routine = inputs = bundle = None
    if assignment.bundle:
        if not (entry := transfers.bundle_of(assignment, node.cache)):
            return None
        bundle = BundleFiles(entry, assignment.bundle.manifest)
    if assignment.inputs and not (inputs := transfers.inputs_of(assignment)):
        return None
    if assignment.script:
        if not (path := cache.path_of(assignment.token, assignment.script.checksum)):
            return None
        script = ScriptFile(path=str(path), **vars(assignment.script))
    if assignment.routine:
        import_path = [folder for folder in sys.path if Path(folder).is_absolute()]
        routine = Routine(import_path=import_path, **vars(assignment.routine))
    machine_env = system_env.read() if assignment.system_env else {}
    container, node_env = _container(assignment, node), {**machine_env, **node.env}
    if container:
        is_confined = False  # Its container holds it, and has none of the node's files.
        node_env.pop("PATH", None)
    protected = (
        node.protected_paths(is_superusers=assignment.is_superusers) if is_confined else None
    )
    return Start(
        token=assignment.token,
        run=assignment.label.run,
        attempt=assignment.label.attempt,
        task=assignment.task,
        command=assignment.command,
        shell=assignment.shell,
        hides_command=assignment.hides_command,
        script=script,
        routine=routine,
        bundle=bundle,
        setup=assignment.setup,
        container=container,
        cache=node.cache_settings if bundle or script or assignment.shell else None,
        inputs=str(inputs) if inputs else None,
        event_body=assignment.event_body,
        env={**node_env, **assignment.env},
        written_env=assignment.written_env,
        masked=list(filter(is_maskable, [*assignment.masked, node.env.get("TICKWORK_TOKEN", "")])),
        stdin=_stdin(assignment, node) if is_confined else assignment.stdin,
        workdir=assignment.workdir,
        user=assignment.user,
        is_project_user=assignment.is_project_user,
        project=assignment.project,
        protected=protected,
        cpus=assignment.cpus,
        memory=assignment.memory,
        timeout=assignment.timeout,
        waits_for_idle=assignment.waits_for_idle,
        lists=assignment.lists,
        stop_grace=assignment.stop_grace,
        pause_mode=assignment.pause_mode,
        max_log=assignment.max_log,
    )


def _container(assignment: Assignment, node: Options) -> ContainerSettings | None:
    if not (image := assignment.image):
        return None
    if not (engine := node.engine):  # It had one when it claimed the run.
        raise Unstartable("this node has no container engine")
    grants = engine.options_for(assignment.project[0] if assignment.project else names.DEFAULT)
    return ContainerSettings(
        image.name, engine.kind, engine.command, node.build_seconds, image.login, grants
    )


def _stdin(assignment: Assignment, node: Options) -> str | None:
    """Of a confined task. Only a project that is granted the node's user can name that user."""
    names_user = assignment.user in node.allowed_users
    if names_user and (assignment.command or "").startswith(node_crontab.HEADING):
        return node_crontab.read()
    return assignment.stdin
