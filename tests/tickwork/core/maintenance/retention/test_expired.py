"""What a user meets where something has expired."""

import io
from datetime import timedelta

import pytest

from tests.tickwork.core.maintenance.retention.support import ids
from tests.webui.api.support import Api, P
from tickwork.common.errors import NotFound
from tickwork.core.accounts import tokens
from tickwork.core.definitions import scripts
from tickwork.core.logs import log_tail, logs
from tickwork.core.maintenance.retention import script_versions
from tickwork.core.models import Attempt


@pytest.fixture
def api(project):
    return Api(tokens.create_for_superuser("deploy"))


@pytest.fixture
def console(project, client, django_user_model):
    client.force_login(django_user_model.objects.create_superuser("ada"))
    return client


def test_an_expired_log_says_so_and_nobody_waits_for_it(history, api, console):
    run = history.submit()
    [attempt] = history.execute("one\n", log_chunks=2)
    history.expire(days=31)
    Attempt.objects.update(log_chunks=2)  # As a late result would.

    shown = api.get(f"/runs/{run.pk}")
    assert shown["log_complete"]
    assert shown["log_expired"]
    assert shown["attempts"][0]["log_expired"]
    assert api.download(f"/runs/{run.pk}/log")[1].decode() == logs.EXPIRED
    assert api.get(f"/runs/{run.pk}/log/chunks?after=1") == {"items": [], "more": False}
    assert log_tail.measure(attempt.pk).state == "complete"
    assert "This log has expired" in console.get(f"/runs/{run.pk}").content.decode()


def test_a_key_whose_run_has_expired_makes_no_second_one(history, api):
    key = {"Idempotency-Key": "once"}
    api.post(f"{P}/runs", {"command": "true"}, status=201, **key)
    history.execute()
    history.add_newest()
    history.expire(days=91)
    assert "expired" in api.post(f"{P}/runs", {"command": "true"}, status=409, **key)["detail"]
    assert history.left() == set()


def test_the_oldest_script_version_that_is_kept_has_a_page(history, console):
    for text in (b"one", b"two"):
        scripts.upload(history.project, "job.sh", io.BytesIO(text), by="ada", now=history.began)
    script_versions.expire(history.project, history.began + timedelta(days=91))
    page = console.get("/scripts/job.sh/versions/2").content.decode()
    assert "The oldest version that is kept" in page


@pytest.fixture
def failed_workflow(history):
    run = history.submit(steps=[{"name": "a", "command": "false"}])
    history.execute(exit_code=1)
    history.add_newest()
    history.expire(days=31)
    return run


@pytest.mark.mysql
def test_a_rerun_that_is_not_yet_committed_keeps_its_original(history, race, failed_workflow):
    new, left = race(lambda: history.rerun(failed_workflow), lambda: history.expire(days=91))
    assert left >= ids(failed_workflow, new)


@pytest.mark.mysql
def test_a_rerun_that_comes_too_late_is_refused(history, race, failed_workflow):
    _, refusal = race(lambda: history.expire(days=91), lambda: history.rerun(failed_workflow))
    assert isinstance(refusal, NotFound)
    assert history.left() == set()
