"""From a saved definition to a run's log and reason. The examples are run here."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.domain import define, request_run
from tests.support.runs import await_end, whole_log
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import secrets
from tickwork.core.models import Run

EXAMPLES = Path(__file__).parents[3] / "examples"


def run_example(project, name, **values):
    for secret, value in values.items():
        secrets.save(project, secret, {"value": value}, by="tester", now=database_now())
    fields = json.loads((EXAMPLES / f"{name}.json").read_text())
    return request_run(define(name, command=None, paused=True, **fields))


def test_the_examples(cluster, start_node_with_packages, project, web, worker):
    shop = cluster.shared / "shop.db"
    with closing(sqlite3.connect(shop)) as database:
        database.executescript(
            "CREATE TABLE carts (expires_at);"
            "INSERT INTO carts VALUES ('2001-01-01 00:00:00'), ('8001-01-01 00:00:00')"
        )
    shop.chmod(0o666)
    start_node_with_packages()

    runs = [
        run_example(project, "close-invoices", BILLING_URL=web.url, BILLING_TOKEN="hunter2"),
        run_example(project, "expire-carts", SHOP_DATABASE=f"sqlite:///{shop}"),
        run_example(project, "build-report", APP_BROKER=worker.url),
    ]

    assert [await_end(run).state for run in runs] == ["succeeded"] * 3
    [request] = web.received
    assert request.path == "/regions/eu/close"
    assert request.headers["Authorization"] == "Bearer hunter2"
    assert "1 row affected\n" in whole_log(runs[1])
    assert "remaining\n1\n" in whole_log(runs[1])
    assert f'Result: "built {runs[2].due_at.date()}' in whole_log(runs[2])


def test_retries_timeouts_and_reasons(start_node, web):
    start_node()
    retried = define("retried", command=None, http=f"{web.url}/busy-once", retries=1, retry_delay=0)

    assert await_end(request_run(retried)).attempt_count == 2
    assert await_end(request_run(retried)).state == "succeeded"
    first, again, other = (request.headers["Idempotency-Key"] for request in web.received)
    assert first == again != other

    url = f"{web.url}/status/404"
    steps = [{"name": "call", "http": url}]
    flow = request_run(define("failing", command=None, steps=steps, success_codes=[1]))
    slow = request_run(define("slow", command=None, http=f"{web.url}/hang", timeout=1))
    failing = Run.objects.get(parent=await_end(flow))
    assert (failing.state, failing.reason) == ("failed", "The server answered 404 Not Found")
    assert await_end(slow).cause == "timeout"
