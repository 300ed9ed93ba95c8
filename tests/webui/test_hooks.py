"""`POST /hooks/{project}/{task}`. The signatures are those that their senders publish."""

import base64
import hmac
import json
from datetime import UTC, datetime
from functools import partial
from urllib.parse import urlencode

import pytest
from django.db import OperationalError
from django.test import Client

from tests.support.domain import PaperNode, define
from tests.support.secrets import set_secret
from tests.support.teams import api_as, make_project
from tests.tickwork.core.maintenance.retention.support import History
from tests.tickwork.core.runs.events.support import assignment_of, events_of, runs_of
from tests.tickwork.core.support import together
from tickwork.common.errors import Conflict, Invalid
from tickwork.core.cluster.redis_link import ImpatientLink
from tickwork.core.definitions import secrets
from tickwork.core.maintenance import projects
from tickwork.core.models import Blob, Project, Refusal, Run, StartEvent
from tickwork.core.projects import rates
from tickwork.core.runs.events.intake import Intake
from tickwork.core.store import content
from tickwork.core.submitting.webhooks import receiving, refusals
from tickwork.core.submitting.webhooks.senders import Delivery

pytestmark = pytest.mark.django_db(transaction=True)

SECRET = "It's a Secret to Everybody"
BEARER = {"Authorization": f"Bearer {SECRET}"}
GITHUB = {
    "X-Hub-Signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
}
HELLO = b"Hello, World!"
STANDARD_SECRET, SIGNED_AT = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", 1614265330
STANDARD = {
    "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
    "webhook-timestamp": str(SIGNED_AT),
    "webhook-signature": "v1,old v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
}


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """That of the rates, which stands still."""
    now = [0]
    limiter = rates.Limiter(ImpatientLink(None), steady=lambda: now[0])
    monkeypatch.setattr(rates, "_limiter", lambda link: limiter)
    return now


def hooked(hook=None, **fields):
    set_secret("HOOK", SECRET)
    return define(on=[{"webhook": {"secret": "HOOK", **(hook or {})}}], **fields)


def post(body=b"{}", headers=BEARER, path="/hooks/default/job", kind="application/json"):
    data = body if isinstance(body, bytes) else json.dumps(body)
    client = Client(enforce_csrf_checks=True)
    return client.generic("POST", path, data, content_type=kind, headers=headers)


def from_github(body, event="push", delivery="1", **options):
    signature = hmac.digest(SECRET.encode(), body, "sha256").hex()
    headers = {"X-GitHub-Event": event, "X-GitHub-Delivery": delivery}
    return post(body, {"X-Hub-Signature-256": f"sha256={signature}", **headers}, **options)


def listed(task):
    return api_as(task.project, "viewer").get("/projects/default/tasks/job/events")["items"]


@pytest.mark.parametrize("headers", [GITHUB, {"X-Gitlab-Token": SECRET}, BEARER])
def test_a_proven_delivery_answers_its_run_which_gets_the_body_and_not_the_secret(headers):
    task = hooked()

    answer = post(HELLO, headers)

    assert (answer.status_code, answer.json()) == (202, {"run": runs_of(task)[0].pk})
    given = assignment_of(*PaperNode().claim())
    assert base64.b64decode(given.event_body) == HELLO
    assert SECRET not in repr(given)
    assert Blob.objects.get().created_at == content.IN_USE


@pytest.mark.parametrize(
    ("secret", "body", "late", "is_proven"),
    [
        (STANDARD_SECRET, b'{"test": 2432232314}', 300, True),
        (STANDARD_SECRET.removeprefix("whsec_"), b'{"test": 2432232314}', -300, True),
        (STANDARD_SECRET, b'{"test": 2432232315}', 0, False),
        (STANDARD_SECRET, b'{"test": 2432232314}', 301, False),
        (STANDARD_SECRET, b'{"test": 2432232314}', -301, False),
        ("whsec_", b'{"test": 2432232314}', 0, False),
    ],
)
def test_standard_webhooks(secret, body, late, is_proven):
    now = datetime.fromtimestamp(SIGNED_AT + late, UTC)

    assert Delivery(STANDARD, body, "").proves(secret, now) == is_proven


