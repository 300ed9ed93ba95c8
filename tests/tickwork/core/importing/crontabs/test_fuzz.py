"""FUZZ_EXAMPLES=5000 makes a long run of these."""

import os
from itertools import islice

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.tickwork.core.importing.crontabs.support import NOW, preview_of
from tickwork.schedules import Cron, ScheduleError
from tickwork.schedules.crontab import decode, read_crontab
from tickwork.schedules.crontab.text import lines_of

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "100")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def joined(pieces, between="", most=6, least=1):
    return st.lists(pieces, min_size=least, max_size=most).map(between.join)


GOOD = st.sampled_from(["*", "*", "1", "2-5", "*/7", "1,7", "~", "3~6", "6-2", "5/2"])
ODD = st.sampled_from([*"*?,-/#~LW0179²٣", "31", "60", "9999", "9" * 30, "MON", "feb", "LW"])
FIELD = st.one_of(GOOD, GOOD, GOOD, joined(ODD, most=3))
MACRO = st.sampled_from(["@daily", "@HOURLY", "@reboot", "@", "@every 5m"])
WORD = st.sampled_from([*"%\\\"'#=$&;|( \t\r\0\f\u00a0é", "root ", "flock ", "/a/b.sh", "-n "])
TEXT = joined(WORD | st.text(max_size=3), least=0)
NAME = st.sampled_from(["A", "SHELL", "CRON_TZ", "HOME", "'A'", "#", ""])
LINE = st.one_of(
    st.tuples(joined(FIELD, " ", 5, 5) | MACRO, TEXT).map(" ".join),
    st.tuples(NAME, TEXT | st.just("Australia/Lord_Howe")).map("=".join),
    TEXT,
)


@fuzz
@given(joined(LINE, "\n").map(str.encode) | st.binary(), st.booleans())
def test_every_line_is_accounted_for(content, system):
    text = decode(content)

    report = preview_of(text, system=system, timezone="Europe/Berlin")

    found = [*report.jobs, *report.errors, *read_crontab(text, system=system).variables]
    active = [n for n, line in enumerate(lines_of(text), 1) if line.strip() and line[0] != "#"]
    assert sorted(entry.line for entry in found) == active
    assert len({task["name"] for task in report.tasks}) == len(report.jobs)
    assert report.model_dump_json()


@fuzz
@given(
    joined(FIELD.filter(lambda text: "~" not in text), " ", 7, 5) | MACRO | st.text(),
    st.sampled_from(["UTC", "Europe/Berlin", "Australia/Lord_Howe"]),
    st.sampled_from([None, "quartz", "spring"]),
)
def test_an_expression_is_refused_or_gives_rising_times(expression, zone, dialect):
    try:
        cron = Cron(expression, zone, dialect)
    except ScheduleError:
        return
    times = [NOW, *islice(cron.upcoming(NOW), 3)]

    assert times == sorted(set(times))
    assert cron.describe()
