from tests.support.domain import PaperNode, define, fresh, request_run
from tests.tickwork.core.runs.workflows.support import DIAMOND, Crew, states, workflow
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes, results
from tickwork.protocol import Result


def claimed(count):
    task = define(concurrency=None)
    for _ in range(count):
        request_run(task)
    return PaperNode().claim()


def store(endings):
    results.store(nodes.find("node-1").pk, endings, database_now())


def ended(attempt, ending="exited", **fields):
    now = database_now().timestamp()
    return Result(token=attempt.token, ending=ending, started_at=now, ended_at=now, **fields)


def test_an_error_longer_than_its_column_is_cut_and_stored(project):
    [attempt] = claimed(1)

    store([ended(attempt, "start_error", error="é" * 100_000)])

    run = fresh(attempt.run)
    assert (run.state, len(run.reason), run.reason[-2:]) == ("failed", 500, "é…")


def test_a_result_that_can_never_be_stored_loses_its_details_and_blocks_no_other(project):
    bad, good = claimed(2)
    endings = [ended(bad, exit_code=0, peak_memory=-1), ended(good, exit_code=0, peak_memory=5)]

    store(endings)

    assert (fresh(bad).state, fresh(bad).peak_memory) == ("succeeded", None)
    assert (fresh(good).state, fresh(good).peak_memory) == ("succeeded", 5)


def test_a_result_whose_consequences_fail_still_ends_its_attempt(project):
    crew = Crew()
    run = crew.start(workflow(DIAMOND[:2]))
    run.definition.steps.filter(step="b").update(json="not JSON")

    store([ended(crew.executing["a"], exit_code=0)])

    assert states(run) == {"a": "succeeded", "b": "waiting"}
