import pytest

from tests.tickwork.core.importing.crontabs.support import preview_of, said
from tests.tickwork.schedules.test_crontab import CASES, EXPECTED
from tickwork.common.errors import Invalid
from tickwork.common.placeholders import escape
from tickwork.schedules.crontab import decode

WARNED_LINES = {
    "01": [4, 6, 13, 14],
    "02": [None, 6, 7],
    "03": [1],
    "04": [3, 7],
    "05": [],
    "06": [None],
    "07": [2, 4, 5, 5],
    "08": [1],
    "09": [],
    "10": [1, 11, 13, 14],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_case_gets_its_tasks_and_warnings(name):
    expected = EXPECTED[name]
    text = decode((CASES / name).read_bytes())

    report = preview_of(text, system=expected["format"] == "system", timezone="Asia/Kolkata")

    assert [warning.line for warning in report.warnings] == WARNED_LINES[name[:2]]
    assert [error.line for error in report.errors] == expected["errors"]
    for task, job in zip(report.tasks, expected["jobs"], strict=True):
        assert task["command"] == job["command"]
        assert task.get("shell", "/bin/sh") == job["env"].get("SHELL", "/bin/sh")
        assert {k: escape(v) for k, v in job["env"].items()}.items() <= task["env"].items()
        assert task.get("stdin") == job["stdin"]
        assert task.get("cron", "@reboot") == job["schedule"]
        assert task.get("on") == (["boot"] if job["schedule"] == "@reboot" else None)
        assert task["user"] == (job["user"] or "alice")
        assert task["timezone"] == (job["timezone"] or "Asia/Kolkata")


def test_a_password_in_a_variable_is_pointed_out_and_not_repeated():
    secret = "PGPASSWORD=hunter2\nMYSQL_PWD=hunter2\napi_key=hunter2\nDB=mysql://ada:hunter2@db/a\n"
    plain = "PWD=/srv\nPGPASSFILE=/etc/pgpass\nURL=https://db:5432/a@b\nTOKEN=''\n"

    warnings = preview_of(f"{secret}{plain}@daily backup\n").warnings

    assert [each.line for each in warnings if "like a password" in each.message] == [1, 2, 3, 4]
    assert "hunter2" not in said(warnings)


def test_a_job_s_whole_task():
    report = preview_of("MAILTO=ops\nLOGNAME=bob\n# Nightly\n30 2 * * * /opt/backup.sh --all%yes")

    assert report.tasks == [
        {
            "name": "web-1.backup-314c75",
            "description": "Nightly",
            "tags": ["cron:web-1:alice"],
            "command": "/opt/backup.sh --all",
            "workdir": "~",
            "stdin": "yes\n",
            "cron": "30 2 * * *",
            "timezone": "UTC",
            "node": "web-1",
            "user": "alice",
            "env": {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin", "MAILTO": "ops"},
            "background": "wait",
            "system_env": True,
            "concurrency": None,
            "misfire": "skip",
            "max_queued": 1,
            "paused": True,
        }
    ]
    assert report.jobs[0].schedule == "At 02:30 every day"
    assert [f"{time:%d %H:%M}" for time in report.jobs[0].next_times] == [
        "16 02:30",
        "17 02:30",
        "18 02:30",
    ]


@pytest.mark.parametrize(
    ("command", "label"),
    [
        ("cd /srv && /usr/bin/php artisan schedule:run", "artisan-schedule-run"),
        ("flock -n /tmp/x.lock nice -n 19 python3 /opt/sync.py >/dev/null 2>&1", "sync"),
        ("test -x /usr/sbin/prune && A=1 /usr/sbin/prune", "prune"),
        ("sleep 30; bash -c '/opt/Größe.sh'", "Groe"),
        ("日次", "job"),
    ],
)
def test_a_name_says_what_runs(command, label):
    assert preview_of(f"@daily {command}").jobs[0].name[:-7] == f"web-1.{label}"


def test_a_name_is_unique_and_owes_nothing_to_other_lines():
    (alone,) = preview_of("@daily backup").jobs
    jobs = preview_of("A=1\n@hourly backup\n# Now\n@daily backup\n@daily backup").jobs

    assert jobs[1].name == alone.name
    assert len({job.name for job in jobs}) == 3


def test_the_longest_names_fit():
    report = preview_of(f"@daily {'x' * 500}", node="n" * 128, user="u" * 64)

    assert (len(report.tasks), report.errors) == (1, [])


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("@daily /usr/bin/flock -n /tmp/l backup", "concurrency: 1"),
        ("@daily backup &> /dev/null", "missing from the run's log"),
        ("@daily backup &", "background"),
        ("@daily sudo backup", "--unconfined"),
        ("@daily df | /usr/bin/mail ops", "--unconfined"),
        ("@daily echo `date +%F`", "cuts the command short"),
        (r"@daily sed 's/\\//'", "Debian's cron turns"),
        ("0 0 * * 1#2 backup", "refuses 1#2"),
        ("0 22-2 * * * backup", "refuses 22-2"),
        ("5/15 * * * * backup", "refuses 5/15"),
        ("~ * * * * backup", "at random"),
        ("MAILTO=ops", "No mail goes to 'ops'"),
        ("MAILTO=ops@example.com", "are mailed what a job prints"),
        ("17 * * * * root cd / && run-parts /etc/cron.hourly", "like a system crontab"),
        ("@daily shop /srv/shop/bin/dump", "like a system crontab"),
        ("#!/bin/sh\nset -e", "like a script"),
        ("# Nothing", "no job"),
    ],
)
def test_advice(line, advice):
    assert advice in said(preview_of(line).warnings)


@pytest.mark.parametrize(
    "command", ["a && b 2>&1 | c", "php /srv/cron.php", "find /tmp -delete", "write joe%Hello"]
)
def test_an_ordinary_job_gets_no_advice(command):
    assert not preview_of(f"*/5 1-4/2 * jan-MAR 7 {command}").warnings


@pytest.mark.parametrize("command", ["/opt/backup --all", "cd /srv && make", "backup"])
def test_a_user_s_crontab_read_as_a_system_one(command):
    assert "like a user crontab" in said(preview_of(f"@daily {command}", system=True).warnings)


def test_only_imported_lines_are_to_be_disabled_in_cron():
    report = preview_of("@daily a\n@reboot b\nnonsense\n@hourly c")

    assert [step.commands for step in report.switch_over[1:] + report.go_back[:1]] == [
        ["sudo crontab -u alice -e   # line 1, 2, 4"],
        ["tickwork tasks resume --tag cron:web-1:alice"],
        ["tickwork tasks pause --tag cron:web-1:alice"],
    ]


@pytest.mark.parametrize(
    ("text", "fields", "field"),
    [
        pytest.param("#" * 300_000, {}, "files", id="size"),
        pytest.param("\n" * 10_001, {}, "files", id="lines"),
        pytest.param("@daily a\n" * 1001, {}, "files", id="jobs"),
        ("", {"user": None}, "user"),
        ("", {"node": None}, "node"),
        ("", {"group": "db"}, "node"),
        ("", {"timezone": "Mars"}, "timezone"),
    ],
)
def test_what_is_refused_whole(text, fields, field):
    with pytest.raises(Invalid) as refusal:
        preview_of(text, **fields)

    assert list(refusal.value.problems) == [field]
