from datetime import UTC, datetime, timedelta

import pytest

from tickwork.schedules import Cron, load_zone
from tickwork.schedules.changes import next_change

ZONE = "Europe/Berlin"
SPRING, AUTUMN = (next_change(load_zone(ZONE), datetime(2027, m, 1, tzinfo=UTC)) for m in (1, 7))


def test_the_next_change_is_found():
    assert SPRING.describe() == "On Sun 28 Mar 2027 the clocks go forward from 02:00 to 03:00."
    assert AUTUMN.describe() == "On Sun 31 Oct 2027 the clocks go back from 03:00 to 02:00."
    assert next_change(load_zone("Asia/Tokyo"), SPRING.at) is None


@pytest.mark.parametrize(
    ("change", "expression", "effect"),
    [
        (SPRING, "30 2 * * *", "02:30 does not exist that day. There is one run at 03:00."),
        (SPRING, "30 * * * *", "02:30 does not exist that day, and gets no run."),
        (SPRING, "30 2 * * MON", "No run falls in the change"),
        (AUTUMN, "30 2 * * *", "02:30 comes twice, and runs only once."),
        (AUTUMN, "*/15 * * * *", "Each time from 02:00 to 02:45 comes twice, and runs both times."),
    ],
)
def test_its_effect_on_a_cron_expression(change, expression, effect):
    assert change.effect_on_cron(Cron(expression, ZONE), Cron(expression)).startswith(effect)


def test_its_effect_on_a_period():
    assert "1h later" in SPRING.effect_on_period(timedelta(days=1))
    assert "same pace" in AUTUMN.effect_on_period(timedelta(minutes=10))
