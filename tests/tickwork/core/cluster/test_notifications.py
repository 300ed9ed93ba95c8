from django.db import transaction

from tests.tickwork.core.support import define
from tickwork.core.cluster import notifications, redis_link


def test_a_notification_is_sent_only_once_its_change_is_committed(
    redis_server, project, monkeypatch
):
    monkeypatch.setattr(redis_link, "DEADLINE", 30)
    with redis_link.connect(redis_server.url) as client, client.pubsub() as listener:
        listener.subscribe(notifications.CHANNEL)
        assert listener.get_message(timeout=30)["type"] == "subscribe"
        with transaction.atomic():
            define()
            client.publish(notifications.CHANNEL, "before the commit")
        heard = [listener.get_message(timeout=30)["data"] for _ in range(2)]
    assert heard == ["before the commit", "change"]
