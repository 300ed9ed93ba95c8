import os
from datetime import timedelta

import pyotp
import pytest
from django.contrib.auth.models import User

from settings import environment
from tickwork.common.errors import Conflict
from tickwork.core.accounts import totp
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import secrets
from tickwork.core.maintenance import rotation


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
