from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db.models import F
from django.test import Client

from tests.webui.api.support import Api, P
from tickwork.common.digests import digest
from tickwork.core.accounts import access, invitations, tokens, users
from tickwork.core.audit.audit_logins import MOST_FAILURES
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import secrets
from tickwork.core.models import AuditEntry, Secret

PASSWORD = "analytical-engine"


@pytest.fixture(autouse=True)
def ada(project, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return User.objects.create_superuser("ada", password=PASSWORD)


def sign_in(username, password, **headers):
    client = Client(REMOTE_ADDR="203.0.113.9")
    client.post("/login", {"username": username, "password": password}, headers=headers)
    return client


def logged(*columns):
    return list(AuditEntry.objects.order_by("pk").values_list(*columns))


def test_signing_in_and_out_and_failing_to_are_the_installations_entries():
    sign_in("ada", "wrong")
    sign_in("nobody", "wrong")
    client = sign_in("ada", PASSWORD, **{"X-Forwarded-For": "198.51.100.1"})
    client.post("/logout")
    client.post("/logout")

    assert logged("action", "actor", "subject") == [
        ("login.fail", "", "ada"),
        ("login.fail", "", "(unknown user)"),
        ("login.succeed", "ada", "ada"),
        ("login.end", "ada", "ada"),
    ]
    assert set(logged("project", "via", "address")) == {(None, "console", "203.0.113.9")}


def test_a_flood_of_failures_is_cut_short_and_hides_no_other(client):
    def fail(username, address="203.0.113.9"):
        client.post("/login", {"username": username, "password": "wrong"}, REMOTE_ADDR=address)

    for number in range(MOST_FAILURES + 3):
        fail(f"guess-{number}")
        AuditEntry.objects.update(at=F("at") + timedelta(hours=1))  # However slow the test is.

    assert len(logged("pk")) == MOST_FAILURES
    assert "not recorded" in AuditEntry.objects.latest("pk").after["note"]

    fail("ada")
    fail("guess", address="203.0.113.10")
    AuditEntry.objects.update(at=F("at") - timedelta(days=1))
    fail("guess")

    assert len(logged("pk")) == MOST_FAILURES + 3


def test_djangos_commands_for_users_leave_entries(monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda prompt: "difference-engine")

    call_command("createsuperuser", "--no-input", username="bob", email="bob@example.com")
    call_command("changepassword", "bob")
    User.objects.create_user("by-other-code")

    assert logged("action", "subject") == [("user.create", "bob"), ("password.change", "bob")]


def test_no_entry_holds_a_secret_a_token_or_a_password(project):
    master = tokens.create_for_superuser("deploy")
    api = Api(master)
    issued = api.post(f"{P}/tokens", {"name": "ci", "role": "admin"}, status=201)
    api.send("DELETE", f"{P}/tokens/{issued['id']}")
    api.send("PUT", f"{P}/secrets/KEY", {"value": "hush-first"})
    console = sign_in("ada", PASSWORD)
    console.post("/secrets/KEY", {"value": "hush-second"})
    ciphertext = Secret.objects.get().ciphertext
    secrets.rotate()
    env, http = {"PGPASSWORD": "hush-env"}, {"url": "http://a.test", "headers": {"A": "hush-head"}}
    steps = [{"name": "a", "command": "true", "env": env}, {"name": "b", "http": http}]
    api.send("PUT", f"{P}/tasks/flow", {"steps": steps, "defaults": {"env": env}})
    api.send("POST", f"{P}/runs", {"command": "true", "env": env, "secrets": ["KEY"]})
    api.send("DELETE", f"{P}/tasks/flow")
    sign_in("hush-typed-as-a-name", "hush-wrong")
    console.post("/account/password", {"password": PASSWORD, "new_password": "hush-changed"})
    link = access.create_admin_link().rpartition("/")[2]
    Client().post(f"/setup/{link}", {"username": "bob", "password": "hush-of-bob"})

    invitation = invitations.create(project, "cy", "viewer", by="ada", now=database_now())[1]
    Client().post(f"/join/{invitation}", {"password": "hush-of-a-newcomer"})
    reset = users.create_reset_link("bob", by="ada", now=database_now())
    Client().post(f"/reset/{reset}", {"password": "hush-reset-by-link"})

    everything = str(list(AuditEntry.objects.values()))
    keys = [master, issued["token"], link, invitation, reset]
    hashes = [user.password for user in User.objects.all()]

    assert {action for (action,) in logged("action")} >= {
        *("token.create", "token.revoke", "secret.create", "secret.update", "key.rotate"),
        *("task.create", "task.delete", "run.request", "login.fail", "login.succeed"),
        *("user.create", "user.reset_password", "invitation.accept", "password.change"),
    }
    assert "steps.a.env.PGPASSWORD" in everything
    for value in ("hush", PASSWORD, ciphertext, *keys, *map(digest, keys), *hashes):
        assert value not in everything
