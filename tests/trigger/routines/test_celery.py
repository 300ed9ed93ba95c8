import re

import pytest

from tests.support.servers import HOST, free_port
from tests.support.waiting import wait_until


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
