import json
from pathlib import Path

import pytest

from tickwork.schedules.crontab import decode, read_crontab

CASES = Path(__file__).with_name("crontabs")
EXPECTED = json.loads((CASES / "expected.json").read_text())
CLEAN = "MAILTO=ops\n# Größe\n0 7 * * MON du -s\n@daily cat%é\n"


def only_job(text, **options):
    crontab = read_crontab(text, **options)
    assert not crontab.errors
    (job,) = crontab.jobs
    return job


@pytest.mark.parametrize(("name", "expected"), EXPECTED.items(), ids=EXPECTED)
def test_the_cases(name, expected):
    text = decode((CASES / name).read_bytes())
    crontab = read_crontab(text, system=expected["format"] == "system")

    fields = expected["jobs"][0]
    assert [{f: getattr(job, f) for f in fields} for job in crontab.jobs] == expected["jobs"]
    assert [error.line for error in crontab.errors] == expected["errors"]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("0 7 * * MON ", "\t0\t7 \t*\t*\tMON\t").encode(),
        CLEAN.rstrip().encode(),
        CLEAN.encode().replace("Größe".encode(), "Größe".encode("latin-1")),
    ],
)
def test_how_a_file_was_saved_changes_nothing(content):
    assert read_crontab(decode(content)) == read_crontab(CLEAN)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("latin-1"),
        ("# First\r" + CLEAN.partition("\n")[2].replace("\n", "\r")).encode("latin-1"),
        CLEAN.replace("é", "\ud800").encode("utf-16", "surrogatepass"),
    ],
)
def test_a_command_that_is_not_text_is_an_error_on_its_line(content):
    crontab = read_crontab(decode(content))

    assert [job.command for job in crontab.jobs] == ["du -s"]
    assert [(error.line, "not UTF-8" in error.message) for error in crontab.errors] == [(4, True)]


def test_no_job_is_read_without_a_variable_that_is_not_text():
    content = b"DIR=/B\xfcro\n@daily clean $DIR/\nDIR=/tmp\n@daily list $DIR/\n"

    crontab = read_crontab(decode(content))

    assert [job.line for job in crontab.jobs] == [4]
    assert [error.line for error in crontab.errors] == [1, 2]
    assert "set on line 1" in crontab.errors[1].message


def test_comments_describe_the_job_right_below_them():
    crontab = read_crontab((CASES / "06_comments.crontab").read_text())

    assert [job.comment for job in crontab.jobs] == [
        "Send overdue notices",
        "",
        "Rebuild the search index.\nTakes about 40 minutes.",
        "",
    ]
    assert crontab.commented_out == [13, 14, 18]


@pytest.mark.parametrize(
    "legend", ["# m h  dom mon dow   command", "# *  *  *  *  * user-name command to be executed"]
)
def test_a_distribution_s_heading_describes_nothing(legend):
    crontab = read_crontab(f"# Edit this file to introduce tasks.\n{legend}\n@daily true")

    assert (crontab.jobs[0].comment, crontab.commented_out) == ("", [])


@pytest.mark.parametrize(
    ("text", "command", "stdin"),
    [
        ("cat%", "cat", None),
        ("cat%%", "cat", "\n"),
        (r"echo \\%in", r"echo \\", "in\n"),
        (r"echo \\\%", r"echo \\%", None),
        (r"cat%a\\%b\n", "cat", "a\\%b\\n\n"),
        ("echo a\\ ", "echo a\\ ", None),
        ("-n backup", "backup", None),
        ("A=1 backup", "A=1 backup", None),
        ("echo a\fb\u2028c", "echo a\fb\u2028c", None),
    ],
)
def test_a_command_and_its_input(text, command, stdin):
    job = only_job(f"* * * * * {text}")

    assert (job.command, job.stdin) == (command, stdin)


@pytest.mark.parametrize(
    ("line", "value"),
    [("A=", ""), ("'A' = x=y ", "x=y"), ('A=it\'s "so"', 'it\'s "so"'), ("A='\"'", '"')],
)
def test_a_variable(line, value):
    assert only_job(f"{line}\n@daily true").env == {"A": value}


def test_cronie_s_random_time_is_settled_once():
    job = only_job("-6~15 ~ * * * backup")

    assert (job.schedule, job.cron) == ("6~15 ~ * * *", "12 4 * * *")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 0 12 * * ? backup", "sixth time field"),
        ("0 0 9 * * MON-FRI backup", "sixth time field"),
        ("0 5 * * backup now", "day of week"),
        ("0 5 * *", "five time fields"),
        ("0\u00a05 * * * a b", "U+00A0"),
        ("@daily %input", "no command"),
        ("@daily a\0b", "NUL"),
        ("@daily a\rb", "carriage return"),
        ('A="open', "no closing quotation mark"),
        ('A="x" # why', "follows the closing"),
        ("my-name=1", "cannot name a variable"),
        pytest.param("@daily " + "x" * 10_000, "longer than", id="long"),
    ],
)
def test_a_bad_line_is_reported_and_the_rest_is_read(line, cause):
    crontab = read_crontab(f"@daily first\n{line}\n@daily last\n")

    assert [(job.command, job.env) for job in crontab.jobs] == [("first", {}), ("last", {})]
    (error,) = crontab.errors
    assert error.line == 2
    assert cause in error.message


def test_no_job_gets_the_wrong_zone():
    crontab = read_crontab("CRON_TZ=Europe/Berln\n@daily a\nCRON_TZ=\n@daily b")

    assert [error.line for error in crontab.errors] == [1, 2]
    assert [(job.command, job.timezone) for job in crontab.jobs] == [("b", None)]


@pytest.mark.parametrize(("count", "size"), [(201, 1), (3, 9_000)])
def test_the_variable_that_passes_a_limit_is_refused(count, size):
    crontab = read_crontab("".join(f"V{n}={'x' * size}\n" for n in range(count)))

    assert [error.line for error in crontab.errors] == [count]
