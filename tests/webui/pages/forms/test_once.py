"""A form that is sent twice takes effect once, and gets its first answer again."""

import copy
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import OperationalError, connection, transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from tests.support.domain import define
from tests.support.waiting import wait_until
from tests.webui.audit.test_every_change import CHANGE_NOTHING, PAGES, Scene, carried
from tests.webui.pages.support import file_of, form_values, shown_once, words
from tickwork.core.accounts import access, invitations, sent_forms, totp, users
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts
from tickwork.core.maintenance.retention import housekeeping
from tickwork.core.models import AuditEntry, Run, SentForm, Token
from tickwork.core.planning import hold
from tickwork.core.store import blobs
from tickwork.core.submitting import requests
from webui import policy
from webui.server import once

PASSWORD = "analytical-engine"
TOKEN = {"name": "ci", "role": "viewer", "life": "Never"}


def browser(user=None):
    client = Client(enforce_csrf_checks=True)
    if user:
        client.force_login(user)
    return client


def twin(client):
    """The same browser, before it has had an answer that is still on its way."""
    other = browser()
    other.cookies = copy.deepcopy(client.cookies)
    return other


def token_on(client, path="/login"):
    """The hidden field of a page that was just opened."""
    found = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(path).text)
    return {"csrfmiddlewaretoken": found[1]}


def seen(response):
    return response.status_code, response.get("Location"), response.text


@pytest.fixture
def tab(ada):
    return browser(ada)


def test_every_form_of_a_project_takes_effect_once(project, tab):
    scene, faults = Scene(project), {}
    for name, case in PAGES.items():
        with transaction.atomic():
            if case.held:
                hold.hold(by="setup")
            path = reverse(name, args=scene.arguments(case))
            form = form_values(tab.get(path)) | token_on(tab)
            if name in ("import_crontab", "backfill"):
                form |= carried(tab.post(path, form | scene.body(case)))
            last = AuditEntry.objects.latest("pk").pk
            first, second = (tab.post(path, form | (scene.body(case) or {})) for _ in range(2))
            actions = [entry.action for entry in AuditEntry.objects.filter(pk__gt=last)]
            if actions != [case.action] or seen(first) != seen(second):
                faults[name] = actions, first.status_code, second.status_code
            transaction.set_rollback(True)
    assert faults == {}


def code_for(secret):
    return totp._generator(secret).generate(int(database_now().timestamp())).decode()


def sign_in(ada, project):
    return browser(), "/login", {"username": "ada", "password": PASSWORD}


def give_code(ada, project):
    secret, client = totp.new_secret(), browser()
    codes = totp.turn_on(ada, secret, code_for(secret), database_now())
    client.post("/login", token_on(client) | {"username": "ada", "password": PASSWORD})
    return client, "/login/code", {"code": codes[0]}


def become_admin(ada, project):
    path = f"/setup/{access.create_admin_link().rpartition('/')[2]}"
    return browser(), path, {"username": "bob", "password": PASSWORD}


def join(ada, project):
    _, secret = invitations.create(project, "bob", "viewer", by="ada", now=database_now())
    return browser(), f"/join/{secret}", {"password": PASSWORD}


def reset(ada, project):
    secret = users.create_reset_link("ada", by="ada", now=database_now())
    return browser(), f"/reset/{secret}", {"password": "difference-engine"}


def change_password(ada, project):
    return (
        browser(ada),
        "/account/password",
        {"password": PASSWORD, "new_password": "jacquard-loom"},
    )


def turn_on_totp(ada, project):
    secret = totp.new_secret()
    form = {"secret": secret, "code": code_for(secret), "password": PASSWORD}
    return browser(ada), "/account/two-step", form


SIGNING_IN = {
    "login": sign_in,
    "login/code": give_code,
    "setup/<secret>": become_admin,
    "join/<secret>": join,
    "reset/<secret>": reset,
    "account/password": change_password,
    "account/two-step": turn_on_totp,
}


@pytest.mark.parametrize("prepare", SIGNING_IN.values())
def test_a_form_that_renews_the_session_gives_it_again(ada, project, prepare):
    client, path, form = prepare(ada, project)
    form |= token_on(client)
    unanswered = twin(client)
    first = client.post(path, form)
    entries = AuditEntry.objects.count()

    # With the cookies from before the first answer, and with those that it gave.
    for each in (unanswered, client):
        assert seen(each.post(path, form)) == seen(first)
        assert each.get("/account").status_code == 200
        assert each.cookies["tickwork_session"].value == first.cookies["tickwork_session"].value
        assert each.cookies["tickwork_session"]["httponly"]
    assert first.status_code == 302 or "recovery codes" in words(first).lower()
    assert AuditEntry.objects.count() == entries


def test_to_sign_out_ends_the_repeats_of_a_sign_in(ada):
    client = browser()
    form = token_on(client) | {"username": "ada", "password": PASSWORD}
    client.post("/login", form)
    leaving = token_on(client)
    assert seen(client.post("/logout", leaving)) == seen(client.post("/logout", leaving))

    assert client.post("/login", form).status_code == 403
    assert client.get("/account").status_code == 302


