import pytest

from tests.tickwork.core.importing.crontabs.support import order_of, preview_of, said
from tickwork.core.db.clock import database_now
from tickwork.core.importing.crontabs import naming
from tickwork.core.importing.crontabs.importing import import_crontabs
from tickwork.core.models import Task


@pytest.mark.parametrize(
    ("command", "label"),
    [
        ("cd /srv/app; env $(cat .env | xargs) ./bin/fetch_prices", "fetch_prices"),
        ("env `grep -v x .env | xargs` $HOME/bin/sync", "sync"),
        ('export $(cat "$(dirname a)/.env"); DAY="$(date -I) x" sync', "sync"),
        ("sleep $((RANDOM \\% 60)) && sync", "sync"),
        ("flock -w 5 /tmp/mutex sync", "sync"),
        ("/usr/bin/flock -n /run/a -c 'cd /srv && sync'", "sync"),
        ("(flock -n 9 || exit 1; sync) 9>/tmp/a", "sync"),
        ("timeout -s KILL 1h nice -n 5 ionice -c 3 sync", "sync"),
        ("sudo -u postgres -H pg_dump shop | gzip > a.gz", "pg_dump-shop"),
        ("su - bob -c 'bash -lc \"sync\"'", "sync"),
        ("runuser -u bob -- sync", "sync"),
        ("[ -x /a ] && if [ ! -d /run/systemd ]; then /a/sync; fi", "sync"),
        ("test -e /run/systemd/system || { mkdir -p /a; sync; }", "sync"),
        ("pgrep -f x >/dev/null 2>&1 || sync", "sync"),
        ("test -x /a -a \\! -d /b && perl -e 'sleep int(rand(9))' && certbot -q renew", "certbot"),
        ('for f in /a/*; do sync "$f"; done', "sync"),
        (">/tmp/log 2>&1 $PHP -d memory_limit=1G artisan queue:work", "artisan-queue-work"),
        ("java -cp /a/lib -jar /a/report.jar", "report"),
        ("python3 -m shop.report", "shop-report"),
        ("python3 -c 'import a; a.b()'", "python3"),
        ("bundle exec rake db:dump", "rake-db-dump"),
        ("echo hello", "echo-hello"),
        ("sync 'never closed", "sync"),
        ("$(" * 3000, "job"),
    ],
    ids=lambda text: text[:40],
)
def test_a_task_is_named_for_the_program_that_does_the_work(command, label):
    assert preview_of(f"@daily {command}").jobs[0].name[:-7] == f"web-1.{label}"


def test_a_task_that_was_imported_under_another_label_keeps_its_name(project, monkeypatch):
    order = order_of("@daily env $(cat .env) fetch\n" * 2)
    with monkeypatch.context() as earlier:
        earlier.setattr(naming, "main_program", lambda command: ["cat"])
        first = import_crontabs(project, order, by="ada", now=database_now())

    again = import_crontabs(project, order, by="ada", now=database_now())

    assert [(j.name, j.outcome) for j in again.jobs] == [(j.name, "unchanged") for j in first.jobs]
    assert Task.objects.count() == 2


@pytest.mark.parametrize("line", ["/opt/backup --all", "cd /srv && make", "php /srv/a.php", "sync"])
@pytest.mark.parametrize("other", ["root a", "shop /srv/a"])
def test_one_line_without_a_user_is_told_so_and_the_flag_is_not_blamed(line, other):
    report = preview_of(f"@daily {other}\n@daily {line}", system=True)

    assert "--system" not in said(report.warnings)
    assert "user" in said(note for note in report.errors + report.warnings if note.line == 2)


def test_one_line_with_a_user_does_not_make_a_system_crontab():
    warnings = said(preview_of("@daily /opt/a\n@daily root /opt/b").warnings)

    assert warnings.startswith("line 2: root looks like a user")
    assert "--system" not in warnings
