import re

from asgiref.sync import async_to_sync

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.webui.pages.support import count_queries, start, words, write_log
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes
from tickwork.core.models import Run
from tickwork.core.runs import attempts


def buttons(console, run):
    return re.findall(r'formaction="/runs/\d+/(\w+)"', console.get(f"/runs/{run.pk}").text)


def test_a_waiting_run_says_why(console):
    run = request_run(define(group="gpu"))

    assert re.search("Queued: no .*gpu", words(console.get(f"/runs/{run.pk}")))


def test_a_running_run_shows_its_node_and_progress(console):
    run, attempt = start(define(), PaperNode())
    half = {"paused": False, "progress": 0.5, "progress_note": "invoices"}
    attempts.record_status_updates([attempts.StatusUpdate(token=attempt.token, **half)])

    assert "Running on node-1. 50% invoices" in words(console.get(f"/runs/{run.pk}"))


def test_attempts_are_listed_with_a_late_result_and_each_has_its_log(console):
    node = PaperNode()
    run, first = start(define(retries=1, retry_delay=0), node)
    nodes.leave(node.session_id, database_now())
    PaperNode("node-2").claim()
    node.finish(first, exit_code=3)

    page = console.get(f"/runs/{run.pk}")

    assert "reported later that it failed: exited with code 3" in words(page)
    assert f'data-socket="/runs/{run.pk}/attempts/2/log"' in page.text
    assert (
        f'socket="/runs/{run.pk}/attempts/1/log"' in console.get(f"/runs/{run.pk}?attempt=1").text
    )
    assert console.get(f"/runs/{run.pk}?attempt=3").status_code == 404


def test_the_buttons_steer_a_run_and_follow_its_state(console):
    run = request_run(define())
    assert buttons(console, run) == ["pause", "withdraw"]

    console.post(f"/runs/{run.pk}/pause")
    assert "Paused by ada." in words(console.get(f"/runs/{run.pk}"))
    assert buttons(console, run) == ["resume", "withdraw"]

    console.post(f"/runs/{run.pk}/resume")
    assert fresh(run).state == "queued"

    console.post(f"/runs/{run.pk}/withdraw")
    assert "Stopped: withdrawn by ada." in words(console.get(f"/runs/{run.pk}"))
    assert buttons(console, run) == ["rerun"]

    answer = console.post(f"/runs/{run.pk}/rerun")
    assert answer.url == f"/runs/{Run.objects.get(state='queued', due_at=run.due_at).pk}"


def test_the_timeline_tells_who_did_what_in_a_fixed_number_of_queries(console):
    node = PaperNode()
    run, first = start(define(retries=1, retry_delay=0), node)
    few = count_queries(console, f"/runs/{run.pk}")
    node.finish(first, exit_code=3, cpu_seconds=1.5, peak_memory=2**21)
    (second,) = node.claim()
    for button in ("pause", "resume", "stop"):
        console.post(f"/runs/{run.pk}/{button}")
    assert count_queries(console, f"/runs/{run.pk}") == few
    node.finish(second, ending="stopped")

    timeline = words(console.get(f"/runs/{run.pk}")).partition("Timeline")[2]

    told = [
        "Asked for by tester",
        "Attempt 1 started on node-1",
        "Attempt 1 failed: exited with code 3",
        "CPU 1.5s · peak memory 2.0 MB",
        "Attempt 2 started",
        "Paused by ada",
        "Resumed by ada",
        "Stopped by ada",
        "Attempt 2 stopped by ada",
    ]
    assert re.search(".*".join(told), timeline), timeline


def test_a_run_that_has_started_meanwhile_is_not_withdrawn(console):
    run, _ = start(define(), PaperNode())

    page = console.post(f"/runs/{run.pk}/withdraw", {"next": f"/runs/{run.pk}"}, follow=True)

    assert "can only be stopped" in words(page)
    assert buttons(console, run) == ["pause", "stop"]


def test_a_refused_button_says_why(console):
    run, _ = start(define(pause_mode="never"), PaperNode())

    page = console.post(f"/runs/{run.pk}/pause", {"next": f"/runs/{run.pk}"}, follow=True)

    assert "cannot be paused" in words(page)


def test_the_download_is_the_whole_log_in_parts(console):
    run, attempt = start(define(), PaperNode())
    lines = [f"<b>{number} é\n" for number in range(200)]
    write_log(attempt, *lines)

    response = console.get(f"/runs/{run.pk}/attempts/1/log")

    async def take():
        return [part async for part in response.streaming_content]

    parts = async_to_sync(take)()
    assert len(parts) > 1
    assert b"".join(parts).decode() == "".join(lines)
    assert response["Content-Type"] == "text/plain; charset=utf-8"
    assert f"job-run-{run.pk}-attempt-1.log" in response["Content-Disposition"]
    assert console.get(f"/runs/{run.pk}/attempts/{10**30}/log").status_code == 404
