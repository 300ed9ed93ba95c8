"""Whether those who have a socket open may still see its project.

That is asked several times a second for each, and the policy takes four queries to answer. So three
queries read, for all viewers together, the rows that its answer rests on. It is asked again only
about a viewer whose rows have changed, or whose answer is old.
"""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.http import HttpRequest
from django.utils import timezone

from tickwork.common.errors import NotFound
from tickwork.core.accounts.actors import Rank
from tickwork.core.db.database import id_list, retrying
from tickwork.core.models import Project
from webui import policy
from webui.http.credentials import actor_of

ANSWER_LASTS = 30.0


class Viewer:
    """The person behind one socket. `arguments` are those of its path."""

    # Once they have been allowed:
    project: Project
    rank: Rank

    def __init__(self, session_key: str, arguments: Mapping[str, Any], needed: Rank) -> None:
        self.session_key = session_key
        self.user_id = self.project_id = 0
        self._arguments, self._needed = arguments, needed
        self._allowed_with: object = None
        self._allowed_until = 0.0

    def is_allowed(self, rows: object) -> bool:
        """The rows were read before this call, so a change in between is seen by the next."""
        now, grounds = time.monotonic(), (self.user_id, self.project_id, rows)
        if grounds == self._allowed_with and now < self._allowed_until:
            return True
        if is_allowed := self._ask_policy():
            self._allowed_with, self._allowed_until = grounds, now + ANSWER_LASTS
        return is_allowed

    def _ask_policy(self) -> bool:
        request = HttpRequest()
        request.session = SessionStore(self.session_key)
        user = auth.get_user(request)
        if not (actor := actor_of(user)):
            return False
        try:
            self.project = policy.find_project(actor, self._arguments)
        except NotFound:
            return False
        self.user_id, self.project_id = user.pk or 0, self.project.pk
        self.rank = actor.rank_in(self.project)
        return self.rank >= self._needed


@retrying
def are_allowed(viewers: Sequence[Viewer]) -> list[bool]:
    keys = {viewer.session_key for viewer in viewers}
    unexpired = Session.objects.filter(pk__in=keys, expire_date__gt=timezone.now())
    sessions = dict(unexpired.values_list("pk", "session_data"))
    users = defaultdict(set)
    own = "password", "is_active", "is_superuser", "memberships__project", "memberships__role"
    found = User.objects.filter(pk__in=id_list({viewer.user_id for viewer in viewers}))
    for row in found.values_list("pk", *own):
        users[row[0]].add(row)
    seen = Project.objects.filter(pk__in=id_list({viewer.project_id for viewer in viewers}))
    projects = {row[0]: row for row in seen.values_list("pk", "presence")}
    return [
        viewer.session_key in sessions
        and viewer.is_allowed(
            (sessions[viewer.session_key], users[viewer.user_id], projects.get(viewer.project_id))
        )
        for viewer in viewers
    ]
