import json
import re
from ipaddress import ip_network

import apprise
import pytest
import requests

from settings.environment import console_url
from tests.support.domain import define
from tests.tickwork.core.alerts.services import answer, shown_text, stand_in
from tests.tickwork.core.alerts.support import add_channel, execute, serve
from tickwork.common.errors import Invalid
from tickwork.core.alerts import destinations, pasted_urls
from tickwork.core.alerts.sender.incident_services import each_incident
from tickwork.core.alerts.sender.texts import Text
from tickwork.core.models import Delivery

SLACK = "https://hooks.slack.com/services/T000/B000/s3cret"
PAGERDUTY = "pagerduty://routing@api"
LONG_LOG = "".join(f"{'磁盘已满_<é>' * 11}{number}\n" for number in range(30)) + "last words\n"


@pytest.fixture
def services(tmp_path, monkeypatch, settings):
    settings.TICKWORK_ALERT_NETWORKS = [ip_network("127.0.0.1/32")]
    with stand_in(tmp_path, monkeypatch) as server:
        yield server


def stored_channel(url):
    """Under the kind `webhook`, as 1.0.0 stored a pasted URL. It also spares asking Apprise."""
    channel = add_channel()
    destinations.seal(channel, destinations.Destination(url, "whsec_c2VjcmV0"))
    channel.save()
    return channel


@pytest.mark.parametrize(
    "url",
    [
        PAGERDUTY,
        SLACK,
        "https://canary.discord.com/api/v10/webhooks/123456789012345678/s3cret",
        "https://chat.googleapis.com/v1/spaces/AAA/messages?key=k&token=t%3D",
        "https://ntfy.sh/s3cret",
        "https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=s3cret",
        "https://acme.webhook.office.com/webhookb2/a@b/IncomingWebhook/c/d",
        "https://prod-1.westus.logic.azure.com:443/workflows/a1/triggers/manual/paths/invoke?sig=s",
    ],
)
def test_a_service_takes_a_long_failure_with_its_summary_link_and_last_line(paper, services, url):
    channel = stored_channel(url)
    run = execute(paper, define(), 1, last_notice=LONG_LOG)
    serve(channel)

    assert (Delivery.objects.get().state, Delivery.objects.get().errors) == ("delivered", [])
    (request,) = services.requests
    text = shown_text(request).replace("\\", "")
    for part in ("job failed: exited with code 1", f"{console_url()}/runs/{run.pk}", "last words"):
        assert part in text


@pytest.mark.parametrize(
    ("room", "expected"),
    [
        (99, "backup failed on the third disk\n\nRun: 7\nCause: x\nhttp://t/7\n\nLog:\n1234567890"),
        (73, "backup failed on the third disk\n\nRun: 7\nCause: x\nhttp://t/7\n\nLog:\n...7890"),
        (55, "backup failed on the third disk\n\nRun: 7\nhttp://t/7"),
        (36, "backup failed on the ...\n\nhttp://t/7"),
        (16, "backup failed..."),
    ],
)
def test_the_summary_and_the_link_are_the_last_to_go(room, expected):
    summary = "backup failed on the third disk"
    text = Text(summary, "Run: 7\nCause: x", "http://t/7", "1234567890", "Log:")
    assert text.fitted(lambda words: len(words) <= room) == expected


def test_a_pasted_url_is_saved_as_its_service_or_refused_if_it_is_cut(project):
    assert add_channel(url=SLACK).kind == "Slack"
    assert add_channel(url=f"{SLACK}#json").kind == "webhook"
    with pytest.raises(Invalid, match="not a whole webhook URL"):
        add_channel(url="https://hooks.slack.com/services/T000")


@pytest.mark.parametrize(
    ("pasted", "read"),
    [
        ("https://discord.com/api/webhooks/1/t/slack?thread_id=5", "discord://1/t/?thread=5"),
        ("https://oapi.dingtalk.com/robot/send?access_token=abc", "dingtalk://abc"),
        ("https://open.feishu.cn/open-apis/bot/v2/hook/a-b", "feishu://a-b"),
        ("https://hooks.slack.com.example.invalid/services/T/B/x", None),
    ],
)
def test_urls_that_apprise_does_not_read_as_pasted(pasted, read):
    assert pasted_urls.for_apprise(pasted) == read


def test_a_self_hosted_chat_gets_a_text_beside_the_facts(paper, receiver):
    channel = add_channel(url=f"http://127.0.0.1:{receiver.port}/hooks/{'a1' * 13}")
    execute(paper, define(), 1, last_notice="@all")
    serve(channel)
    (message,) = receiver.messages
    assert message["text"].startswith("[default] job failed")
    assert ("@all" in message["text"], message["log"]) == (False, "@all")