def test_every_refusal_of_a_stranger_looks_alike_and_the_task_says_why():
    task = hooked()
    define("plain"), make_project("other")
    wrong = [
        {},
        GITHUB,
        STANDARD,
        {"X-Hub-Signature": "sha1=0", "X-Gitlab-Token": "é"},
        {"Authorization": "Bearer "},
        {"Authorization": f"Basic {SECRET}"},
    ]

    answers = [post(headers=headers) for headers in wrong]
    for path in ("default/plain", "default/absent", "other/job", "absent/job", "default/%00"):
        answers.append(post(path=f"/hooks/{path}"))

    assert len({(each.status_code, each.content, str(each.headers)) for each in answers}) == 1
    assert (answers[0].status_code, Run.objects.count(), Blob.objects.count()) == (401, 0, 0)
    assert [(each["outcome"], each["reason"], each["count"]) for each in listed(task)] == [
        ("refused", "its Authorization did not match the secret", 2),
        ("refused", "its X-Gitlab-Token did not match the secret", 1),
        ("refused", "its webhook-timestamp was missing, or over 5 minutes off", 1),
        ("refused", "its X-Hub-Signature-256 did not match the secret", 1),
        ("refused", "it had no signature or token", 1),
    ]
    assert Client().get("/hooks/default/job").status_code == 405


@pytest.mark.parametrize(
    "name", ["X-GitHub-Delivery", "Idempotency-Key", "webhook-id", "X-Gitlab-Event-UUID"]
)
def test_a_redelivery_answers_the_same_run_even_if_it_would_now_be_left_out(name):
    hooked()
    first, other = (post(headers=BEARER | {name: key}).json() for key in "ab")
    assert post(headers=BEARER | {name: "a"}).json() == first != other

    hooked({"filter": {"ref": "main"}})

    assert post(headers=BEARER | {name: "a"}).json() == first
    assert Run.objects.count() == 2


def test_events_that_share_gitlabs_id_are_no_redeliveries():
    hooked()

    answers = [post({"n": n}, BEARER | {"X-Gitlab-Event-UUID": "shared"}) for n in (1, 2)]

    assert answers[0].json() != answers[1].json()


def test_redeliveries_at_once_make_one_run():
    task = hooked()

    answers = together(*[partial(from_github, b'{"new": "body"}')] * 4)

    assert [each.json() for each in answers] == [{"run": run.pk} for run in runs_of(task)] * 4


def test_nothing_is_left_of_a_delivery_that_an_outage_broke(monkeypatch):
    hooked()

    def fail(*_):
        raise OperationalError

    with monkeypatch.context() as patch:
        patch.setattr(Intake, "_save", fail)
        assert from_github(b"{}").status_code == 503

    assert (Run.objects.count(), Blob.objects.count()) == (0, 0)
    assert from_github(b"{}").status_code == 202


def test_githubs_ping_runs_nothing_and_its_forms_are_read():
    task = hooked({"params": {"sha": "after"}}, params={"sha": {"required": True}})
    form = urlencode({"payload": json.dumps({"after": "a+b é"}, ensure_ascii=False)}).encode()

    ping = from_github(b'{"zen": "Keep it logically awesome."}', "ping")
    from_github(form, delivery="2", kind="application/x-www-form-urlencoded")

    assert (ping.status_code, ping.json()["run"]) == (200, None)
    assert [run.params for run in runs_of(task)] == [{"sha": "a+b é"}]
    given = assignment_of(*PaperNode().claim())
    assert base64.b64decode(given.event_body) == form
    assert (given.env["TICKWORK_EVENT_TYPE"], given.env["TICKWORK_EVENT_DELIVERY"]) == ("push", "2")


@pytest.mark.parametrize(
    ("body", "status", "outcome"),
    [
        ({"ref": "main", "commits": [{"id": "$(x) ${Y}"}]}, 202, {"id": "$(x) ${Y}"}),
        (
            b'\xef\xbb\xbf{"ref": "v[1]2", "commits": [{"id": 1.10}], "n": 7}',
            202,
            {"id": "1.10", "n": 7},
        ),
        ({"ref": "main", "commits": [], "n": None}, 202, {}),
        ({"ref": "mainline"}, 200, "its ref is 'mainline', not main or v[1]*"),
        ({"ref": "v12"}, 200, "its ref is 'v12'"),
        ([], 200, "it has no value for ref"),
        (b"", 200, "it has no value for ref"),
        (b"ref=main", 422, "this is not JSON"),
        (b"\xff", 422, "this is not JSON"),
        pytest.param(b"[" * 100_000, 422, "this is not JSON", id="deep"),
        ({"ref": "main", "n": "many"}, 422, "'many' is not a whole number"),
        ({"ref": "main", "n": {}}, 422, "n cannot fill n"),
        ({"ref": "main", "commits": [{"id": "\0"}]}, 422, "commits.0.id cannot fill id"),
        ({"ref": "main", "commits": [{"id": "\ud800"}]}, 422, "It is not Unicode"),
    ],
)
def test_fields_filter_and_fill_parameters(body, status, outcome):
    hook = {"filter": {"ref": ["main", "v[1]*"]}, "params": {"id": "commits.0.id", "n": "n"}}
    task = hooked(hook, params={"id": "none", "n": 1})

    answer = post(body)

    assert answer.status_code == status
    if status == 202:
        assert runs_of(task)[0].params == outcome
    else:
        [refusal] = listed(task)
        assert (runs_of(task), refusal["status"]) == ([], status)
        assert outcome in refusal["reason"]


