from email.utils import format_datetime

import pytest

from tests.support.domain import define
from tests.support.receivers import mail_server
from tests.tickwork.core.alerts.support import add_channel, execute, later, serve
from tickwork.core.alerts.sender.outcome import Outcome, is_permanent_status
from tickwork.core.models import Delivery

THREE = "ana@example.com,bo@example.com,cy@example.com"


def test_which_statuses_are_permanent():
    statuses = [301, 302, 308, 400, 401, 403, 404, 408, 410, 413, 425, 429, 500, 503]
    temporary = [status for status in statuses if not is_permanent_status(status)]
    assert temporary == [302, 408, 425, 429, 500, 503]


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        (" 90", 90),
        ("1.5", 1.5),
        ("9" * 400, 3600),
        ("Fri, 31 Dec 9999 23:59:59 GMT", 3600),
        ("Sun Nov  6 08:49:37 1994", 0),
        ("-5", 0),
        ("nan", 0),
        (None, 0),
    ],
)
def test_retry_after_is_bounded(header, seconds):
    outcome = Outcome()
    outcome.note_retry_after(header)
    assert outcome.retry_after == seconds


def test_a_permanent_refusal_is_tried_again_only_at_a_new_url(paper, receiver):
    channel, receiver.status = add_channel(url=receiver.url), 404
    execute(paper, define(), 1)
    serve(channel)
    serve(channel, hours=1)
    assert (Delivery.objects.get().state, len(receiver.requests)) == ("failed", 1)

    receiver.status = 200
    serve(add_channel(url=f"{receiver.url}/mended"), hours=1)
    assert Delivery.objects.get().state == "delivered"


def test_retry_after_holds_all_of_a_channels_messages(paper, receiver):
    channel, receiver.status = add_channel(url=receiver.url), 429
    receiver.headers = {"Retry-After": format_datetime(later(minutes=20), usegmt=True)}
    execute(paper, define("a"), 1)
    execute(paper, define("b"), 1)
    serve(channel)
    receiver.status = 200
    serve(channel, minutes=19)
    assert len(receiver.requests) == 1
    serve(channel, minutes=21)
    assert {delivery.state for delivery in Delivery.objects.all()} == {"delivered"}


@pytest.mark.parametrize("through_apprise", [False, True])
def test_each_recipient_is_mailed_once_and_a_refused_one_is_not_hidden(
    paper, settings, receiver, through_apprise
):
    with mail_server() as server:
        settings.TICKWORK_SMTP_URL = f"smtp://{server.address}"
        url = f"mailto://{server.address}?from=tw@example.com&to=" if through_apprise else "mailto:"
        channel = add_channel(url=url + THREE)
        server.refusals |= {"bo@example.com": "550 No such user", "cy@example.com": "450 Later"}
        execute(paper, define(), 1)
        serve(channel)
        assert Delivery.objects.get().state == "pending"
        server.refusals.clear()
        serve(channel, seconds=5)

    assert [got.to for got in server.mails] == [["ana@example.com"], ["cy@example.com"]]
    delivery = Delivery.objects.get()
    assert (delivery.state, delivery.has_reached_some) == ("failed", True)
    assert "answered 550" in delivery.errors[-1]["error"]
    assert "example.com" not in f"{delivery.errors} {delivery.settled}"


@pytest.mark.parametrize(
    ("refused", "reply", "state"),
    [
        ("ana@example.com", "550 No such user", "failed"),
        ("ana@example.com", "421 Closing", "pending"),
        ("DATA", "554 Spam", "failed"),
        ("DATA", "451 Later", "pending"),
    ],
)
def test_only_a_4xx_of_the_mail_server_is_retried(paper, settings, refused, reply, state):
    channel = add_channel(url="mailto:ana@example.com")
    execute(paper, define(), 1)
    with mail_server() as server:
        settings.TICKWORK_SMTP_URL = f"smtp://{server.address}"
        server.refusals[refused] = reply
        serve(channel)
    delivery = Delivery.objects.get()
    assert (delivery.state, delivery.has_reached_some) == (state, False)
    assert reply[:3] in delivery.errors[0]["error"]
