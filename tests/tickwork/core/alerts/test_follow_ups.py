import pytest

from tests.support.domain import define
from tests.support.teams import make_project
from tests.tickwork.core.alerts.support import (
    add_channel,
    events,
    execute,
    later,
    outbox,
    undelivered,
)
from tickwork.common.errors import Invalid, NotFound
from tickwork.core.alerts import follow_ups, records, silences
from tickwork.core.models import Alert, AuditEntry, Delivery


def silence(project, **fields):
    return silences.create(project, {"duration": "1h", **fields}, by="ana", now=later())


def test_reminders_go_on_until_someone_acknowledges(project, paper):
    channel, plain = add_channel(remind_every="1h"), add_channel("plain")
    execute(paper, define(), 1)
    follow_ups.remind(later(hours=2))
    assert len(outbox(channel)) == 1  # The first is still unsent.
    for minutes in (59, 61, 62):
        Delivery.objects.update(state="delivered")
        follow_ups.remind(later(minutes=minutes))
    assert [each["reminder"] for each in outbox(channel)] == [False, True]

    alert = Alert.objects.get()
    with pytest.raises(NotFound):
        records.acknowledge(make_project("other"), alert.pk, by="eve", now=later())
    assert records.acknowledge(project, alert.pk, by="ana", now=later()).state == "acknowledged"
    follow_ups.remind(later(hours=9))
    assert (len(outbox(channel)), len(outbox(plain))) == (2, 1)
    assert AuditEntry.objects.get(action="alert.acknowledge").actor == "ana"


def test_what_outlasts_a_silence_is_sent_at_its_end(project, paper):
    channel = add_channel()
    passing, lasting = define("passing", tags=["db"]), define("lasting", tags=["db"])
    silence(project, tag="db")
    for task, code in ((passing, 1), (lasting, 1), (passing, 0), (define("other"), 1)):
        execute(paper, task, code)
    follow_ups.release_silenced(later(minutes=59))
    assert [each["task"] for each in outbox(channel)] == ["other"]
    follow_ups.release_silenced(later(minutes=61))
    assert [each["task"] for each in outbox(channel)] == ["other", "lasting"]


def test_a_silence_can_be_ended_early(project, paper):
    channel, task = add_channel(), define()
    held = silence(project, task="job", event="failed")
    execute(paper, task, 1)
    assert events(channel) == []
    silences.end(project, held.pk, by="ana", now=later())
    follow_ups.release_silenced(later())
    assert events(channel) == ["failed"]


@pytest.mark.parametrize(
    "bad", [{"duration": 0}, {"duration": "91d"}, {"task": "nope"}, {"event": "recovered"}]
)
def test_a_bad_silence_is_refused(project, bad):
    with pytest.raises(Invalid) as refusal:
        silence(project, **bad)
    assert refusal.value.problems.keys() == bad.keys()


def test_closed_alerts_expire_with_their_deliveries_and_open_ones_stay(paper):
    channel, mended = add_channel(), define("mended")
    for task, code in ((mended, 1), (mended, 0), (define("broken"), 1)):
        execute(paper, task, code)
    records.expire(later(days=89))
    assert undelivered() == 3
    records.expire(later(days=91))
    assert [each["task"] for each in outbox(channel)] == ["broken"]