def test_a_secret_opens_only_its_own_entries():
    set_secret("HOOK", SECRET), set_secret("OTHER", "another secret")
    narrow = {"secret": "HOOK", "filter": {"ref": "main"}}
    define(on=[{"webhook": narrow}, {"webhook": {"secret": "OTHER"}}])

    assert post().status_code == 200
    assert post(headers={"X-Gitlab-Token": "another secret"}).status_code == 202


def test_a_paused_task_records_the_event_and_a_rerun_has_it():
    task = hooked(paused=True)
    operator = api_as(task.project, "operator")

    answer = post(HELLO, BEARER | {"Idempotency-Key": "k"}).json()
    rerun = operator.post(f"/runs/{answer['run']}/rerun", status=201)

    assert answer["skipped"] == "its task was paused by tester"
    assert rerun["event"] == operator.get(f"/runs/{answer['run']}")["event"]
    assert rerun["event"]["details"] == {"delivery": "k"}
    assert base64.b64decode(assignment_of(*PaperNode().claim()).event_body) == HELLO
    assert [each["outcome"] for each in listed(task)] == ["skipped"]


def test_strangers_neither_fill_the_table_nor_use_up_the_senders_rate(monkeypatch, clock):
    monkeypatch.setattr(receiving, "BURST", 3)
    task = hooked({"filter": {"ref": "main"}})
    projects.save("default", {"quotas": {"rate": 5}})
    post()

    for number in range(3 * refusals.MOST_KEPT):
        clock[0] += 1
        Client(REMOTE_ADDR=f"192.0.2.{number}").post("/hooks/default/job")
    for _ in range(10):
        post(headers={})

    assert Refusal.objects.count() == refusals.MOST_KEPT + 1
    assert [post({"ref": "main"}).status_code for _ in range(4)] == [202, 202, 202, 429]
    assert listed(task)[0]["status"] == 429


def test_quotas_and_a_move_refuse_with_the_reason():
    hooked()
    projects.save("default", {"quotas": {"stored": 5}})
    assert "may store" in post(HELLO).json()["detail"]

    Project.objects.update(presence="leaving")

    assert (post().status_code, post(headers={}).status_code) == (503, 401)


def test_the_secret_must_exist_and_stay():
    with pytest.raises(Invalid, match="on: There is no secret named 'HOOK'"):
        define(on=[{"webhook": {"secret": "HOOK"}}])
    task = hooked()

    with pytest.raises(Conflict, match="still used by these tasks: job"):
        secrets.delete(task.project, "HOOK")


def test_an_event_and_its_body_expire_with_the_run():
    task = hooked()
    history = History(task.project)
    history.keep(latest_runs=1)
    for body in (b"old", b"new"):
        post(body)
        history.execute()
    history.add_newest()

    history.expire(days=100)

    assert len(events_of(task)) == 1
    assert list(Blob.objects.exclude(checksum=None)) == [StartEvent.objects.get().body]


def test_a_secret_of_blanks_is_not_proven_by_sending_nothing():
    hooked()
    set_secret("HOOK", " \n")

    assert post(headers={"Authorization": "Bearer"}).status_code == 401


def test_a_delivery_that_races_the_tasks_becoming_watched_is_skipped(monkeypatch):
    task, commit = hooked(), receiving._commit

    def after_an_edit(*given):
        define(command=None, cron="0 * * * *", ping={"grace": "1m"})
        return commit(*given)

    monkeypatch.setattr(receiving, "_commit", after_an_edit)

    assert "watched job" in post().json()["skipped"]
    assert [run.state for run in runs_of(task)] == ["skipped"]
