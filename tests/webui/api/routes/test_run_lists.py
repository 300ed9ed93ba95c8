from tests.support.domain import PaperNode, define, fresh, request_run
from tests.webui.api.support import P, fields_at_fault, ship
from tests.webui.pages.support import start
from tickwork.core.models import Run


def test_runs_are_filtered_by_cause_node_and_time(api):
    node = PaperNode()
    failed, attempt = start(define(), node)
    node.finish(attempt, exit_code=1)
    queued = request_run(failed.task)
    middle = queued.due_at.replace(tzinfo=None).isoformat()

    for query, runs in {
        "cause=exit_code": [failed],
        "node=node-1": [failed],
        "node=%00": [],
        f"until={middle}": [failed],
        f"since={middle}Z": [queued],
    }.items():
        found = api.get(f"{P}/runs?{query}")["items"]
        assert [run["id"] for run in found] == [run.pk for run in runs], query
    for query in ("cause=x", "since=1700000000", "until=2020-01-01&since=2021-01-01"):
        assert list(fields_at_fault(api.send("GET", f"{P}/runs?{query}"), 422)) == [query[:5]]


def test_many_runs_are_stopped_and_rerun_once(api):
    stopped, queued = request_run(define()), request_run(define())
    both, key = {"ids": [queued.pk, stopped.pk]}, {"Idempotency-Key": "k" * 255}

    refused = api.send("POST", f"{P}/runs/stop", {"ids": [queued.pk, 10**9]})
    assert list(fields_at_fault(refused, 422)) == ["ids"]
    api.post(f"{P}/runs/stop", {"ids": [stopped.pk]})
    assert [fresh(run).state for run in (stopped, queued)] == ["stopped", "queued"]

    answer = api.post(f"{P}/runs/rerun", both, **key)
    assert api.post(f"{P}/runs/rerun", both, **key) == answer
    assert answer["items"] == [
        {"id": stopped.pk, "refusal": None, "rerun": Run.objects.latest("pk").pk},
        {"id": queued.pk, "refusal": f"Run {queued.pk} has not finished yet.", "rerun": None},
    ]


def test_logs_are_searched_a_page_at_a_time(api):
    run, attempt = start(define(), PaperNode())
    ship(attempt, "disk fu", "ll\nfine\nDisk full again\n")

    first = api.get(f"{P}/logs?text=disk+full&limit=1")
    last = api.get(f"{P}/logs?text=disk+full&limit=1&cursor={first['next']}")

    hits = [(hit["run"], hit["line"], hit["text"]) for hit in first["items"] + last["items"]]
    assert hits == [(run.pk, 3, "Disk full again"), (run.pk, 1, "disk full")]
    assert first["back_to"]
    assert (last["next"], last["back_to"]) == (None, None)
    for name in ("txt", "task", "cursor"):
        assert list(fields_at_fault(api.send("GET", f"{P}/logs?{name}=x"), 422)) == [name]
