"""Real nodes, and a bucket that has been emptied."""

import io

from tests.support.artifacts import leave
from tests.support.bundles import put_bundle
from tests.support.domain import PaperNode, define, request_run
from tests.support.s3 import bucket, s3_server
from tests.trigger.test_artifacts import ended
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts

__all__ = ["bucket", "s3_server"]


def test_a_run_that_needs_a_lost_file_fails_and_says_so(project, cluster, bucket):
    def upload():
        scripts.upload(project, "job.sh", io.BytesIO(b"true"), by="ada", now=database_now())
        put_bundle(project, "etl", {"a": "b"})

    upload()
    node, source = PaperNode("paper"), request_run(define("source"))
    [attempt] = node.claim()
    leave(attempt, {"a": b"made"})
    node.finish(attempt)
    tasks = {
        "script": define("scripted", script="job.sh", command=None),
        "bundle": define("bundled", bundle="etl"),
    }
    bucket.empty()
    cluster.trigger()

    runs = {what: request_run(task) for what, task in tasks.items()}
    runs["inputs"] = request_run(define("next"), after=[source.pk])

    for what, run in runs.items():
        assert ended(run).state == "failed"
        assert f"cannot fetch its {what}" in ended(run).reason
        assert "is missing from" in ended(run).reason
    upload()
    assert [ended(request_run(task)).state for task in tasks.values()] == ["succeeded"] * 2
