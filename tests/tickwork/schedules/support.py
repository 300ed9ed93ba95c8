from datetime import UTC, datetime
from itertools import islice

from hypothesis import HealthCheck, settings

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)


def at(text):
    """An ISO 8601 instant, in UTC unless it has an offset."""
    instant = datetime.fromisoformat(text)
    return instant if instant.tzinfo else instant.replace(tzinfo=UTC)


def coming(schedule, after, count=5):
    return list(islice(schedule.upcoming(at(after)), count))
