import pytest

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.webui.api.support import P, fields_at_fault, ship
from tickwork.core.models import Run

RUN_NOW = f"{P}/tasks/job/runs"
KEY = {"Idempotency-Key": "invoice-7"}


def test_a_run_is_shown_from_its_request_to_its_end(api):
    define()
    queued = api.post(RUN_NOW, status=201)
    path = f"/runs/{queued['id']}"
    node = PaperNode()
    [attempt] = node.claim()
    running = api.get(path)
    node.finish(attempt, exit_code=3)
    ended = api.get(path)

    assert queued == {
        "id": Run.objects.get().pk,
        "project": "default",
        "task": "job",
        "state": "queued",
        "cause": None,
        "reason": "no live node in group default",
        "requested_by": "token deploy",
        "due_at": Run.objects.get().due_at.isoformat().replace("+00:00", "Z"),
        "started_at": None,
        "finished_at": None,
        "node": None,
        "exit_code": None,
        "attempts": [],
        "signals": [],
        "log_complete": False,
        "log_expired": False,
        "parent": None,
        "step": None,
        "params": {},
        "outputs": {},
        "after": [],
        "not_before": None,
        "rerun_of": None,
        "carries_on": None,
        "count": 1,
        "event": None,
        "item": None,
        "approval": None,
    }
    assert (running["state"], running["node"], running["reason"]) == ("running", "node-1", None)
    assert (ended["state"], ended["cause"], ended["exit_code"]) == ("failed", "exit_code", 3)
    assert ended["log_complete"]
    assert [(each["number"], each["fence"]) for each in ended["attempts"]] == [(1, attempt.pk)]


def test_a_request_may_set_a_priority_and_a_time(api):
    define()

    run = api.post(RUN_NOW, {"priority": 9, "not_before": "2090-01-01T01:00+01:00"}, status=201)

    assert run["due_at"] == "2090-01-01T00:00:00Z"
    assert run["reason"] == "waiting until 2090-01-01 00:00:00 UTC"
    assert Run.objects.get().priority == 9


@pytest.mark.parametrize(
    ("body", "headers", "field"),
    [
        ({"priority": 10}, {}, "priority"),
        ({"not_before": "tomorrow"}, {}, "not_before"),
        ({"command": "id"}, {}, "command"),
        ({}, {"Idempotency-Key": "k" * 256}, "Idempotency-Key"),
        ({}, {"Idempotency-Key": ""}, "Idempotency-Key"),
    ],
)
def test_a_bad_request_queues_nothing(api, body, headers, field):
    define()

    assert list(fields_at_fault(api.send("POST", RUN_NOW, body, **headers), 422)) == [field]
    assert not Run.objects.exists()


def test_an_idempotency_key_queues_one_run(api):
    define()

    first = api.post(RUN_NOW, status=201, **KEY)
    again = api.post(RUN_NOW, {}, **KEY)
    different = api.send("POST", RUN_NOW, {"priority": 1}, **KEY)

    assert first["id"] == again["id"] == Run.objects.get().pk
    assert list(fields_at_fault(different, 422)) == ["Idempotency-Key"]


def test_a_queued_run_is_paused_resumed_stopped_and_rerun(api):
    path = f"/runs/{request_run(define()).pk}"

    fields_at_fault(api.send("POST", f"{path}/rerun"), 409)
    states = [api.post(f"{path}/{action}")["state"] for action in ("pause", "resume", "stop")]
    again = api.post(f"{path}/rerun", status=201, **KEY)

    assert states == ["paused", "queued", "stopped"]
    assert (again["state"], again["due_at"]) == ("queued", api.get(path)["due_at"])
    assert api.post(f"{path}/rerun", **KEY)["id"] == again["id"]
    fields_at_fault(api.send("POST", f"{path}/pause"), 409)


def test_a_running_run_says_what_was_asked_of_it(api):
    path = f"/runs/{request_run(define()).pk}"
    PaperNode().claim()

    pausing, stopping = api.post(f"{path}/pause"), api.post(f"{path}/stop")

    assert (pausing["state"], pausing["reason"]) == ("running", "pause requested")
    assert stopping["reason"] == "stop requested (stopped by token deploy)"


@pytest.mark.parametrize("run_id", ["0", "987654321", "-1", "x", "1.5", str(2**63), "9" * 30])
def test_an_unknown_run_is_not_found(api, run_id):
    for suffix in ("", "/log"):
        fields_at_fault(api.send("GET", f"/runs/{run_id}{suffix}"), 404)
    for action in ("pause", "resume", "stop", "rerun"):
        fields_at_fault(api.send("POST", f"/runs/{run_id}/{action}"), 404)


def test_the_log_is_the_last_attempts_as_plain_text(api):
    path = f"/runs/{request_run(define(retries=1, retry_delay=0)).pk}/log"
    assert api.download(path)[1] == b""
    node = PaperNode()
    [first] = node.claim()
    ship(first, "first\n")
    node.finish(first, exit_code=1, log_chunks=1)
    [second] = node.claim()
    ship(second, "<script>", *["é\0🙂\n"] * 200)

    response, log = api.download(path)

    assert log.decode() == "<script>" + "é\0🙂\n" * 200
    assert response["Content-Type"] == "text/plain; charset=utf-8"
    assert response["X-Content-Type-Options"] == "nosniff"
    assert api.download(f"{path}?attempt=1")[1] == b"first\n"
    fields_at_fault(api.send("GET", f"{path}?attempt=3"), 404)
    assert list(fields_at_fault(api.send("GET", f"{path}?attempt={2**70}"), 422)) == ["attempt"]


@pytest.mark.parametrize("chunks", [1, 2, 3])
@pytest.mark.parametrize("last_notice", ["", "The disk was full."])
def test_the_log_is_complete_only_when_its_last_output_has_arrived(api, chunks, last_notice):
    path = f"/runs/{request_run(define()).pk}"
    node = PaperNode()
    [attempt] = node.claim()
    node.finish(attempt, log_chunks=chunks, last_notice=last_notice)

    for seq in range(1, chunks + 1):
        assert not api.get(path)["log_complete"]
        ship(attempt, "line\n", first=seq)

    assert api.get(path)["log_complete"]


def test_a_log_of_only_a_notice_is_complete(api):
    run = request_run(define())
    node = PaperNode()
    node.finish(*node.claim(), last_notice="The disk was full.")

    assert api.get(f"/runs/{run.pk}")["log_complete"]


def test_the_log_is_not_complete_between_attempts(api):
    run = request_run(define(retries=1))
    node = PaperNode()
    node.finish(*node.claim(), exit_code=1)

    shown = api.get(f"/runs/{run.pk}")

    assert shown["attempts"][0]["log_complete"]
    assert not shown["log_complete"]


def test_the_log_of_a_lost_attempt_is_not_complete(api):
    run = request_run(define())
    node = PaperNode()
    node.finish(*node.claim(), ending="lost")

    shown = api.get(f"/runs/{run.pk}")

    assert (shown["state"], shown["log_complete"]) == ("crashed", False)


def test_a_run_shows_its_signals(api):
    run = request_run(define())
    for signal in ("pause", "resume", "withdraw"):
        api.post(f"/runs/{run.pk}/{signal}")

    signals = api.get(f"/runs/{run.pk}")["signals"]

    assert [signal["kind"] for signal in signals] == ["paused", "resumed", "withdrawn"]
    assert {f"withdrawn by {signal['sent_by']}" for signal in signals} == {fresh(run).reason}
