from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command

from tests.webui.pages.support import problems, words
from tickwork.core.accounts import access

ADA = {"username": "ada", "password": "analytical-engine"}


def is_signed_in(client):
    return client.get("/tasks").status_code == 200


@pytest.fixture
def link(project):
    return urlsplit(access.create_admin_link()).path


def test_signed_out_the_root_leads_to_one_form(client, ada):
    page = client.get("/", follow=True)
    assert page.text.count("<form") == 1

    answer = client.post(page.redirect_chain[-1][0], ADA, follow=True)

    assert answer.redirect_chain[-1][0] == "/"


def test_signing_in_returns_to_the_page_that_was_asked_for(client, ada):
    assert client.post(client.get("/runs?state=failed").url, ADA).url == "/runs?state=failed"


def test_a_wrong_password_keeps_the_name_and_is_not_shown(client, ada):
    page = client.post("/login", {"username": "ada", "password": "difference-engine"})

    assert "The user name or the password is wrong." in words(page)
    assert 'value="ada"' in page.text
    assert "difference-engine" not in page.text
    assert not is_signed_in(client)


def test_a_user_from_createsuperuser_gets_in(client, project, monkeypatch):
    monkeypatch.setenv("DJANGO_SUPERUSER_PASSWORD", ADA["password"])
    call_command("createsuperuser", "--noinput", "--username=ada", "--email=ada@example.com")

    client.post("/login", ADA)

    assert is_signed_in(client)


def test_only_an_active_user_gets_in_or_stays_in(console):
    User.objects.update(is_active=False)

    assert not is_signed_in(console)
    assert console.post("/login", ADA).status_code == 200


def test_signing_out_takes_a_post(console):
    assert console.get("/logout").status_code == 405
    assert console.post("/logout").url == "/login"
    assert not is_signed_in(console)


def test_the_link_creates_an_admin_signs_them_in_and_works_once(client, link):
    assert "Create the first admin" in words(client.get(link))

    assert client.post(link, ADA).url == "/tasks"

    assert is_signed_in(client)
    assert client.post(link, ADA | {"username": "eve"}).status_code == 404
    assert [user.username for user in User.objects.all()] == ["ada"]


def test_the_link_resets_a_password(client, ada, link):
    client.post(link, ADA | {"password": "a-new-long-password"})

    assert User.objects.get().check_password("a-new-long-password")


def test_bad_input_is_marked_and_does_not_use_up_the_link(client, link):
    page = client.post(link, {"username": "a b", "password": "short"})

    assert set(problems(page)) == {"username", "password"}
    assert 'value="a b"' in page.text
    assert not User.objects.exists()
    assert client.get(link).status_code == 200
