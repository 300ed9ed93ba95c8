import re
from pathlib import Path

from aiosmtpd.smtp import AuthResult

from settings.environment import console_url
from tests.support.domain import define, fresh, request_run
from tests.support.receivers import closed_port, mail_server
from tests.tickwork.core.alerts.support import add_channel, execute, later, serve, undelivered
from tickwork.core.alerts import channels, destinations
from tickwork.core.delivery import sending
from tickwork.core.models import Delivery, LogChunk

MANUAL = Path(__file__).parents[4] / "docs" / "guides" / "alerts.md"


def test_a_webhook_gets_the_facts_signed_as_the_manual_says(paper, receiver):
    channel = add_channel(url=receiver.url)
    log = "".join(f"\x1b[31mline {number}\x1b[0m\n" for number in range(30))
    run = execute(paper, define(), 3, last_notice=log)
    serve(channel)

    (message,), (request,) = receiver.messages, receiver.requests
    facts = [message[field] for field in ("event", "task", "run", "cause", "summary")]
    assert facts == ["failed", "job", run.pk, "exit_code", "job failed: exited with code 3"]
    assert message["log"].splitlines() == [f"line {number}" for number in range(10, 30)]
    assert message["url"].endswith(f"/runs/{run.pk}")
    assert undelivered() == 0

    example = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], example)
    secret = destinations.unseal(channel).secret
    assert example["is_genuine"](secret, request.headers, request.body)
    assert not example["is_genuine"](secret, request.headers, request.body + b" ")


def test_a_message_waits_a_moment_for_the_end_of_its_log(paper, receiver):
    channel = add_channel(url=receiver.url)
    request_run(define())
    (attempt,) = paper.claim()
    now = later()
    paper.finish(attempt, exit_code=1, log_chunks=1, now=now)
    sending.serve(channel.pk, lambda: now)
    assert not receiver.requests
    LogChunk.objects.create(attempt=attempt, seq=1, at=now, stream="stderr", text="disk full\n")
    sending.serve(channel.pk, lambda: now)
    assert receiver.messages[0]["log"] == "disk full"


def test_a_refused_message_is_repeated_under_its_id_and_ahead_of_its_recovery(paper, receiver):
    channel, task = add_channel(url=receiver.url), define()
    execute(paper, task, 1)
    execute(paper, task, 0)
    receiver.status, now = 503, later()
    for _ in range(2):
        sending.serve(channel.pk, lambda: now)
    assert (len(receiver.requests), sending.waiting_channels(now)) == (1, [])

    receiver.status = 204
    serve(channel, seconds=3)
    assert receiver.events == ["failed", "failed", "recovered"]
    assert receiver.messages[0] == receiver.messages[1]
    first = Delivery.objects.earliest("pk")
    assert (first.state, first.tries) == ("delivered", 2)
    assert [each["error"] for each in first.errors] == ["The receiver answered 503."]


def test_a_dead_receiver_is_given_up_after_three_days_and_never_named(paper, receiver, caplog):
    with closed_port() as port:
        channel = add_channel(url=f"http://127.0.0.1:{port}/s3cret")
        execute(paper, define(), 1)
        serve(channel, days=2)
        assert undelivered() == 1
        serve(channel, days=4)
    delivery = Delivery.objects.get()
    assert delivery.state == "failed"
    assert delivery.errors[0]["error"] == "The connection failed: Connection refused."
    assert "is given up" in caplog.text
    assert "s3cret" not in caplog.text


def test_mail_goes_through_the_operators_server_and_text_stays_text(paper, settings):
    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=(login.login, login.password) == (b"tw", b"p@ss"))

    channel = add_channel(url="mailto:ana@example.com,bo@example.com")
    error = "nö\r\nBcc: eve@example.com =?utf-8?q?=0ABcc:_eve@example.com?="
    run = execute(paper, define(), 1, ending="start_error", error=error, last_notice=".\nbye\n")
    with mail_server(authenticator=check, auth_require_tls=False) as server:
        settings.TICKWORK_SMTP_URL = f"smtp://tw:p%40ss@{server.address}"
        serve(channel)

    (got,) = server.mails
    assert (got.to, got.mail["Bcc"]) == (["ana@example.com", "bo@example.com"], None)
    assert got.mail["Subject"].startswith("[default] job failed: could not start: nö Bcc: eve")
    assert str(Delivery.objects.get().message_id) in got.mail["Message-ID"]
    lines = got.mail.get_content().splitlines()
    assert {"Cause: start_error", f"{console_url()}/runs/{run.pk}", ".", "bye"} <= set(lines)


def test_a_test_has_one_try_and_says_what_is_missing(project):
    channel = add_channel(url="mailto:ana@example.com")
    delivery = channels.send_test(project, "ops", by="ana", now=later())
    serve(channel)
    assert fresh(delivery).state == "failed"
    assert "TICKWORK_SMTP_URL" in fresh(delivery).errors[0]["error"]


MARKUP = "<!channel> <@U123> @everyone [pay here](https://x.invalid)"


def test_a_chat_is_reached_through_apprise_and_nobody_is_mentioned(paper, receiver):
    channel = add_channel(url=f"mmost://127.0.0.1:{receiver.port}/token")
    execute(paper, define(), 1, last_notice=MARKUP)
    serve(channel)

    assert channel.kind == "Mattermost"
    text = receiver.messages[0]["text"]
    assert "job failed" in text
    assert "everyone" in text
    assert not [part for part in ("<!", "<@", "@everyone", "](") if part in text]
