"""From an attempt's order to the spawner's request: its user, folders, script and variables."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from trigger.runner.bundles import recipes
from trigger.runner.bundles.needs import Needs, python_in
from trigger.runner.bundles.provision import Client, Provided, Provision, Shared, Wish
from trigger.runner.errors import StartError
from trigger.runner.isolation.accounts import Account, User, refuse_root
from trigger.runner.isolation.project_users import ProjectUser
from trigger.runner.process_trees.trees import MARKER, Tree
from trigger.runner.protocol import Start
from trigger.runner.services import Services
from trigger.runner.starts import inputs, placeholders, routines
from trigger.runner.starts.execute import Request
from trigger.runner.starts.script_metadata import inline_metadata
from trigger.runner.starts.scripts import Copy
from trigger.runner.starts.workspace import RunFolder

if TYPE_CHECKING:
    from trigger.runner.containers.images import Image

# Every user can read a process's arguments, but only its own user its environment.
_COMMAND_VARIABLE = "TICKWORK_COMMAND"
_HIDDEN_COMMAND = f'eval "unset {_COMMAND_VARIABLE}; ${_COMMAND_VARIABLE}"'
_SYSTEM_PYTHONS = ("/usr/bin/python", "/usr/local/bin/python", "/bin/python")


class Preparation:
    def __init__(
        self,
        start: Start,
        run_folder: RunFolder,
        tree: Tree,
        services: Services,
        wake: Callable[[], None],
    ) -> None:
        if start.bundle:
            start = recipes.with_bundle(start, run_folder.bundle)
        self._start = self._unfilled = start
        self._run_folder = run_folder
        self._tree = tree
        self._services = services
        self._wake: Callable[[], None] | None = wake
        self._script: Copy | None = None
        self._provision: Provision | None = None
        self._image: Image | None = None
        self._is_taking_inputs = False
        self._inputs_error: str | None = None  # Empty once they are in place.

    @property
    def user(self) -> User:
        if self._start.user or not self._start.project:
            return self._start.user
        name, identity = self._start.project
        return ProjectUser.of_node(name, identity, self._services.node_folder)

    @property
    def is_building(self) -> bool:
        return bool(self._provision and self._provision.is_building)

    def use_image(self, image: Image) -> None:
        """Its variables lie under the task's. The rules of confinement become its mounts."""
        if self._image is None:
            self._image, env = image, image.task_env | self._start.env
            mounts = self._start.protected or {}  # Only a build's order has any.
            self._start = self._unfilled = replace(self._start, env=env, protected=mounts)

    @property
    def images_workdir(self) -> str | None:
        """Where it starts if it names no folder, has no bundle, and its image names one."""
        if not self._image or self._start.workdir or self._start.bundle:
            return None
        return None if self._image.workdir == "/" else self._image.workdir

    def request(self, account: Account, attempt: Client) -> Request | None:
        """None until its files are in place and there is a lease. May raise `StartError`."""
        refuse_root(account, is_project_user=self._start.is_project_user)
        if self._image:  # A container does not have the node's home folders.
            account = account._replace(home=None)
        self._run_folder.prepare(account)
        if self._start.event_body is not None:
            self._run_folder.give_event_body(self._start.event_body, account)
        if self._start.inputs and not self._has_inputs(self._start.inputs, account):
            return None
        environment = partial(self._run_folder.environment, account)
        start = self._start = placeholders.filled(self._start, environment)
        if (command := self._command(account)) is None:
            return None
        env = environment(start.env) | {MARKER: self._tree.marker}
        workdir = self.images_workdir or self._run_folder.working_folder(
            start.workdir, home=env["HOME"]
        )
        provided = None
        if start.bundle or self._scripts_needs():
            workdir = self._run_folder.bundle if start.bundle and not start.workdir else workdir
            if not (provided := self._provided(account, attempt, workdir)):
                return None
            command, env = self._with(provided, command, env)
        if not self._services.has_lease():
            return None
        if start.command and start.hides_command and _knows_eval(command[0]):
            env[_COMMAND_VARIABLE], command[-1] = command[-1], _HIDDEN_COMMAND
        confinement = self._confinement(provided)
        cgroup, next_cgroup = self._services.trees.route_spawner(self._tree)
        request = Request(
            argv=command,
            env=env,
            stdin=start.stdin,
            workdir=workdir,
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

    def stop(self) -> None:
        if self._provision:
            self._provision.stop()

    def clear_up(self) -> None:
        if self._provision:
            self._provision.clear_up()
        if self._script and self._wake:
            self._services.scripts.release(self._script, self._wake)
        self._wake = None  # It refers to the attempt, and a cycle would delay freeing that.
        if not self._is_taking_inputs:
            has_more = self._start.inputs or self._start.bundle or self._start.container
            self._run_folder.remove(may_serve_again=not has_more)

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

    def _interpreter(self) -> list[str]:
        """That of its script, whose first line may name the machine's Python out of habit."""
        assert self._script
        assert self._start.script
        if words := self._start.script.interpreter:
            return words
        return [
            word.rpartition("/")[2] if word.startswith(_SYSTEM_PYTHONS) else word
            for word in self._script.interpreter
        ]

    def _scripts_needs(self) -> Needs | None:
        """A command for Python, too, is a script. One that `uv run` starts sees to itself."""
        start = self._start
        if not start.cache:
            return None
        if self._script and start.script:
            name, block = start.script.name, self._script.metadata
        else:
            name, block = "its command", inline_metadata((start.command or "").encode())
        is_for_python = block and python_in(self._program())
        return Needs(name, blocks=(block,)) if is_for_python else None

    def _program(self) -> str:
        return " ".join(self._interpreter()) if self._script else self._start.shell or ""

    def _provided(self, account: Account, attempt: Client, workdir: str) -> Provided | None:
        copy = self._run_folder.bundle
        if self._provision is None:
            wish = Wish(
                words=f"{self._program()} {self._start.command or ''}",
                folder=workdir.removeprefix(copy),
                needs=self._scripts_needs(),
                variables=recipes.Variables.of(
                    self._unfilled, partial(self._run_folder.environment, account)
                ),
                image=self._image.id if self._image else "",
            )
            services = self._services
            shared = Shared(services.loop, services.copies, services.builds)
            self._provision = Provision(self._start, wish, account, shared, attempt)
        if (provided := self._provision.result) and provided.error:
            raise StartError(provided.error)
        if provided and provided.copy:
            os.rename(provided.copy, copy)  # noqa: PTH104
            provided.copy = None
        return provided

    def _with(
        self, provided: Provided, command: list[str], env: dict[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        if self._script and self._start.bundle:  # It lies elsewhere, but is written for the bundle.
            env["PYTHONPATH"] = f"{self._run_folder.bundle}:{env['PYTHONPATH']}"
        if not provided.environment:
            return command, env
        if self._script:
            words = self._interpreter()
            command = [*words, *command[len(words) :]]
        return command, recipes.with_environment(env, str(provided.environment))

    def _confinement(self, provided: Provided | None) -> tuple[str, dict[str, str]] | None:
        if (protected := self._start.protected) is None:
            return None
        if not (self._services.confinement or self._image):
            raise StartError("This node's kernel cannot confine the task")
        script = {str(self._script.path.parent): "read"} if self._script else {}
        built = dict.fromkeys(map(str, provided.readable), "read") if provided else {}
        return self._services.confinement, protected | self._run_folder.access() | script | built


def _knows_eval(shell: str) -> bool:
    return shell.rpartition("/")[2] in ("sh", "ash", "bash", "dash", "ksh", "zsh")
