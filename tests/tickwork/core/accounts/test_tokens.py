from datetime import timedelta

import pytest

from tickwork.common.errors import Invalid
from tickwork.core.accounts import tokens
from tickwork.core.db.clock import database_now
from tickwork.core.models import Token


def test_a_token_is_found_by_its_exact_secret_which_is_not_stored(project):
    secret = tokens.create_for_superuser("ci")
    assert tokens.find(secret).name == "ci"
    assert secret[3:] not in str(list(Token.objects.values()))
    for wrong in ("", secret.swapcase(), secret + " ", "\ud800", Token.objects.get().digest):
        assert tokens.find(wrong) is None


def test_a_token_needs_a_good_name(project):
    with pytest.raises(Invalid, match="name"):
        tokens.create_for_superuser("my token")


def test_a_token_ends_when_it_expires(project):
    now = database_now()
    wish = tokens.TokenRequest(name="ci", role="viewer", expires_at=now + timedelta(days=1))
    _, secret = tokens.create(project, wish, by="ada", now=now)
    assert tokens.find(secret)

    Token.objects.update(expires_at=now)

    assert tokens.find(secret) is None
    with pytest.raises(Invalid, match="has passed"):
        tokens.create(project, wish, by="ada", now=now + timedelta(days=2))


def test_a_use_is_noted_once_a_minute(project):
    secret, first = tokens.create_for_superuser("ci"), database_now()
    noted = []
    for seconds in (0, 59, 60):
        tokens.note_use(tokens.find(secret), first + timedelta(seconds=seconds))
        noted.append((tokens.find(secret).last_used_at - first).seconds)

    assert noted == [0, 0, 60]


def test_a_token_stays_its_makers_after_the_one_that_made_it_is_revoked(project):
    def make(name, by):
        wish = tokens.TokenRequest(name=name, role="admin")
        return tokens.create(project, wish, by=by, now=database_now())[0]

    old = make("old", "ana")
    make("new", "token old")

    tokens.revoke(project, old.pk)

    assert Token.objects.get().created_by == "ana"
