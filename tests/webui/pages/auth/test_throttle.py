from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from django.db import connection
from django.test import Client

from settings import sign_in
from tests.support.logins import heard_signals
from tests.webui.pages.support import words
from tickwork.core.accounts import access, throttle
from tickwork.core.db.clock import database_now
from tickwork.core.models.access import Guesses

RIGHT = "analytical-engine"


def try_password(password, name="ada", address="192.0.2.1", client=None, **headers):
    form = {"username": name, "password": password}
    return (client or Client()).post("/login", form, REMOTE_ADDR=address, headers=headers)


def use_up_account(name="ada"):
    for number in range(throttle.PASSWORDS_PER_ACCOUNT):
        assert try_password("wrong", name, f"198.51.100.{number}").status_code == 200


@pytest.fixture
def spray(ada, monkeypatch):
    monkeypatch.setattr(throttle, "PASSWORDS_PER_ADDRESS", 3)

    def spray(**origin):
        for number in range(3):
            assert try_password("wrong", f"user-{number}", **origin).status_code == 200

    return spray


@pytest.mark.parametrize("name", ["ada", "nobody"])
def test_an_account_takes_ten_guesses_from_all_addresses_whether_or_not_it_exists(ada, name):
    use_up_account(name)

    with heard_signals() as heard:
        page = try_password(RIGHT, name.upper())

    assert (page.status_code, heard) == (429, [("failed", name.upper())])
    assert 0 < int(page["Retry-After"]) <= 900
    assert "too many wrong tries" in words(page)


@pytest.mark.mysql
def test_the_spellings_that_mysql_takes_for_one_name_share_an_allowance(ada):
    use_up_account()

    assert try_password(RIGHT, "adá").status_code == 429


def test_the_wait_ends_and_leaves_nothing_behind(ada):
    use_up_account()
    Guesses.objects.update(expires_at=database_now())

    assert try_password(RIGHT).status_code == 302
    assert [row.count for row in Guesses.objects.all()] == [0, 0]


def test_strangers_cannot_lock_out_a_browser_that_has_signed_in_before(client, spray):
    try_password(RIGHT, client=client)
    client.post("/logout")
    use_up_account()
    spray()

    assert try_password(RIGHT, client=client).status_code == 302
    assert try_password("wrong", "user-0", client=client).status_code == 429
    tries = [try_password("wrong", client=client).status_code for _ in range(11)]
    assert tries == [200] * 10 + [429]


def test_the_admin_link_ends_a_lock_out(ada):
    use_up_account()

    Client().post(urlsplit(access.create_admin_link()).path, {"username": "ada", "password": RIGHT})

    assert try_password(RIGHT).status_code == 302


@pytest.mark.parametrize(
    ("address", "same", "other"),
    [("192.0.2.1", "192.0.2.1", "192.0.2.2"), ("2001:db8::1", "2001:db8::2", "2001:db8:1::1")],
)
def test_an_address_is_limited_over_all_accounts(spray, address, same, other):
    spray(address=address)

    assert try_password(RIGHT, address=same, x_forwarded_for=other).status_code == 429
    assert try_password(RIGHT, address=other).status_code == 302


def test_behind_a_trusted_proxy_only_the_guesser_is_limited(spray, settings, monkeypatch):
    monkeypatch.setenv("TICKWORK_TRUSTED_PROXIES", "192.0.2.1")
    settings.TICKWORK_TRUSTED_PROXIES = sign_in.trusted_proxies()
    spray(x_forwarded_for="203.0.113.1")
    spray()

    assert try_password(RIGHT, x_forwarded_for="203.0.113.1").status_code == 429
    assert try_password(RIGHT, x_forwarded_for="203.0.113.2").status_code == 302
    assert try_password(RIGHT).status_code == 302


def test_behind_a_proxy_that_was_not_named_no_address_is_limited(spray, monkeypatch):
    monkeypatch.setenv("TICKWORK_PUBLIC_URL", "http://cron.example.com")
    spray()

    assert try_password(RIGHT).status_code == 302


def test_a_burst_on_many_connections_gets_no_more_guesses(project):
    allowance, now, checked = throttle.for_codes("ada"), database_now(), []

    def guess(_):
        try:
            return throttle.guess([allowance], lambda: checked.append("one"), now)
        except throttle.Throttled:
            return "throttled"
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(guess, range(16)))

    assert (len(checked), answers.count("throttled")) == (5, 11)


def test_a_strange_name_is_only_refused(ada):
    for name in ("", "a\0", "a" * 5000, "🙂"):
        assert try_password(RIGHT, name).status_code == 200
