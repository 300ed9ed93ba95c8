"""The check of all who have a socket open."""

from datetime import timedelta

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.utils import timezone

from tests.support.teams import console_as, make_project
from tickwork.core.accounts.actors import Rank
from tickwork.core.models import Member, Project
from tickwork.core.models.projects import Presence
from webui.http import viewers
from webui.http.viewers import Viewer, are_allowed


def viewer_of(name):
    session = console_as(make_project(name), "editor").cookies[settings.SESSION_COOKIE_NAME]
    return Viewer(session.value, {"project": name}, Rank.OPERATOR)


def session(viewer):
    return Session.objects.filter(pk=viewer.session_key)


def user(viewer):
    return User.objects.filter(pk=viewer.user_id)


LOSSES = {
    "signed-out": lambda viewer: session(viewer).delete(),
    "expired": lambda v: session(v).update(expire_date=timezone.now() - timedelta(seconds=1)),
    "emptied": lambda viewer: session(viewer).update(session_data=Session.objects.encode({})),
    "new-password": lambda viewer: user(viewer).update(password="another"),
    "deactivated": lambda viewer: user(viewer).update(is_active=False),
    "removed": lambda viewer: Member.objects.filter(user=viewer.user_id).delete(),
    "demoted": lambda viewer: Member.objects.filter(user=viewer.user_id).update(role="viewer"),
    "hidden": lambda v: Project.objects.filter(pk=v.project_id).update(presence=Presence.HIDDEN),
}


@pytest.mark.usefixtures("project")
def test_each_loss_of_access_is_seen_by_the_next_check(django_assert_num_queries):
    everyone = [viewer_of(name) for name in [*LOSSES, "kept"]]
    assert are_allowed(everyone) == are_allowed(everyone) == [True] * len(everyone)
    with django_assert_num_queries(3):
        assert all(are_allowed(everyone))

    for count, (name, lose) in enumerate(LOSSES.items(), 1):
        lose(everyone[count - 1])
        assert are_allowed(everyone) == [False] * count + [True] * (len(everyone) - count), name


@pytest.mark.usefixtures("project")
def test_an_old_answer_is_not_relied_on(monkeypatch):
    monkeypatch.setattr(viewers, "ANSWER_LASTS", 0)
    viewer = viewer_of("blue")
    assert are_allowed([viewer]) == are_allowed([viewer]) == [True]

    monkeypatch.setattr(viewers, "actor_of", lambda user: None)

    assert are_allowed([viewer]) == [False]
