import base64
import hmac
import json
from ipaddress import ip_network

import pytest

from tests.support.domain import PaperNode, define
from tests.support.receivers import Receiver
from tests.support.teams import api_as
from tests.tickwork.core.alerts.support import NOWHERE, add_channel, execute, serve
from tests.webui.api.support import P, fields_at_fault
from tickwork.core.alerts import records
from tickwork.core.models import Channel
from tickwork.core.reports import change_token

OPS = f"{P}/channels/ops"


@pytest.fixture
def receiver(settings):
    settings.TICKWORK_ALERT_NETWORKS = [ip_network("127.0.0.1/32")]
    with Receiver() as started:
        yield started


def test_a_failure_reaches_a_new_channel_signed_and_its_errors_can_be_read(api, receiver):
    secret = api.put(OPS, {"url": receiver.url, "events": ["failed"]}, status=201)["secret"]
    run = execute(PaperNode(), define(), 1)
    receiver.status = 503
    serve(Channel.objects.get(), minutes=1)
    receiver.status = 200
    serve(Channel.objects.get(), minutes=2)

    _, sent = receiver.requests
    message = json.loads(sent.body)
    assert (message["event"], message["task"], message["run"]) == ("failed", "job", run.pk)
    signed = f"{message['id']}.{sent.headers['Webhook-Timestamp']}.".encode() + sent.body
    digest = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
    assert sent.headers["Webhook-Signature"] == f"v1,{base64.b64encode(digest).decode()}"
    (alert,) = api.get(f"{P}/alerts?open=true")["items"]
    (delivery,) = alert["deliveries"]
    assert (delivery["id"], delivery["state"], delivery["tries"]) == (message["id"], "delivered", 2)
    assert "503" in delivery["errors"][0]["error"]
    later = [api.put(OPS, {"remind_every": "1h"}), api.get(OPS), api.get(f"{P}/channels"), alert]
    assert (later[1]["events"], later[1]["remind_every"]) == (None, 3600)
    assert "s3cret" not in str(later)
    assert secret not in str(later)


def test_the_outcome_of_a_test_can_be_read_and_changes_the_change_token(api, project, receiver):
    channel = add_channel(url=receiver.url)
    seen = {change_token.take(project)}
    test = api.post(f"{OPS}/test", status=202)
    seen.add(change_token.take(project))
    serve(channel)
    seen.add(change_token.take(project))

    assert api.get(f"{P}/alerts/{test['alert']}")["deliveries"][0]["state"] == "delivered"
    assert api.get(f"{P}/alerts?open=true")["items"] == []
    assert len(seen) == 3
    assert api.send("DELETE", OPS).status_code == 204
    fields_at_fault(api.send("GET", OPS), 404)


def test_an_operator_silences_and_acknowledges(project):
    operator, task = api_as(project, "operator"), define()
    add_channel()
    assert list(fields_at_fault(operator.send("POST", f"{P}/silences", {}), 422)) == ["duration"]
    silence = operator.post(f"{P}/silences", {"duration": "1h", "task": "job"}, status=201)
    execute(PaperNode(), task, 1)

    (alert,) = operator.get(f"{P}/alerts")["items"]
    assert alert["deliveries"][0]["state"] == "silenced"
    assert operator.post(f"{P}/alerts/{alert['id']}/acknowledge")["state"] == "acknowledged"
    assert operator.get(f"{P}/silences")["items"] == [silence]
    assert operator.send("DELETE", f"{P}/silences/{silence['id']}").status_code == 204
    assert operator.get(f"{P}/silences")["items"] == []
    fields_at_fault(operator.send("GET", f"{P}/alerts/{10**30}"), 404)


def test_an_alert_lists_only_its_latest_deliveries(api, monkeypatch):
    monkeypatch.setattr(records, "DELIVERIES_SHOWN", 2)
    for name in "abc":
        add_channel(name, url=NOWHERE)
    execute(PaperNode(), define(), 1)

    (alert,) = api.get(f"{P}/alerts")["items"]
    assert [delivery["channel"] for delivery in alert["deliveries"]] == ["c", "b"]


@pytest.mark.parametrize("role", ["editor", "admin"])
def test_only_an_admins_import_turns_mailto_into_a_channel(project, role):
    files = [{"text": "MAILTO=ops@example.com\n@daily backup\n", "user": "ana"}]
    caller = api_as(project, role)
    for dry_run in (True, False):
        submission = {"files": files, "group": "default", "dry_run": dry_run}
        report = caller.post(f"{P}/crontab-imports", submission)

        assert ("the role admin" in str(report["warnings"])) == (role == "editor")
    assert Channel.objects.exists() == (role == "admin")
