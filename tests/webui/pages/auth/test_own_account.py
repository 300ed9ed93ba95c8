import re
from datetime import timedelta
from urllib.parse import urlsplit

import pyotp
import pytest
from django.contrib.auth.models import User
from django.test import Client

from tests.support.logins import audited, heard_signals, user_of
from tests.support.teams import make_project
from tests.webui.pages.support import count_queries, problems, words
from tickwork.core.accounts import access, totp
from tickwork.core.db.clock import database_now
from tickwork.core.models.access import Authenticator, Member, RecoveryCode
from webui.pages.auth import account_urls, accounts, logins, own_account

PASSWORD = "analytical-engine"
ADA = {"username": "ada", "password": PASSWORD}
SECRET = "JBSWY3DPEHPK3PXP" * 2


@pytest.fixture
def now(project, monkeypatch):
    """The pages' clock stands still, so no code grows old during a test."""
    now = database_now()
    for module in (accounts, logins, own_account):
        monkeypatch.setattr(module, "database_now", lambda: now)
    return now


@pytest.fixture
def recovery(ada, now):
    """Ada's recovery codes. She turned TOTP on a while ago."""
    then = now - timedelta(hours=1)
    return totp.turn_on(ada, SECRET, pyotp.TOTP(SECRET).at(then), then)


@pytest.fixture
def code(now):
    return pyotp.TOTP(SECRET).at(now)


def codes_on(page):
    return re.findall(r"\b(?:[a-z2-7]{4}-){3}[a-z2-7]{4}\b", words(page))


def sign_in_with(code):
    client = Client()
    client.post("/login", ADA)
    return client.post("/login/code", {"code": code})


def test_every_account_page_needs_a_login_and_no_project(client, project):
    paths = [f"/{route.pattern}" for route in account_urls.FOR_ANY_USER]
    for path in paths:
        assert client.get(path).url == client.post(path).url == f"/login?next={path}"

    client.force_login(User.objects.create_user("newcomer"))

    assert [client.get(path).status_code for path in paths] == [200] * 3
    assert 'href="/account"' in client.get("/").text


def test_the_page_lists_roles_in_a_fixed_number_of_queries(client, project):
    user = User.objects.create_user("grace")
    client.force_login(user)
    with_none = count_queries(client, "/account")
    for name in ("blue", "red"):
        Member.objects.create(project=make_project(name), user=user, role="editor")

    assert count_queries(client, "/account") == with_none
    assert "blue : editor red : editor" in words(client.get("/account"))


def test_a_new_password_keeps_this_session_and_ends_the_others(console, ada):
    other = Client()
    other.force_login(ada)
    form = {"password": PASSWORD, "new_password": "difference-engine"}

    assert "password is changed" in words(console.post("/account/password", form, follow=True))

    assert (user_of(console), user_of(other)) == (ada, None)
    assert User.objects.get().check_password("difference-engine")
    assert audited("ada") == ["password.change"]


def test_a_wrong_or_weak_password_changes_nothing_and_guesses_are_limited(console):
    def change(old, new="difference-engine"):
        return console.post("/account/password", {"password": old, "new_password": new})

    assert "too short" in problems(change(PASSWORD, "short"))["new_password"]
    for _ in range(10):
        assert problems(change("wrong")) == {"password": "That is not your password."}
    assert change(PASSWORD).status_code == 429
    assert User.objects.get().check_password(PASSWORD)


def test_turning_totp_on_takes_the_password_and_a_code(console, ada, now):
    other = Client()
    other.force_login(ada)
    secret = re.search(r'name="secret" value="(\w+)"', console.get("/account/two-step").text)[1]
    app = pyotp.parse_uri(totp.setup_uri(ada, secret))
    form = {"secret": secret, "code": app.at(now), "password": PASSWORD}
    for field in ("code", "password"):
        page = console.post("/account/two-step", form | {field: "é"})
        assert (list(problems(page)), secret in page.text, totp.is_on(ada)) == (
            [field],
            True,
            False,
        )

    codes = codes_on(console.post("/account/two-step", form))

    assert (app.issuer, app.name, len(set(codes))) == ("Tickwork", "ada", 10)
    assert (user_of(console), user_of(other)) == (ada, None)
    stored = str([*Authenticator.objects.values(), *RecoveryCode.objects.values()])
    assert secret not in stored
    assert codes[0].replace("-", "") not in stored
    assert "used already" in words(sign_in_with(form["code"]))
    assert "is on already" in words(console.post("/account/two-step", form, follow=True))


def test_a_password_alone_signs_nobody_in(client, ada, recovery, code):
    with heard_signals() as heard:
        assert client.post("/login?next=/runs", ADA).url == "/login/code"
        assert client.get("/account").status_code == 302
        client.post("/login/code", {"code": "wrong"})
        assert client.post("/login/code", {"code": f"{code[:3]} {code[3:]}"}).url == "/runs"

    assert heard == [("failed", "ada"), ("in", "ada")]
    assert user_of(client) == ada


def test_a_code_alone_signs_nobody_in(client, recovery, code):
    assert client.post("/login/code", {"code": code}).url == "/login"


def test_a_code_of_either_kind_works_once(console, recovery, code):
    for once in (code, recovery[0].upper()):
        assert [sign_in_with(once).status_code for _ in range(2)] == [302, 200]

    assert "9 recovery codes left" in words(console.get("/account"))


def test_a_clock_may_be_off_by_one_period(recovery, now):
    codes = [pyotp.TOTP(SECRET).at(now + timedelta(seconds=off)) for off in (-60, 60, -30, 30, 0)]

    tries = [sign_in_with(code).status_code for code in codes]

    assert tries == [200, 200, 302, 302, 200]


def test_codes_get_five_guesses_however_often_the_password_is_given(recovery, code):
    assert [sign_in_with("wrong").status_code for _ in range(5)] == [200] * 5

    assert sign_in_with(code).status_code == 429


@pytest.mark.parametrize("change", [{"password": "another"}, {"is_active": False}, None])
def test_the_first_step_lapses(client, recovery, code, now, monkeypatch, change):
    client.post("/login", ADA)
    if change:
        User.objects.update(**change)
    else:
        monkeypatch.setattr(logins, "database_now", lambda: now + timedelta(minutes=11))

    assert client.post("/login/code", {"code": code}).url == "/login"


def test_renewing_and_turning_off_take_the_password_and_a_code(console, ada, recovery, code):
    def manage(action, code, password=PASSWORD):
        form = {"action": action, "code": code, "password": password}
        return console.post("/account/two-step", form)

    assert list(problems(manage("turn_off", code, "wrong"))) == ["password"]
    renewed = codes_on(manage("renew", code))
    assert list(problems(manage("turn_off", recovery[0]))) == ["code"]

    manage("turn_off", renewed[0])

    assert audited("ada") == [
        *("totp.enable", "recovery_codes.renew", "recovery_codes.use", "totp.disable")
    ]
    assert Client().post("/login", ADA).url == "/"


def test_without_the_key_a_recovery_code_still_works(recovery, code, monkeypatch):
    monkeypatch.setenv("TICKWORK_SECRET_KEY", "another key")

    assert "Use a recovery code" in words(sign_in_with(code))
    assert sign_in_with(recovery[0]).status_code == 302


def test_the_admin_link_is_the_way_back_in_after_a_lost_device(client, recovery):
    client.post(urlsplit(access.create_admin_link()).path, ADA)

    assert audited("admin link") == ["user.reset_password", "totp.disable"]
    assert Client().post("/login", ADA).url == "/"