def test_no_route_that_takes_a_form_is_left_out(console):
    def routes(resolver):
        for each in resolver.url_patterns:
            if not isinstance(each, URLResolver):
                yield each
            elif not str(each.pattern):
                yield from routes(each)

    taking = {
        route.name if route.name in policy.PAGES else str(route.pattern)
        for route in routes(get_resolver())
        if console.post("/" + re.sub(r"<.*?>", "1", str(route.pattern))).status_code != 405
    }
    no_forms = {"account", "hooks/<project>/<task>"}
    assert taking - CHANGE_NOTHING - no_forms == {*PAGES, *SIGNING_IN, "logout"}


def test_a_new_intent_or_other_content_is_carried_out(tab):
    define(params={"day": {}})
    path, page = "/tasks/job/run-with", token_on(tab)

    for day in ("mon", "mon", "tue", "tue", "mon"):
        tab.post(path, page | {"param_day": day})
    assert Run.objects.count() == 3

    tab.post(path, token_on(tab) | {"param_day": "mon"})
    assert Run.objects.count() == 4
    for _ in range(2):  # The script's intent outlasts the page's token.
        answer = tab.post(path, token_on(tab) | {"param_day": "mon", "intent": "x"}, follow=True)
    assert Run.objects.count() == 5
    assert once.REPEATED in words(answer)


def test_a_refusal_that_wrote_nothing_is_not_repeated(tab):
    page = token_on(tab)
    assert tab.post("/tasks/job/run-with", page).status_code == 404
    assert not SentForm.objects.exists()
    define()
    assert tab.post("/tasks/job/run-with", page).status_code == 302


def test_an_upload_is_known_by_its_content(project, tab):
    page, sent = token_on(tab), []
    for content in (b"echo 1", b"echo 1", b"echo 2"):
        tab.post(
            "/scripts", page | {"file": file_of(content=content)}, headers={"HX-Request": "true"}
        )
        sent.append(words(tab.get("/scripts")))
    assert "job.sh is stored as version 1" in sent[1]
    latest = scripts.find(project, "job.sh")
    assert (latest.number, b"".join(blobs.read(latest.blob_id))) == (2, b"echo 2")


def test_an_answer_is_for_its_own_browser_and_for_a_short_time(ada, tab, monkeypatch):
    form = token_on(tab) | TOKEN | {"intent": "x"}
    secret = shown_once(tab.post("/settings/tokens", form))
    [row] = SentForm.objects.all()
    assert row.answer.startswith("v1:")

    without_session = twin(tab)
    del without_session.cookies["tickwork_session"]
    for other in (browser(), browser(ada), without_session):
        assert secret not in other.post("/settings/tokens", form).text

    later = database_now() + sent_forms.ANSWER_KEPT_FOR
    monkeypatch.setattr(once, "database_now", lambda: later)
    assert once.UNKNOWN in words(tab.post("/settings/tokens", form))
    assert Token.objects.count() == 1
    housekeeping.tidy(later)
    assert SentForm.objects.get().answer == ""
    housekeeping.tidy(later + sent_forms.KEPT_FOR)
    assert not SentForm.objects.exists()


def test_a_failure_after_the_commit_is_not_carried_out_again(tab, monkeypatch):
    def unanswered_commit(*arguments, run_now=requests.run_now, **options):
        run_now(*arguments, **options)
        raise OperationalError("Lost connection")

    define()
    page = token_on(tab)
    monkeypatch.setattr(requests, "run_now", unanswered_commit)
    assert tab.post("/tasks/job/run", page).status_code == 503

    assert once.UNKNOWN in words(tab.post("/tasks/job/run", page))
    assert Run.objects.count() == 1


@pytest.mark.parametrize("is_patient", [True, False])
def test_a_repeat_waits_for_the_request_in_flight(tab, monkeypatch, is_patient):
    may_go_on, waiting, find = threading.Event(), set(), sent_forms.find

    def slowly(*arguments, run_now=requests.run_now, **options):
        assert may_go_on.wait(60)
        return run_now(*arguments, **options)

    def send(client):
        try:
            return client.post("/tasks/job/run", page)
        finally:
            connection.close()

    define()
    page = token_on(tab)
    monkeypatch.setattr(requests, "run_now", slowly)
    monkeypatch.setattr(sent_forms, "find", lambda s: waiting.add(threading.get_ident()) or find(s))
    if not is_patient:
        monkeypatch.setattr(once, "LONGEST_WAIT", timedelta())
    with ThreadPoolExecutor(3) as pool:
        sent = [pool.submit(send, twin(tab)) for _ in range(3)]
        wait_until(lambda: len(waiting) == 2, "two repeats")
        wait_until(lambda: is_patient or sum(each.done() for each in sent) == 2, "their answers")
        may_go_on.set()
    answers = sorted((each.result().status_code, each.result().get("Location")) for each in sent)

    led_on = (302, f"/runs/{Run.objects.get().pk}")
    assert answers == [led_on, *[led_on if is_patient else (425, None)] * 2]
