"""Which nodes report a task's files and boots. A run then goes to the node that did."""

from django.db.models import QuerySet

from tickwork.common import capabilities
from tickwork.core.models import Listener, Node, Presence, Task
from tickwork.core.projects import trust
from tickwork.core.projects.grants import Grants
from tickwork.core.sql import targets
from tickwork.core.sql.needs import Needs
from tickwork.spec.resources import ResourceRequest

MOST_WATCHES = 100  # Of one project on one node, where each takes a process.


def tasks_at(node: Node, kind: str) -> QuerySet[Task]:
    """Those with this kind of event that name the node, or one of its groups."""
    own = targets.executed_by(node.name, node.group_names)
    listeners = Listener.objects.filter(kind=kind, target__in=own)
    tasks = Task.objects.filter(pk__in=listeners.values("task"), project__presence=Presence.HERE)
    return tasks.select_related("project", "definition").order_by("pk")


def obstacle(task: Task, node: Node) -> str:
    """Why one of the task's nodes reports nothing for it; empty if it does."""
    return lack_of_grants(task, node) or lack_of_means(task, node)


def lack_of_grants(task: Task, node: Node) -> str:
    job, grants = targets.job_of_events(task.spec), Grants.of(task.project)
    if not grants.has_user(job.user):
        return f"the {grants.lacks(f'the user {job.user}')}"
    if job.node is None and not grants.has_group(job.group):
        return f"the {grants.lacks(f'the group {job.group}')}"
    if grants.groups is not None and not any(map(grants.has_group, node.group_names)):
        return f"the {grants.lacks(f'a group with the node {job.node}')}"
    return ""


def lack_of_means(task: Task, node: Node) -> str:
    """Why the node would never take the task's runs."""
    job = targets.job_of_events(task.spec)
    if job.user and job.user not in node.allowed_users:
        return f"node {node.name} does not allow the user {job.user} (see --allow-user)"
    if node.is_unprotected and (why := trust.objections([task.definition_id])[task.definition_id]):
        return trust.explain(why, f"node {node.name}")
    if task.spec.steps:
        return ""
    if not (amount := ResourceRequest.of(task.spec).amount).fits(node.offer):
        return f"node {node.name} does not offer {amount.beyond(node.offer)}"
    if not node.has(capability := Needs().of(task.spec, task.project_id)):
        return f"node {node.name} does not have {capabilities.lack_of(capability)}"
    return ""
