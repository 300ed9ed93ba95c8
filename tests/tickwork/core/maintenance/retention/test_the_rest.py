import io
from datetime import timedelta

import pytest

from tests.support.domain import define
from tests.support.waiting import wait_until
from tests.webui.api.support import Api, P, fields_at_fault
from tickwork.common.errors import NotFound
from tickwork.core.accounts import tokens
from tickwork.core.audit import audit, events
from tickwork.core.definitions import scripts
from tickwork.core.maintenance import projects
from tickwork.core.maintenance.retention import housekeeping, leftovers, script_versions
from tickwork.core.maintenance.retention.terms import DAY, Retention
from tickwork.core.models import (
    AuditEntry,
    Blob,
    Event,
    EventKind,
    JournalCursor,
    Node,
    Project,
    ScriptVersion,
)
from tickwork.core.projects import storage


def test_audit_entries_go_by_age_and_by_number(history):
    history.keep(audit_count=3)
    shop, _ = projects.save("shop", {})
    AuditEntry.objects.all().delete()
    for owner in (history.project, None, shop):
        for number in range(5):
            audit.record("task.pause", number, project=owner)

    def left(owner):
        return sorted(AuditEntry.objects.filter(project=owner).values_list("subject", flat=True))

    history.expire(hours=1)
    assert left(history.project) == left(None) == ["2", "3", "4"]
    history.expire(days=401)
    assert left(history.project) == left(None) == []
    assert len(left(shop)) == 5


def test_what_belongs_to_no_project_goes_too(history):
    projects.save("shop", {})
    projects.delete("shop")
    events.record(EventKind.HELD, "cluster", "over", history.began)
    events.track(EventKind.NO_NODE, {"group:x": "it lasts"}, history.began)
    JournalCursor.objects.bulk_create(JournalCursor(name) for name in ("in-use", "gone"))
    Node.objects.update(site="in-use:boot:1")

    def expire(days):
        list(leftovers.expire(Retention(), history.began + timedelta(days=days)))
        return (
            AuditEntry.objects.filter(project_name="shop").count(),
            Event.objects.count(),
            list(JournalCursor.objects.values_list("pk", flat=True)),
        )

    assert expire(days=1) == (2, 2, ["in-use"])
    assert expire(days=401) == (0, 1, [])


def test_unused_script_versions_go_and_then_their_files(history):
    project, _ = projects.save("default", {"quotas": {"stored": "1MiB"}})

    def upload(number, days=0):
        file, now = io.BytesIO(b"%d" % number * 100), history.began + timedelta(days=days)
        scripts.upload(project, "job.sh", file, by="tester", now=now)

    def left(days):
        script_versions.expire(Project.named("default"), history.began + timedelta(days=days))
        return sorted(ScriptVersion.objects.values_list("number", flat=True))

    upload(1)
    history.run(define(script="job.sh"))
    for number, days in ((2, 0), (3, 0), (4, 50), (5, 50)):
        upload(number, days)
    assert left(days=89) == [1, 2, 3, 4, 5]
    assert left(days=91) == [1, 3, 4, 5]
    history.keep(script_bytes=150)
    assert left(days=91) == [1, 4, 5]
    with pytest.raises(NotFound, match="has expired"):
        scripts.find(project, "job.sh", 2)

    housekeeping.tidy(history.began + timedelta(days=93))
    assert Blob.objects.count() == 3
    assert storage.used(project) == 300


def test_a_monitor_expires_history(history, cluster):
    history.submit()
    history.execute("text\n", now=history.began - timedelta(days=91))
    history.add_newest()
    history.expire(days=-91)
    events.record(EventKind.HELD, "cluster", "over", history.began - timedelta(days=401))
    cluster.monitor()
    wait_until(lambda: not history.left(), "the run to expire")
    wait_until(lambda: not Event.objects.filter(message="over"), "the event to expire")


def test_the_api_changes_only_the_terms_that_it_is_given(project):
    api = Api(tokens.create_for_superuser("deploy"))
    api.put(P, {"retention": {"log_age": "7d", "run_count": None}})
    kept = api.put(P, {"retention": {"log_bytes": "1KiB"}})["retention"]
    changes = {"log_age": 7 * DAY, "run_count": None, "log_bytes": 1024}
    assert kept == Retention().model_dump() | changes
    assert api.put(P, {"retention": kept})["retention"] == kept
    for bad in ({"run_age": 30}, {"log_bytes": 0}, {"latest_runs": None}, {"runs": 1}, None):
        assert "retention" in fields_at_fault(api.send("PUT", P, {"retention": bad}), 422)


def test_the_page_of_a_project_edits_its_retention(project, client, django_user_model):
    client.force_login(django_user_model.objects.create_superuser("ada"))
    path = "/settings/projects/default"
    assert 'value="90d"' in client.get(path).content.decode()
    refused = client.post(path, {"run_age": "30", "log_age": ""})
    assert refused.status_code == 422
    assert "for days, write 30d" in refused.context["problems"]["run_age"]
    client.post(path, {"run_age": "30d", "log_age": "", "latest_runs": ""})
    assert Project.named("default").retention == {"run_age": 30 * DAY, "log_age": None}
