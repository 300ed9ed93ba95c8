from ipaddress import ip_network

import pytest

from tests.support.domain import define
from tests.support.teams import make_project
from tests.tickwork.core.alerts.support import NOWHERE, add_channel, later
from tests.webui.api.support import Api, P
from tests.webui.pages.support import words
from tickwork.core.accounts import tokens
from tickwork.core.alerts import channel_warnings, destinations
from tickwork.core.definitions import tasks


def warnings(**fields):
    channel = add_channel(**fields)
    return channel_warnings.of(channel.project, channel)


def test_a_program_may_save_a_channel_before_its_task_and_is_warned_meanwhile(project):
    api, path = Api(tokens.create_for_superuser("deploy")), f"{P}/channels/ops"
    missing = ["There is no task named 'pay'."]

    assert api.put(path, {"url": NOWHERE, "tasks": ["pay"]}, status=201)["warnings"] == missing
    assert api.put(path, api.get(path))["warnings"] == missing
    define("pay")
    assert api.get(path)["warnings"] == []
    tasks.delete(project, "pay", by="ana", now=later())
    assert api.get(f"{P}/channels")["items"][0]["warnings"] == missing


@pytest.mark.parametrize("url", [NOWHERE, "mailto:ops@example.com"])
def test_the_console_warns_on_saving_and_from_then_on(console, url):
    define("backup")
    form = {"name": "ops", "url": url, "tasks": "bakup"}

    saved = console.post("/settings/channels/new", form, follow=True)

    for page in (saved, console.get("/settings/channels")):
        assert "There is no task named 'bakup'. Did you mean backup?" in words(page)
    assert "The channel ops will miss alerts" in words(console.get("/alerts"))


def test_only_the_projects_own_tasks_and_tags_count(project):
    make_project("shop")
    define("pay", project="shop", tags=["money"])
    define("backup", tags=["db"])

    assert warnings(tasks=["pay", "backup"], tags=["money", "db"]) == [
        "There is no task named 'pay'.",
        "No task has the tag 'money'.",
    ]


def test_mail_needs_a_server(project, settings):
    settings.TICKWORK_SMTP_URL = ""
    assert warnings(url="mailto:ops@example.com") == [destinations.NO_MAIL_SERVER]
    settings.TICKWORK_SMTP_URL = "smtp://mail.invalid"
    assert warnings(url="mailto:ops@example.com") == []


def test_events_that_cannot_reach_the_channel_are_named(project):
    make_project("shop")
    define("pay")

    assert "never gets 'redis_down'" in warnings(tasks=["pay"], events=["failed", "redis_down"])[0]
    assert "Only the project default" in warnings(project="shop", events=["disk_filling"])[0]
    assert warnings(events=["redis_down"]) == []


def test_a_private_host_is_warned_of_until_it_is_allowed(project, settings):
    settings.TICKWORK_ALERT_NETWORKS = []
    assert "TICKWORK_ALERT_NETWORKS" in warnings(url="http://localhost/hook")[0]
    settings.TICKWORK_ALERT_NETWORKS = [ip_network("127.0.0.1/32")]
    assert warnings(url="http://localhost/hook") == []


@pytest.mark.parametrize(
    ("url", "is_refused"),
    [
        ("ntfy://127.0.0.1/ops", True),
        ("json://[::1]/", True),
        ("https://chat.internal/hook", True),
        ("http://chat:8065/hook", True),
        (NOWHERE, False),
        ("tgram://123456789:token/1", False),
        ("slack://A/B/C", False),
    ],
)
def test_a_host_is_judged_by_its_text_alone(settings, url, is_refused):
    settings.TICKWORK_ALERT_NETWORKS = []
    assert destinations.is_out_of_reach(url) is is_refused


def test_a_silence_of_a_tag_that_nothing_has_says_so(console):
    page = console.post("/alerts/silences/new", {"duration": "1h", "tag": "db"}, follow=True)

    assert "holds nothing back yet. No task has the tag 'db'." in words(page)
