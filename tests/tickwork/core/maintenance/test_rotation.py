import os
from datetime import timedelta

import pyotp
import pytest
from django.contrib.auth.models import User

from settings import environment
from tests.support.domain import define
from tests.support.teams import api_as, console_as
from tickwork.common.errors import Conflict
from tickwork.core.accounts import totp
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import secrets
from tickwork.core.maintenance import rotation
from tickwork.core.models import Watch
from tickwork.core.planning.watched_jobs import pings


@pytest.fixture
def use_code(project):
    """A project has a secret and Ada has TOTP. Call it to have her next code accepted."""
    ada, app, now = User.objects.create_user("ada"), pyotp.TOTP(totp.new_secret()), database_now()
    totp.turn_on(ada, app.secret, app.at(now), now)
    secrets.save(project, "KEY", {"value": "hush-hush"}, by="ada", now=now)
    later = now + timedelta(hours=1)
    return lambda: totp.confirm(ada, app.at(later), later)


def test_totp_secrets_move_to_the_new_key(use_code, monkeypatch):
    monkeypatch.setenv("TICKWORK_SECRET_KEY_FALLBACKS", os.environ["TICKWORK_SECRET_KEY"])
    monkeypatch.setenv("TICKWORK_SECRET_KEY", "the new key")

    assert [rotation.rotate(), rotation.rotate()] == [(2, 2), (2, 0)]

    monkeypatch.delenv("TICKWORK_SECRET_KEY_FALLBACKS")
    use_code()


def test_one_that_cannot_be_read_stops_it_before_a_key_is_generated(
    use_code, monkeypatch, tmp_path
):
    monkeypatch.setenv("TICKWORK_HOME", str(tmp_path))
    monkeypatch.delenv("TICKWORK_SECRET_KEY")
    monkeypatch.delenv("TICKWORK_DATABASE_URL", raising=False)
    key = environment.secret_key()

    with pytest.raises(Conflict, match=r"1 of 1 TOTP secrets .* that of ada"):
        rotation.rotate()

    assert environment.secret_key() == key


def test_a_ping_url_is_encrypted_and_outlasts_a_rotation_and_a_lost_key(project, monkeypatch):
    define(command=None, cron="@daily", ping={})
    api, job, now = api_as(project, "editor"), "/projects/default/tasks/job", database_now()
    key = (url := api.get(job)["ping_url"])[-36:]
    assert key not in str(Watch.objects.values().get())

    monkeypatch.setenv("TICKWORK_SECRET_KEY_FALLBACKS", os.environ["TICKWORK_SECRET_KEY"])
    monkeypatch.setenv("TICKWORK_SECRET_KEY", "the new key")
    assert [rotation.rotate(), rotation.rotate()] == [(1, 1), (1, 0)]
    monkeypatch.delenv("TICKWORK_SECRET_KEY_FALLBACKS")
    assert api.get(job)["ping_url"] == url

    monkeypatch.setenv("TICKWORK_SECRET_KEY", "a third, with the second lost")
    assert pings.receive([pings.Ping("default", key, "success", now)], now) == [pings.Answer.TAKEN]
    assert api.get(job)["ping_url"] is None
    assert "cannot be shown" in console_as(project, "editor").get("/tasks/job").text
    with pytest.raises(Conflict, match=r"1 of 1 ping URLs .* default/job"):
        rotation.rotate()
    assert api.post(f"{job}/ping-url")["ping_url"]
    assert rotation.rotate() == (1, 0)
