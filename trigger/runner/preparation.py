"""From an attempt's order to the spawner's request: its user, folders, script and variables."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from trigger.runner.errors import StartError
from trigger.runner.isolation.accounts import Account, User
from trigger.runner.isolation.project_users import ProjectUser
from trigger.runner.process_trees.trees import MARKER, Tree
from trigger.runner.protocol import Start
from trigger.runner.services import Services
from trigger.runner.starts import inputs, placeholders, routines
from trigger.runner.starts.execute import Request
from trigger.runner.starts.scripts import Copy
from trigger.runner.starts.workspace import RunFolder

# Every user can read a process's arguments, but only its own user its environment.
_COMMAND_VARIABLE = "TICKWORK_COMMAND"
_HIDDEN_COMMAND = f'eval "unset {_COMMAND_VARIABLE}; ${_COMMAND_VARIABLE}"'


class Preparation:
    def __init__(
        self,
        start: Start,
        run_folder: RunFolder,
        tree: Tree,
        services: Services,
        wake: Callable[[], None],
    ) -> None:
        self._start = start
        self._run_folder = run_folder
        self._tree = tree
        self._services = services
        self._wake: Callable[[], None] | None = wake
        self._script: Copy | None = None
        self._is_taking_inputs = False
        self._inputs_error: str | None = None  # Empty once they are in place.

    @property
    def user(self) -> User:
        if self._start.user or not self._start.project:
            return self._start.user
        name, identity = self._start.project
        return ProjectUser(name, identity, self._services.project_users)

    def request(self, account: Account) -> Request | None:
        """None until its files are in place and there is a lease. May raise `StartError`."""
        if account.uid == 0 and self._start.is_project_user:
            raise StartError(
                f"A project's OS user cannot be root, as {account.name!r} is on this node"
            )
        self._run_folder.prepare(account)
        if self._start.inputs and not self._has_inputs(self._start.inputs, account):
            return None
        environment = partial(self._run_folder.environment, account)
        start = self._start = placeholders.filled(self._start, environment)
        if (command := self._command(account)) is None or not self._services.has_lease():
            return None
        env = environment(start.env) | {MARKER: self._tree.marker}
        if start.command and start.hides_command and _knows_eval(command[0]):
            env[_COMMAND_VARIABLE], command[-1] = command[-1], _HIDDEN_COMMAND
        confinement = self._confinement()
        cgroup, next_cgroup = self._services.trees.route_spawner(self._tree)
        request = Request(
            argv=command,
            env=env,
            stdin=start.stdin,
            workdir=self._run_folder.working_folder(start.workdir, home=env["HOME"]),
            control=self._run_folder.control,
            cgroup=cgroup,
            next_cgroup=next_cgroup,
            user=account.name,
            uid=account.uid,
            gid=account.gid,
            groups=account.groups,
            lease_until=self._services.lease_until(),
            is_unlisted=account.is_unlisted,
            confinement=confinement,
        )
        return routines.prepare(request, start.routine, start.masked) if start.routine else request

    def clear_up(self) -> None:
        if self._script and self._wake:
            self._services.scripts.release(self._script, self._wake)
        self._wake = None  # It refers to the attempt, and a cycle would delay freeing that.
        if not self._is_taking_inputs:
            self._run_folder.remove(may_serve_again=not self._start.inputs)

    def _has_inputs(self, fetched: str, account: Account) -> bool:
        if self._inputs_error:
            raise StartError(self._inputs_error)
        if self._inputs_error is None and not self._is_taking_inputs:
            self._is_taking_inputs, folder = True, self._run_folder
            work = partial(inputs.hand_over, fetched, folder.staging, folder.inputs, account)
            self._services.loop.in_thread(work, self._on_inputs)
        return not self._is_taking_inputs

    def _on_inputs(self, error: str) -> None:
        self._is_taking_inputs, self._inputs_error = False, error
        if self._wake:
            self._wake()
        else:  # The attempt has ended meanwhile.
            self._run_folder.remove(may_serve_again=False)

    def _command(self, account: Account) -> list[str] | None:
        if self._start.routine is not None:
            return routines.COMMAND
        script = self._start.script
        if script is None:
            return [self._start.shell or "/bin/sh", "-c", self._start.command or ""]
        if self._script is None:
            assert self._wake
            self._script = self._services.scripts.acquire(script, account, self._wake)
        if self._script.error:
            raise StartError(self._script.error)
        return self._script.command(script) if self._script.ready else None

    def _confinement(self) -> tuple[str, dict[str, str]] | None:
        if (protected := self._start.protected) is None:
            return None
        if not self._services.confinement:
            raise StartError("This node's kernel cannot confine the task")
        script = {str(self._script.path.parent): "read"} if self._script else {}
        return self._services.confinement, protected | self._run_folder.access() | script


def _knows_eval(shell: str) -> bool:
    return shell.rpartition("/")[2] in ("sh", "ash", "bash", "dash", "ksh", "zsh")
