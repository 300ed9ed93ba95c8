import io

import pytest
from django.contrib.auth.models import User

from tests.support.domain import PaperNode, define
from tests.support.teams import make_project
from tests.tickwork.core.alerts.support import add_channel, execute, later
from tickwork.core.alerts import records, silences
from tickwork.core.audit import audit
from tickwork.core.definitions import scripts
from tickwork.core.models import Alert, AuditEntry
from tickwork.core.reports import audit_search
from tickwork.core.reports.audit_search import AuditFilter
from tickwork.core.submitting import requests


def entries(project, **by):
    return audit_search.scan(project, AuditFilter(**by)).page(before=None, limit=99).items[::-1]


def upload(project, name, text):
    blob = scripts.store(io.BytesIO(text.encode()), later(), owner=project)
    scripts.add_version(project, name, blob, by="ana", now=later())


def test_a_task_has_the_changes_of_a_script_for_as_long_as_it_ran_it(project):
    shop = make_project("shop")
    upload(project, "a.sh", "echo before")
    upload(project, "a.sh", "echo first")
    define("pay", command=None, script="a.sh")
    define("pay", command=None, script="a.sh", retries=1)
    upload(project, "a.sh", "echo second")
    upload(shop, "a.sh", "echo foreign")
    upload(project, "b.sh", "echo step")
    define("pay", command=None, steps=[{"name": "one", "script": "b.sh"}])
    upload(project, "a.sh", "echo after")
    upload(project, "b.sh", "echo changed")

    for scope in (project, None):
        found = [e for e in entries(scope, task="pay") if e.action.startswith("script.")]
        versions = [(e.subject, e.after["version"]) for e in found]
        assert versions == [("a.sh", 2), ("a.sh", 3), ("b.sh", 1), ("b.sh", 2)]


def test_a_task_has_the_silences_channels_and_batches_that_name_it(project):
    for name in ("pay", "pay-2", "Pay"):
        define(name, tags=[f"of-{name}", "all"])
        for terms in ({"task": name, "tag": "all"}, {"tag": f"of-{name}"}):
            terms |= {"duration": "1h", "reason": '"task": "pay"'}
            silence = silences.create(project, terms, by=name, now=later())
        silences.end(project, silence.pk, by=name, now=later())
        add_channel(f"for-{name}", tasks=["x", name], tags=["pay"])
        requests.submit_batch(project, {"runs": [{"task": name}]}, by=name, now=later())

    found = entries(project, task="pay")

    assert [e.action for e in found] == [
        *("task.create", "silence.create", "silence.create", "silence.end"),
        *("channel.create", "run.batch"),
    ]
    assert {e.actor for e in found[1:4]} == {"pay"}


@pytest.mark.parametrize("lost", ["the alert has expired", "1.0.0 wrote the entry"])
def test_a_task_has_the_acknowledgements_of_its_alerts(project, lost):
    paper = PaperNode()
    for name in ("pay", "other"):
        execute(paper, define(name), 1)
        records.acknowledge(project, Alert.objects.latest("pk").pk, by=name, now=later())
    if lost == "the alert has expired":
        Alert.objects.all().delete()
    else:
        AuditEntry.objects.update(after={})

    assert [e.actor for e in entries(project, task="pay", action="alert")] == ["pay"]


def test_a_part_of_a_name_finds_an_actor_and_a_whole_name_nobody_else(project):
    User.objects.create_user("ana")
    User.objects.create_user("han")
    for actor in ("ana", "ana (crontab import)", "hana", "token ci", "token ci-2"):
        audit.record("lock.update", "db", project=project, by=actor)

    def found(text):
        return [entry.actor for entry in entries(project, actor=text)]

    assert found("ANA") == ["ana", "ana (crontab import)"]
    assert found("An") == ["ana", "ana (crontab import)", "hana"]
    assert found("han") == []
    assert found("ci") == ["token ci", "token ci-2"]
    assert found("token ci") == ["token ci"]
