"""The files of test runs are removed once nothing needs them."""

import io
from datetime import timedelta

from tests.support.domain import PaperNode, define
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts
from tickwork.core.gateway import starts
from tickwork.core.maintenance.retention import housekeeping
from tickwork.core.models import BlobPart, Run, Script
from tickwork.core.reports import history
from tickwork.core.submitting import requests


def draft(project, text, now):
    blob = scripts.store(io.BytesIO(text.encode()), now, owner=project)
    return scripts.add_draft(project, "job.sh", blob, by="ada", now=now)


def test_an_old_draft_goes_unless_something_needs_it(project):
    now, node = database_now(), PaperNode()
    long_ago = now - timedelta(days=2)
    old = {text: draft(project, text, long_ago) for text in ("spent", "queued", "named", "again")}
    ended, _ = requests.submit(project, {"script": old["spent"]}, by="ada", now=long_ago)
    node.finish(*node.claim())
    requests.submit(project, {"script": old["queued"]}, by="ada", now=long_ago)
    define(script=old["named"])
    draft(project, "again", now)
    scripts.upload(project, "test-run.sh", io.BytesIO(b"real"), by="ada", now=long_ago)

    housekeeping.tidy(now)

    kept = {b"queued", b"named", b"again", b"real"}
    assert {bytes(part.data) for part in BlobPart.objects.all()} == kept
    assert Script.objects.count() == len(kept)
    [report] = history.report([Run.objects.get(pk=ended.pk)], now)
    assert report.last_attempt.script_version is None

    requests.rerun(ended.pk, by="ada", now=now)
    rerun = max(node.claim(), key=lambda attempt: attempt.run_id)
    _, refusals = starts.assign([rerun], node.name, is_unprotected=False)
    assert "has been removed" in refusals[rerun.token].why
