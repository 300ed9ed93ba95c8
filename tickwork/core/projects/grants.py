"""Where a project's work may execute, and as whom.

A definition is checked when it is saved. Each attempt is checked again as it starts, because a
grant can be withdrawn, and a node moved to other groups.
"""

import shlex
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from tickwork.common.errors import Unstartable
from tickwork.core.db.database import retrying
from tickwork.core.models import Attempt, Node, Project
from tickwork.core.sql import nodes as node_sql
from tickwork.core.sql import projects as project_sql
from tickwork.core.sql import targets
from tickwork.spec.kinds import RunKind
from tickwork.spec.run_options import Job, Problems
from tickwork.spec.task import Work

_NAMES_SHOWN = 10


class Grants(NamedTuple):
    name: str  # The project's.
    groups: list[str] | None  # None stands for any.
    users: list[str] | None
    os_user: str

    @classmethod
    def of(cls, project: Project) -> "Grants":
        return cls(project.name, project.groups, project.users, project.os_user)

    def has_group(self, group: str) -> bool:
        return self.groups is None or group in self.groups

    def has_user(self, user: str | None) -> bool:
        return self.users is None or user in (None, self.os_user, *self.users)

    def lacks(self, what: str) -> str:
        return f"project {self.name} is not granted {what}"


def projects_granted(groups: Collection[str]) -> list[int]:
    """The ids of those whose work may go to a node in these groups."""
    projects = Project.objects.only("name", "groups", "users", "os_user")
    return [each.pk for each in projects if any(map(Grants.of(each).has_group, groups))]


def problems(project: Project, work: Work) -> Problems:
    """What the definition names that its project may not use."""
    grants = Grants.of(project)
    if RunKind.of(work) is RunKind.WATCHED:  # It uses no node and no user until it is taken over.
        return
    if RunKind.of(work) is not RunKind.WORKFLOW:
        yield from _problems_of(work, grants, _usable_nodes(grants, [work]))
        return
    # A workflow executes nothing itself: its own options count where a step inherits them.
    jobs = work.step_jobs()
    nodes = _usable_nodes(grants, jobs.values())
    for name, job in jobs.items():
        for field, problem in _problems_of(job, grants, nodes):
            yield "steps", f"Step {name!r}: {field}: {problem}"


def _problems_of(job: Job, grants: Grants, nodes: Collection[str]) -> Problems:
    if grants.groups is not None:
        wanted = job.group if job.node is None else "GROUP"
        choice = _choice("groups", grants.groups) or _how_to_grant(grants, "--group", wanted)
        if job.node is None and not grants.has_group(job.group):
            yield "group", f"The {grants.lacks(f'the group {job.group}')}. {choice}"
        elif job.node is not None and job.node not in nodes:
            # The same words whether or not there is such a node: this project must not learn that.
            yield "node", f"The {grants.lacks(f'a group with the node {job.node}')}. {choice}"
    if job.user is not None and not grants.has_user(job.user):
        users = {grants.os_user, *(grants.users or [])} - {""}
        choice = _choice("users", users) or _how_to_grant(grants, "--user", job.user)
        yield "user", f"The {grants.lacks(f'the user {job.user}')}. {choice}"


def _usable_nodes(grants: Grants, jobs: Collection[Job]) -> set[str]:
    named = {job.node for job in jobs if job.node}
    if not (named and grants.groups):
        return set()
    nodes = Node.objects.filter(name__in=named, groups__name__in=grants.groups)
    return set(nodes.values_list("name", flat=True))


def _how_to_grant(grants: Grants, option: str, name: str) -> str:
    """Only for a project that has none of the kind, as the option replaces the whole list."""
    command = shlex.join(["tickwork", "projects", "edit", grants.name, option, name])
    return f"Ask a superuser to run: {command}"


def _choice(kind: str, granted: Collection[str]) -> str:
    if not granted:
        return ""
    more = ", ..." if len(granted) > _NAMES_SHOWN else "."
    return f"Its {kind}: {', '.join(sorted(granted)[:_NAMES_SHOWN])}{more}"


class GrantCheck:
    """Checks a batch of one node's attempts, which share its queries."""

    def __init__(self, attempts: Collection[Attempt]) -> None:
        self._project_ids = {attempt.run.project_id for attempt in attempts}
        self._node_ids = {attempt.node_id for attempt in attempts if attempt.node_id}

    def admit(self, attempt: Attempt) -> Project:
        """Its project. Raises `Unstartable` unless that one's grants cover the attempt."""
        project = self._projects[0][attempt.run.project_id]
        grants, spec = Grants.of(project), attempt.run.definition.spec
        if not grants.has_user(spec.user):
            raise Unstartable(f"the {grants.lacks(f'the user {spec.user}')}")
        if grants.groups is None:
            return project
        # A retry goes where its task now points, which need not be where its definition does.
        target = targets.of_spec(spec) if attempt.number == 1 else targets.of_run(attempt.run)
        kind, _, name = target.partition(":")
        if kind != "node" and not grants.has_group(name):
            raise Unstartable(f"the {grants.lacks(f'the group {name}')}")
        if self._node_groups.isdisjoint(grants.groups):
            raise Unstartable(f"the {grants.lacks('any group of this node')}")
        return project

    @property
    def is_shared(self) -> bool:
        """Whether the installation has more than one project."""
        return self._projects[1]

    @cached_property
    def _projects(self) -> tuple[dict[int, Project], bool]:
        return retrying(project_sql.load_projects)(self._project_ids)

    @cached_property
    def _node_groups(self) -> set[str]:
        return retrying(node_sql.groups_of_nodes)(self._node_ids)
