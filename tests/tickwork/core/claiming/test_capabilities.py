"""A run that needs a package goes to a node that has it."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.domain import PaperNode, define, request_run
from tests.support.secrets import set_secret
from tickwork.common import capabilities
from tickwork.core.db.clock import database_now
from tickwork.core.models import Node, Run
from tickwork.core.reports import reasons
from tickwork.core.sql import waiting

SQL = {"connection": "DB", "statements": "SELECT 1"}
CELERY = {"task": "echo", "broker": "DB"}


@pytest.fixture(autouse=True)
def _secret(project):
    set_secret("DB", "postgresql://ann:hunter2@db.test/shop")


def reason_of(run):
    return reasons.explain([Run.objects.get(pk=run.pk)], database_now())[run.pk]


def claimed_by(node):
    return [attempt.run_id for attempt in node.claim()]


@pytest.mark.parametrize(
    ("url", "capability"),
    [
        ("sqlite:////tmp/a", "sql"),
        (" postgres://a", "sql-postgresql"),
        ("postgresql+psycopg2://a", "sql-psycopg2"),
        ("mariadb://a", "sql-mysql"),
        ("mysql+unheard://a", "sql"),
        ("hive+https://a", "sql-hive"),
        ("hunter2", "sql"),
    ],
)
def test_a_url_says_which_driver_it_needs(url, capability):
    assert capabilities.for_database(url) == capability


def test_a_node_lists_what_is_installed_and_new_enough(monkeypatch):
    assert {"celery", "sql", "sql-postgresql"} <= set(capabilities.installed())
    assert "sql-hive" not in capabilities.installed()
    monkeypatch.setattr(capabilities, "_OLDEST_MAJORS", {"celery": 99, "sqlalchemy": 99})
    assert capabilities.installed() == []


def test_a_run_says_why_it_waits_until_a_node_has_its_driver():
    bare, other = PaperNode("bare", capabilities=[]), PaperNode("other", capabilities=["sql"])
    run = request_run(define(sql=SQL))

    assert claimed_by(bare) == claimed_by(other) == []
    assert reason_of(run) == (
        "no live node in group default has SQLAlchemy with a driver for PostgreSQL "
        "(on one, run pip install 'sqlalchemy>=2' 'psycopg[binary]', and restart it)"
    )
    assert claimed_by(PaperNode("able", capabilities=["sql", "sql-postgresql"])) == [run.pk]


def test_a_waiting_run_follows_its_secret_and_its_task():
    node, task = PaperNode(capabilities=["sql"]), define(sql=SQL, concurrency=None)
    first = request_run(task)
    set_secret("DB", "sqlite:////tmp/shop")
    assert claimed_by(node) == [first.pk]

    second = request_run(task)
    define(celery=CELERY, concurrency=None)
    assert claimed_by(node) == []
    assert "has Celery" in reason_of(second)


def test_a_line_of_such_runs_keeps_neither_a_slot_nor_a_lock_from_others(monkeypatch):
    monkeypatch.setattr(waiting, "PAGE", 3)
    node = PaperNode(capabilities=[])
    stuck = define("stuck", celery=CELERY, concurrency=None, locks=["shop"])
    for _ in range(30):
        request_run(stuck)
    plain = request_run(define("plain", locks=["shop"]))

    assert list(waiting.first_ready()["group:default", "", ""]) == [plain.pk]
    assert claimed_by(node) == [plain.pk]


def test_a_broadcast_goes_to_the_nodes_that_can_take_it():
    bare, able = PaperNode("bare", capabilities=[]), PaperNode("able", capabilities=["celery"])
    run = request_run(define(celery=CELERY, broadcast=True))

    assert bare.open_parents() == []
    able.open_parents()
    assert [child.step for child in Run.objects.filter(parent=run)] == ["able"]


def test_a_trigger_of_the_first_release_counts_as_able():
    PaperNode(capabilities=[])
    Node.objects.update(capabilities=None)

    assert "no live node" not in reason_of(request_run(define(sql=SQL)))


def test_a_claim_sends_no_further_statement():
    def statements(**fields):
        request_run(define(**fields))
        with CaptureQueriesContext(connection) as sent:
            [attempt] = node.claim()
        node.finish(attempt)
        return len(sent)

    node = PaperNode()
    statements(name="first")
    assert 0 < statements(name="query", sql=SQL) == statements(name="plain")
