import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import typer
from typer.testing import CliRunner

from tickwork.cli.errors import BadInput
from tickwork.cli.next_times import next_times


def run(*arguments):
    app = typer.Typer()
    app.command()(next_times)
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_it_shows_the_words_and_each_time_in_the_zone_and_in_utc():
    output = run("30 2 * * *", "--tz", "Europe/Berlin", "--after", "2027-03-27", "--count", "3")

    assert output.splitlines() == [
        "At 02:30 every day (Europe/Berlin)",
        "",
        "Sat 2027-03-27 02:30:00+01:00   2027-03-27T01:30:00Z",
        "Sun 2027-03-28 03:00:00+02:00   2027-03-28T01:00:00Z",
        "Mon 2027-03-29 02:30:00+02:00   2027-03-29T00:30:00Z",
    ]


def test_json_is_five_instants_from_now_by_default():
    before = datetime.now(UTC)

    instants = json.loads(run("* * * * *", "--json"))

    assert len(instants) == 5
    assert before < datetime.fromisoformat(instants[0]) <= datetime.now(UTC) + timedelta(minutes=1)


@pytest.mark.parametrize(
    ("after", "first"),
    [("2027-01-01T09:30", "2027-01-01T01:00:00Z"), ("2027-01-01T09:30Z", "2027-01-01T10:00:00Z")],
)
def test_after_is_read_in_the_zone_unless_it_has_an_offset(after, first):
    output = run("@hourly", "--tz", "Asia/Tokyo", "--after", after, "--count", "1", "--json")

    assert json.loads(output) == [first]


def test_the_dialect_is_used():
    assert run("0 0 9 ? * 1", "--dialect", "quartz").startswith("At 09:00 on Sundays (UTC)")


def test_it_says_when_the_times_run_out():
    assert run("0 0 0 1 1 ? 2020").endswith("No more times.\n")
    assert json.loads(run("0 0 0 1 1 ? 2020", "--json")) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["60 * * * *"], "minute: 60 is outside"),
        (["@daily", "--tz", "Europe/Berln"], "did you mean Europe/Berlin"),
        (["@daily", "--dialect", "java"], "unknown dialect 'java'"),
        (["@daily", "--after", "next\nweek"], r"--after: cannot read 'next\\nweek'"),
        (["@daily", "--count", "0"], "--count must be from 1 to 10,000"),
        (["@daily", "--count", "10001"], "--count must be from 1 to 10,000"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(BadInput, match=message):
        run(*arguments)


def test_it_does_not_import_django():
    code = "import sys, tickwork.cli.next_times; print('django' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
