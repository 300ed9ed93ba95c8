import pytest

from tests.support.domain import define
from tests.tickwork.core.alerts.support import add_channel, events, execute, later
from tickwork.core.alerts import follow_ups, records, silences
from tickwork.core.models import Alert


@pytest.mark.parametrize("is_ended_early", [False, True])
def test_an_acknowledged_alert_is_sent_after_its_silence_and_so_is_its_recovery(
    project, paper, is_ended_early
):
    channel, task = add_channel(remind_every="1m"), define()
    silence = silences.create(project, {"duration": "1h"}, by="ana", now=later())
    execute(paper, task, 1)
    records.acknowledge(project, Alert.objects.get().pk, by="ana", now=later())
    follow_ups.release_silenced(later())
    assert events(channel) == []

    if is_ended_early:
        silences.end(project, silence.pk, by="ana", now=later())
    for _ in range(2):
        follow_ups.release_silenced(later(hours=0 if is_ended_early else 2))
    channel.deliveries.update(state="delivered")
    follow_ups.remind(later(hours=3))
    execute(paper, task, 0)

    assert events(channel) == ["failed", "recovered"]


@pytest.mark.parametrize("edit", [{"events": ["late"]}, {"tasks": ["other"]}])
def test_a_channel_is_not_sent_what_it_stopped_asking_for_in_the_silence(project, paper, edit):
    channel = add_channel()
    silences.create(project, {"duration": "1h"}, by="ana", now=later())
    execute(paper, define(), 1)
    add_channel(**edit)

    follow_ups.release_silenced(later(hours=2))

    assert not channel.deliveries.exists()
