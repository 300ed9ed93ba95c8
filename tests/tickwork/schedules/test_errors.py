import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tickwork.schedules.support import at, seeded
from tickwork.schedules import Cron, ScheduleError


def refusal(*arguments, **options):
    with pytest.raises(ScheduleError) as caught:
        Cron(*arguments, **options)
    return caught.value


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("60 * * * *", "minute: 60 is outside 0-59; for every 60 minutes, use 0"),
        ("61 * * * * *", "second: 61 is outside 0-59"),
        ("0 24 * * *", "hour: 24 is outside 0-23; midnight is 0"),
        ("0 0 32W * *", "day of month: 32 is outside 1-31"),
        ("0 0 L-31 * *", "day of month: L-31 is outside the month"),
        ("0 0 1 Febuary *", "month: cannot read 'Febuary'; did you mean FEBRUARY?"),
        ("0 0 * * 8", "day of week: 8 is outside 0-7"),
        ("0 0 * * L", "day of week: L needs a weekday before it"),
        ("0 0 * * 1#0", "day of week: #0 is outside 1-5"),
        ("0 9 * * 1\N{EN DASH}5", "has an en dash; type a hyphen (-) instead"),
        ("\N{ARABIC-INDIC DIGIT THREE} * * * *", "has a character that is not ASCII"),
        ("1_0 * * * *", "minute: cannot read '1_0'"),
        ("0, 30 * * * *", "write lists without spaces"),
        ("/5 * * * *", "did you mean */5?"),
        ("? * * * *", "minute: cannot read '?'; ? stands alone"),
        ("9" * 900 + " * * * *", "9... is outside 0-59"),
        ("0 0 0 1 1 ? 27", "year: 27 is outside 1970-9999"),
        ("0 0 0 1 1 ? 2030-2028", "did you mean 2028-2030?"),
        ("0 5 * * * backup.sh", "if 'backup.sh' starts a command, leave the command out"),
        ("0 5 * * MON /bin/backup -a -b", "if '/bin/backup' starts a command"),
        ("@daily backup.sh", "if 'backup.sh' starts a command"),
        ("@reboot", "@reboot is not a time"),
        ("@every 5m", "an `every` period"),
        ("@dayly", "did you mean @daily?"),
        ("0 0 31 4,6 *", "never fires: no date has day of month '31' and month '4,6'"),
        ("0 0 30W 2 *", "never fires"),
        ("0 0 */20 * MON#2", "never fires"),
        ("0 0 0 29 2 ? 2029-2031", "never fires"),
        ("0 0 9 * * 1", "'1' is Sunday in Quartz but Monday in Spring"),
        ("0 0 9 * * 0", "'0' is invalid in Quartz but Sunday in Spring"),
        ("0 0 9 * * L", "'L' is Saturday in Quartz but invalid in Spring"),
        ("0 0 9 * * 6L", "the last Friday in Quartz but the last Saturday in Spring"),
        ("0 0 9 * * */7", "'*/7' is Sunday in Quartz but Monday in Spring"),
        ("0 0 9 * * MON-FRI/2", "Quartz and Spring do not count all weekday steps alike"),
        ("0 0 9 1 * MON", "Quartz refuses that, and Spring runs only on days that match both"),
        ("0 0 9 */2 * MON", "both restricted"),
        ("0," * 500 + "0 * * * *", "longer than 1,000 characters"),
    ],
    ids=lambda text: text[:24],
)
def test_a_refusal_names_the_cause(expression, message):
    error = refusal(expression)

    assert message in str(error)
    assert error.field == "cron"


def test_a_misspelt_weekday_is_not_taken_for_a_command():
    assert str(refusal("0 0 9 * * MONN")) == "day of week: cannot read 'MONN'; did you mean MON?"


@pytest.mark.parametrize(
    ("expression", "dialect", "message"),
    [
        ("0 0 9 1 * MON", "quartz", "Quartz refuses"),
        ("0 0 9 ? * L-2", "quartz", "cannot read 'L'"),
        ("0 0 9 * * L", "spring", "needs a weekday"),
    ],
)
def test_a_dialect_refuses_what_its_scheduler_does(expression, dialect, message):
    assert message in str(refusal(expression, dialect=dialect))


def test_an_unknown_dialect_is_refused_even_where_none_is_needed():
    assert refusal("* * * * *", dialect="debian").field == "dialect"


PIECES = [
    *"**?,-/#LW0123579",
    "31",
    "2028",
    "9" * 30,
    "MON",
    "sun",
    "FEB",
    "@",
    "\0",
    "²",
    "\ud800",
]
nonsense = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)
valid = st.sampled_from(["*", "*", "1", "*/7", "2,5", "5-2", "3/2", "1-6/2"])
day = st.sampled_from(["?", "L", "LW", "L-3", "31W", "29", "5L", "2#5", "FRI-MON"])


@st.composite
def near_misses(draw):
    words = draw(st.lists(valid, min_size=5, max_size=6))
    words[draw(st.sampled_from([-3, -1]))] = draw(day | valid)
    words[draw(st.integers(0, len(words) - 1))] = draw(nonsense | valid)
    return " ".join(words + draw(st.lists(nonsense, max_size=1)))


@settings(seeded, max_examples=600)
@given(st.text() | near_misses(), st.sampled_from([None, "quartz", "spring"]))
def test_any_text_is_a_schedule_or_a_short_printable_refusal(text, dialect):
    try:
        cron = Cron(text, dialect=dialect)
    except ScheduleError as error:
        message = str(error)
    else:
        message = cron.describe()
        assert cron.next_after(at("1969-01-01")) > at("1969-01-01")

    assert message.isprintable()
    assert 0 < len(message) < 600
