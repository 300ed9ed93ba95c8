"""A request for runs costs few queries, and its answer is still the truth."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.domain import PaperNode, define
from tests.support.plans import round_trips
from tests.support.teams import api_as
from tests.webui.api.support import P
from tickwork.core.planning import hold
from tickwork.core.reports import reasons

# Until the commit: the token, the task, its definition, its limit, the run, the limit's line, and
# the entries of the queue and of the audit log. After it: why the run waits.
UNTIL_THE_COMMIT, AFTER_IT = 7, 2


def queries_of(api, path, body=b""):
    api.get(P)  # A token's first use is noted.
    with CaptureQueriesContext(connection) as queries:
        api.post(f"{P}/{path}", body, status=201)
    # Only MySQL has to ask for the ids of new rows.
    return [query["sql"] for query in queries if "LAST_INSERT_ID" not in query["sql"]]


@pytest.mark.mysql
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("role", ["superuser", "operator"])
def test_a_run_of_a_serial_task_is_requested_in_few_round_trips(api, project, role):
    define(), PaperNode()
    api = api if role == "superuser" else api_as(project, role)
    api.get(P)

    with round_trips() as trips:
        api.post(f"{P}/tasks/job/runs", status=201)

    commit = trips.index(b"COMMIT")
    assert (len(trips[:commit]), len(trips[commit + 1 :])) == (UNTIL_THE_COMMIT, AFTER_IT), trips


@pytest.mark.mysql
@pytest.mark.django_db(transaction=True)
def test_a_request_replaces_a_connection_that_the_server_has_closed(api, database_server):
    define()
    database_server.execute(f"KILL {connection.connection.thread_id()}")

    api.post(f"{P}/tasks/job/runs", status=201)


@pytest.mark.parametrize("item", [{"task": "job"}, {"command": "true"}])
def test_a_larger_batch_takes_no_more_queries(api, item):
    define(concurrency=None), PaperNode()

    few, many = (queries_of(api, "runs/batch", {"runs": [item] * size}) for size in (2, 50))

    assert len(few) == len(many)


@pytest.mark.parametrize("is_held", [False, True])
def test_new_runs_are_shown_as_they_are_read_later(api, is_held):
    define(params={"n": {"type": "integer", "default": 1}}), PaperNode()
    if is_held:
        hold.hold(by="ana")
    items = [
        {"task": "job", "params": {"n": "2"}},
        {"task": "job"},
        {"task": "job", "not_before": "2040-01-01T10:00+01:00"},
        {"command": "true", "group": "nowhere", "params": {"word": "a"}},
        {"steps": [{"name": "only", "command": "true"}]},
    ]

    shown = api.post(f"{P}/runs/batch", {"runs": items}, status=201)["items"]
    shown.append(api.post(f"{P}/tasks/job/runs", {"after": [shown[0]["id"]]}, status=201))

    only_of_one_run = {"items": None, "ran": None, "changes": None}
    assert [run | only_of_one_run for run in shown] == [
        api.get(f"/runs/{run['id']}") for run in shown
    ]


def test_a_run_that_is_claimed_before_the_answer_still_says_why_it_waited(api, monkeypatch):
    define()
    node, explain = PaperNode(), reasons.explain
    monkeypatch.setattr(reasons, "explain", lambda *given: node.claim() and explain(*given))

    run = api.post(f"{P}/tasks/job/runs", status=201)

    assert (run["state"], run["reason"]) == ("queued", "about to start")
