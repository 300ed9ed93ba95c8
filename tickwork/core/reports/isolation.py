"""Which projects are not kept apart, because their tasks may execute as the same OS user."""

from collections import defaultdict

from tickwork.common import names
from tickwork.core.models import Project


def exposures() -> defaultdict[str, str]:
    """Why each project is not isolated from the others, by its name. Empty for one that is."""
    every = list(Project.objects.visible().order_by("name"))
    unbounded = [project.name for project in every if project.users is None]
    holders = defaultdict(list)
    for project in every:
        for user in _os_users(project):
            holders[user].append(project.name)
    found: defaultdict[str, str] = defaultdict(str)
    for project in every if len(every) > 1 else []:
        own = _os_users(project)
        sharers = ((u, other) for u in own for other in holders[u] if other != project.name)
        if shared := next(sharers, None):
            found[project.name] = "It shares the OS user {} with {}.".format(*shared)
        elif own and (other := next((name for name in unbounded if name != project.name), None)):
            found[project.name] = f"Tasks of {other} may name any OS user that a node allows."
    return found


def _os_users(project: Project) -> list[str]:
    """Those that another project could be given too. A generated user is in no node's accounts."""
    own = project.os_user or ("nobody" if project.name == names.DEFAULT else None)
    return sorted(filter(None, {own, *(project.users or [])}))
