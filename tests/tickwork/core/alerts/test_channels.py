import pytest
from django.core import serializers

from tests.tickwork.core.alerts.support import NOWHERE, add_channel, later
from tickwork.common.errors import Conflict, Invalid
from tickwork.core.alerts import channels, destinations
from tickwork.core.maintenance import rotation
from tickwork.core.models import AuditEntry, Channel, Delivery


def test_the_url_and_the_secret_are_in_no_row_and_survive_an_edit(project):
    first = channels.save(project, "ops", {"url": NOWHERE}, by="ana", now=later())
    edit = channels.save(project, "ops", {"events": ["failed"]}, by="ana", now=later())

    assert (first.is_new, edit.is_new, edit.secret) == (True, False, None)
    assert destinations.unseal(edit.channel) == (NOWHERE, first.secret)
    rows = serializers.serialize("json", [*Channel.objects.all(), *AuditEntry.objects.all()])
    assert "channel.update" in rows
    assert "receiver.invalid" not in rows
    assert first.secret not in rows


@pytest.mark.parametrize(
    "bad",
    [
        {"url": None},
        {"url": ""},
        {"url": "s3cret"},
        {"url": "https:///s3cret"},
        {"url": "https://host.invalid:99999/s3cret"},
        {"url": "https://s3cret..invalid/"},
        {"url": "https://host.invalid/s3cret\r\nX: y"},
        {"url": "mailto:s3cret@example.com%0ABcc:x@example.com"},
        {"url": "http://127.0.0.1/s3cret"},
        {"url": "http://0x7f.1/s3cret"},
        {"url": "http://2130706433/s3cret"},
        {"url": "http://[::ffff:127.0.0.1]/s3cret"},
        {"url": "syslog://s3cret"},
        {"url": "slack://a/b/s3cret?template=message.json"},
        {"secret": "s3cret"},
        {"events": []},
        {"events": ["exploded"]},
        {"remind_every": "1s"},
        {"evnets": ["failed"]},
    ],
    ids=str,
)
def test_bad_input_is_refused_by_its_field_and_not_quoted(project, bad):
    with pytest.raises(Invalid) as refusal:
        add_channel(**bad)
    assert refusal.value.problems.keys() == bad.keys()
    assert "s3cret" not in str(refusal.value)
    assert not Channel.objects.exists()


def test_a_rotation_covers_channels(project, monkeypatch):
    monkeypatch.setenv("TICKWORK_SECRET_KEY", "old")
    add_channel()
    monkeypatch.setenv("TICKWORK_SECRET_KEY", "new")
    with pytest.raises(Conflict, match="default/ops"):
        rotation.rotate()
    monkeypatch.setenv("TICKWORK_SECRET_KEY_FALLBACKS", "old")
    assert rotation.rotate() == (1, 1)
    assert destinations.unseal(Channel.objects.get(), ["new"]).url == NOWHERE


def test_tests_do_not_heap_up_and_go_with_their_channel(project):
    add_channel()
    assert len({channels.send_test(project, "ops", by="ana", now=later()).pk for _ in "ab"}) == 1
    channels.delete(project, "ops")
    assert not Delivery.objects.exists()
