import re

import pytest
import redis

from tests.support.servers import HOST, free_port
from tests.support.waiting import wait_until
from trigger.routines import celery_urls
from trigger.routines.program import Failure


def celery(task, **fields):
    return {"celery": {"task": task, "broker": "BROKER", **fields}}


def test_the_task_gets_its_arguments_and_its_result_is_logged(routines, worker):
    definition = celery("echo", args=[1, "${V}"], kwargs={"n": "${N:json}"}, queue="reports")
    env = {"V": 'é"', "N": "2", "CELERY_BROKER_URL": "memory://", "CELERY_LOADER": "absent"}
    log = routines.log_of(definition, urls={"BROKER": worker.url}, env=env)
    assert log.startswith("Sent echo to the queue reports as ")
    assert log.endswith('\nResult: [[1, "é\\""], {"n": 2}]\n')


@pytest.mark.parametrize(
    ("task", "error"),
    [("fail", "ValueError: no such customer"), ("absent", "NotRegistered: 'absent'")],
)
def test_it_fails_with_the_tasks_error(routines, worker, task, error):
    urls = {"BROKER": worker.url, "RESULTS": worker.url}
    cause = routines.failure_of(celery(task, backend="RESULTS"), urls=urls)
    assert cause == f"The task failed: {error}"


def test_a_stop_ends_the_task_in_its_worker(routines, worker):
    token = routines.start(celery("linger", args=["first"]), urls={"BROKER": worker.url})
    wait_until(lambda: "first has begun" in worker.output, "the task to begin", timeout=60)
    task_id = re.search(r"Revoked (\S+)", routines.stop(token).log)[1]
    wait_until(lambda: f"Terminating {task_id}" in worker.output, "the worker to end the task")


def test_a_broker_that_is_down_is_the_cause(routines):
    urls = {"BROKER": f"redis://{HOST}:{free_port()}/0"}
    cause = routines.failure_of(celery("echo"), urls=urls)
    assert cause.startswith("Cannot send the task: ")
    assert "refused" in cause


def test_only_known_transports_are_used(routines):
    cause = routines.failure_of(celery("echo"), urls={"BROKER": "filesystem://"})
    assert cause.startswith("The broker's URL, in the secret BROKER, must start with redis://")


def test_a_task_that_ignores_its_result_still_ends_its_run(routines, worker):
    assert 'Result: "done"' in routines.log_of(celery("quiet"), urls={"BROKER": worker.url})


def test_a_stop_takes_back_a_task_that_no_worker_has_taken(routines, worker):
    token = routines.start(celery("echo", queue="unserved"), urls={"BROKER": worker.url})
    with redis.Redis.from_url(worker.url) as client:
        wait_until(lambda: client.llen("unserved"), "the message", timeout=60)
        client.lpush("unserved", *["another's"] * 600)
        assert "Removed it from the queue" in routines.stop(token).log
        assert client.lrange("unserved", 0, -1) == [b"another's"] * 600


def test_tls_to_redis_checks_the_certificate_and_the_name(routines, worker, authority):
    trusted = f"{worker.tls_url}?ssl_ca_certs={authority.file}"
    assert "Result:" in routines.log_of(celery("echo"), urls={"BROKER": trusted})
    cause = routines.failure_of(celery("echo"), urls={"BROKER": worker.tls_url})
    assert "unable to get local issuer" in cause or "self-signed" in cause

    sent = worker.output.count("received")
    urls = {"BROKER": worker.url, "RESULTS": trusted.replace(HOST, "localhost")}
    cause = routines.failure_of(celery("echo", backend="RESULTS"), urls=urls)
    assert cause.startswith("Cannot use the result backend")
    assert "Hostname mismatch" in cause
    assert worker.output.count("received") == sent


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("amqp://broker.test//?ssl=true", "must start with rediss:// or amqps://"),
        ("rediss://broker.test/0?ssl_cert_reqs=yes", "neither required nor none"),
        ("rediss://broker.test/0?ssl_ca_certs=/no/file", "Cannot read ssl_ca_certs /no/file"),
    ],
)
def test_tls_options_that_would_check_nothing_are_refused(url, words):
    with pytest.raises(Failure, match=words):
        celery_urls.read(url, "broker", "BROKER")