def test_each_target_of_a_url_gets_the_message_once(paper, services):
    channel = stored_channel("tgram://123456789:abcdefg_hijklmnop/11/22/33?optional=yes")
    statuses = {11: 200, 22: 403, 33: 503}
    services.answer = lambda sent: (statuses[json.loads(sent.body)["chat_id"]], b'{"ok": true}')
    services.headers = {"Retry-After": "120"}
    execute(paper, define(), 1)
    serve(channel)
    statuses[33] = 200
    serve(channel, seconds=100)
    assert Delivery.objects.get().state == "pending"
    serve(channel, seconds=125)

    assert [message["chat_id"] for message in services.messages] == [11, 22, 33, 33]
    delivery = Delivery.objects.get()
    assert (delivery.state, delivery.has_reached_some) == ("failed", True)
    assert delivery.errors[-1]["error"] == "Telegram answered 403."


@pytest.mark.parametrize(
    ("url", "refusal", "error"),
    [
        (PAGERDUTY, (400, b""), "Pager Duty answered 400."),
        (
            "slack://xoxb-1234-1234-abc124/#gone",
            (200, b'{"ok":false,"error":"channel_not_found"}'),
            "Slack answered channel_not_found.",
        ),
    ],
)
def test_a_services_permanent_refusal_is_not_retried(paper, services, url, refusal, error):
    channel, services.answer = stored_channel(url), lambda _: refusal
    execute(paper, define(), 1)
    serve(channel)
    delivery = Delivery.objects.get()
    assert (delivery.state, delivery.has_reached_some) == ("failed", False)
    assert (len(services.requests), delivery.errors[0]["error"]) == (1, error)


def test_a_recovery_resolves_the_incident_that_its_alert_opened(paper, services, monkeypatch):
    channel, task = stored_channel(PAGERDUTY), define()
    execute(paper, task, 1)
    monkeypatch.setenv("TICKWORK_PUBLIC_URL", "https://restored.invalid")
    execute(paper, task, 0)
    serve(channel)

    trigger, resolve = services.messages
    assert (trigger["event_action"], resolve["event_action"]) == ("trigger", "resolve")
    assert trigger["dedup_key"] == resolve["dedup_key"]
    assert [answer(request)[0] for request in services.requests] == [200, 200]


def fail_twice_and_recover_once(paper, services, url):
    services.answer = lambda _: (200, b'{"requestId": "r-1"}')
    channel, task = stored_channel(url), define()
    execute(paper, task, 1)
    execute(paper, define("other"), 1)
    execute(paper, task, 0)
    serve(channel)
    assert set(Delivery.objects.values_list("state", flat=True)) == {"delivered"}


@pytest.mark.parametrize("url", ["opsgenie://key/@ann/@bob", "jira://key/@ann/@bob"])
def test_a_recovery_closes_its_alert_by_the_alias(paper, services, url):
    fail_twice_and_recover_once(paper, services, url)
    ours, other, _ = services.messages
    assert ours["alias"] != other["alias"]
    assert len(ours["responders"]) == 2
    closing = f"/v2/alerts/{ours['alias']}/close?identifierType=alias"
    assert services.requests[-1].path.endswith(closing)


def test_on_splunk_a_recovery_ends_no_other_tasks_incident(paper, services):
    fail_twice_and_recover_once(paper, services, "splunk://routing@key")
    ours, other, recovery = services.messages
    assert recovery["message_type"] == "RECOVERY"
    assert recovery["entity_id"] == ours["entity_id"] != other["entity_id"]


@pytest.mark.parametrize(
    "url",
    [
        "firehydrant://abcdef0123456789",
        "goalert://example.invalid/01234567-89ab-cdef-0123-456789abcdef",
        "ilert://il1api0123456789abcdef",
        "incidentio://01ABCDEFGHJKMNPQRSTVWXYZ01/token",
        "opsimate://token@example.invalid",
        "pagertree://int_abcdefgh",
        "signl4://secret",
        "squadcast://0123456789abcdef0123456789abcdef01234567",
    ],
)
def test_other_services_get_the_key_and_a_recovery_as_such(monkeypatch, url):
    sent = []

    def accept(session, request, **options):
        sent.append(f"{request.url} {request.body}".lower())
        response = requests.Response()
        response.status_code, response._content = 200, b"{}"
        return response

    monkeypatch.setattr(requests.Session, "send", accept)
    for tone in ("failure", "success"):
        service = apprise.Apprise.instantiate(url)
        for _ in each_incident(service, ["the-key"]):
            service.notify("body", "title", apprise.NotifyType(tone))
    assert ["the-key" in each for each in sent] == [True, True]
    assert [bool(re.search("resolve|close", each)) for each in sent] == [False, True]
