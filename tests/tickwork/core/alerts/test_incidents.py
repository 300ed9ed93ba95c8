from tests.support.domain import define
from tests.tickwork.core.alerts.support import add_channel, execute, outbox
from tickwork.core.alerts import incidents
from tickwork.core.models import Alert, Delivery, Project


def test_a_key_differs_between_installations_with_the_same_ids(monkeypatch):
    here, there = Project(pk=1, name="default"), Project(pk=1, name="default")
    keys = [incidents.new_key(each, "task:1", "failed") for each in (here, there)]
    monkeypatch.setenv("TICKWORK_PUBLIC_URL", "https://copy.invalid")
    assert len({*keys, incidents.new_key(here, "task:1", "failed")}) == 3


def test_a_tasks_failures_share_an_incident_and_a_warning_has_its_own():
    project = Project()
    failed, crashed, slow = (
        incidents.new_key(project, "task:1", event) for event in ("failed", "crashed", "slow")
    )
    assert failed == crashed != slow


def test_an_incident_from_before_the_upgrade_is_resolved_with_a_later_one(paper, project):
    add_channel()
    task = define()
    execute(paper, task, 1)
    Alert.objects.update(incident_key="", event="missed")
    execute(paper, task, 1)
    execute(paper, task, 0)

    keys = Delivery.objects.get(event="recovered").message["incident_keys"]
    later_key = Alert.objects.get(event="failed").incident_key
    assert set(keys) == {f"tickwork/{project.pk}/task:{task.pk}", later_key}


def test_a_run_that_a_shutdown_cut_short_alerts(paper):
    channel = add_channel()
    execute(paper, define(), None, ending="stopped")
    ((event, cause),) = [(message["event"], message["cause"]) for message in outbox(channel)]
    assert (event, cause) == ("crashed", "shutdown")
