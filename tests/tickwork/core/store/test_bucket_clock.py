from datetime import UTC, datetime, timedelta

from tickwork.core.store import bucket as stored


def test_a_node_whose_clock_is_wrong_or_is_stepped_uses_the_bucket(bucket, monkeypatch):
    for hours in (24, -1, 0):
        wrong = datetime.now(UTC) + timedelta(hours=hours)
        monkeypatch.setattr("botocore.auth.get_current_datetime", lambda wrong=wrong: wrong)

        stored.put(f"key{hours}", b"content")

        assert stored.get(f"key{hours}", 0, 7) == b"content"
