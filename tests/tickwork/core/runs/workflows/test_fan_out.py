import hashlib
import json
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.artifacts import leave
from tests.support.domain import define, fresh, request_run
from tests.tickwork.core.runs.workflows.support import (
    Crew,
    child,
    reason_of,
    states,
    step,
    workflow,
)
from tickwork.common.errors import Invalid, NotFound, Unstartable
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import artifacts, files, starts
from tickwork.core.models import Project, QueueEntry
from tickwork.core.monitoring import parent_checks, repair
from tickwork.core.projects import queue_length
from tickwork.core.runs import attempts, control
from tickwork.core.runs.outcomes import Result
from tickwork.core.submitting import requests
from tickwork.protocol import Piece
from tickwork.spec import items


@pytest.fixture
def crew(project):
    return Crew()


def listed(*more, **each):
    return workflow([step("list"), step("each", "list", for_each="list.items", **each), *more])


def each_of(values, *more, **each):
    return workflow([step("each", for_each=values, **each), *more])


def item_states(run):
    return list(states(child(run, "each")).values())


def rerun(crew, run):
    again, _ = requests.rerun(run.pk, requests.Rerun(), by="ann", now=database_now())
    crew.take()
    return again


def given_files(crew, name):
    attempt = crew.executing[name]
    [assignment], _ = starts.assign([attempt], crew.name, is_unprotected=False)
    return {
        each.name: b"".join(files.read(crew.session_id, attempt.token, each.checksum, 0))
        for each in assignment.inputs
    }


def send_list(attempt, name, text):
    data = text.encode()
    piece = Piece(attempt.token, name, len(data), hashlib.sha256(data).hexdigest(), is_output=True)
    artifacts.put(attempt.node_id, piece, data, database_now())


def test_items_go_a_few_at_a_time_and_later_steps_get_their_results_in_order(crew):
    run = crew.start(listed(step("sum", "each"), max_parallel=2))
    crew.end("list", outputs={"items": '["a", "$(b)", "a"]', "mode": "quick"})

    assert item_states(run) == ["running", "running", "waiting"]
    assert "waiting for its turn" in reason_of(child(child(run, "each"), "2"))
    told = crew.variables("1")
    names = ("ITEM", "ITEM_INDEX", "STEP", "INPUT_MODE")
    assert [told[f"TICKWORK_{name}"] for name in names] == ["$(b)", "1", "each", "quick"]
    crew.end("1", outputs={"rows": "20"})
    leave(crew.executing["2"], {"out.csv": b"third"})
    crew.end("2")
    crew.end("0", outputs={"rows": "10"})

    assert crew.variables("sum")["TICKWORK_INPUT_EACH__ROWS"] == '["10","20",null]'
    given = given_files(crew, "sum")
    assert given.pop("each/2/out.csv") == b"third"
    assert json.loads(given.pop("each/outputs.json")) == [
        {"item": "a", "state": "succeeded", "outputs": {"rows": "10"}},
        {"item": "$(b)", "state": "succeeded", "outputs": {"rows": "20"}},
        {"item": "a", "state": "succeeded", "outputs": {}},
    ]
    crew.end("sum")
    assert (fresh(run).state, child(run, "each").reason) == ("succeeded", "3 items succeeded")


def test_an_item_keeps_its_place_through_retries_and_crashes(crew):
    run = crew.start(each_of(["a", "b"], max_parallel=1, retries=2, retry_delay=0))
    crew.end("0", exit_code=1)
    crew.end("0", ending="lost")

    assert crew.play() == ["0", "1"]
    assert [each.attempt_count for each in child(run, "each").children.order_by("pk")] == [3, 1]


@pytest.mark.parametrize(
    ("outputs", "state", "reason"),
    [
        ({"items": "[]"}, "succeeded", "its list is empty"),
        ({"items": ""}, "succeeded", "its list is empty"),
        ({"item": "a"}, "failed", "step list did not publish items. Did you mean item?"),
        ({"items": '["a",'}, "failed", "the list list.items starts like a JSON array, but is none"),
    ],
)
def test_an_empty_list_succeeds_and_a_bad_one_says_why(crew, outputs, state, reason):
    run = crew.start(listed(step("sum", "each")))
    crew.end("list", outputs=outputs)

    assert crew.play() == ["sum"] * (state == "succeeded")
    assert (fresh(run).state, child(run, "each").state) == (state, state)
    assert reason in child(run, "each").reason


def test_an_item_is_marked_so_that_a_node_of_1_0_leaves_it_alone(crew):
    crew.start(each_of(["a"], step("plain")))

    assert '"format"' in crew.executing["0"].run.definition.json
    assert '"format"' not in crew.executing["plain"].run.definition.json


def test_a_parameter_holds_the_list(crew):
    task = workflow([step("each", for_each="params.ids")], params={"ids": {"type": "string"}})

    unset = crew.start(task)
    crew.start(task, params={"ids": "7\r\n\r\n8\r\n"})

    assert child(unset, "each").reason == "could not start: the parameter ids has no value"
    assert [crew.variables(name)["TICKWORK_ITEM"] for name in crew.executing] == ["7", "8"]


def test_a_task_gets_the_item_in_its_parameters_and_steps_and_keeps_its_concurrency(crew):
    declared = {"customer": {"type": "integer", "required": True}}
    workflow([step("inner")], name="export", params=declared, concurrency=1)
    run = crew.start(each_of([7, "x", 9], task="export", params={"customer": "${TICKWORK_ITEM}"}))

    assert item_states(run) == ["running", "queued", "queued"]
    workflow([step("edited")], name="export", params=declared)
    crew.end("inner")
    told = crew.variables("inner")
    names = ("PARAM_CUSTOMER", "ITEM", "ITEM_INDEX", "STEP")
    assert [told[f"TICKWORK_{name}"] for name in names] == ["9", "9", "2", "inner"]
    crew.end("inner")
    assert child(run, "each").reason == "1 item did not succeed: x"
    assert "'x' is not a whole number" in child(child(run, "each"), "1").reason


def test_a_parameter_that_the_task_lacks_is_refused_though_it_holds_the_item(project):
    define("export")

    with pytest.raises(Invalid, match="declares no parameter 'customer'"):
        each_of([1], task="export", params={"customer": "${TICKWORK_ITEM}"})


def test_a_rerun_repeats_only_what_failed_or_never_ran(crew):
    run = crew.start(listed(step("sum", "each"), max_parallel=1))
    crew.end("list", outputs={"items": "a\nb\nc\nd"})
    leave(crew.executing["0"], {"out": b"first"})
    crew.end("0", outputs={"n": "1"})
    crew.end("1", exit_code=1)
    control.stop(run.pk, by="ann", now=database_now())
    assert item_states(run) == ["succeeded", "failed", "running", "stopped"]
    crew.end("2", ending="stopped")

    second = rerun(crew, run)
    assert crew.play(failing=["2"]) == ["1", "2", "3"]
    rerun(crew, second)
    crew.end("2", outputs={"n": "3"})

    assert list(crew.executing) == ["sum"]
    assert crew.variables("sum")["TICKWORK_INPUT_N"] == '["1",null,"3",null]'
    assert given_files(crew, "sum")["each/0/out"] == b"first"


def test_a_list_that_is_made_anew_is_gone_through_anew(crew):
    run = crew.start(listed(when="always"))
    crew.end("list", exit_code=1, outputs={"items": "a\nb"})
    crew.play(failing=["1"])

    rerun(crew, run)
    crew.end("list", outputs={"items": "a\nb"})

    assert crew.play() == ["0", "1"]


def test_a_rerun_knows_the_items_of_an_edited_list_by_their_text(crew):
    run = crew.start(each_of(["typo", "a", "b"]))
    crew.play(failing=["0"])
    each_of(["a", "b", "a", "c"])

    rerun(crew, run)

    assert [crew.variables(name)["TICKWORK_ITEM"] for name in crew.executing] == ["a", "c"]
    assert list(crew.executing) == ["2", "3"]


def test_a_retry_of_the_workflow_goes_on_from_the_failed_items(crew):
    run = crew.start(workflow([step("each", for_each=[1, 2])], retries=1, retry_delay=0))
    crew.end("0")
    crew.end("1", exit_code=1)

    assert (crew.play(), fresh(run).state) == (["1"], "succeeded")


def test_no_item_starts_during_a_pause(crew):
    run = crew.start(each_of([1, 2, 3], max_parallel=1))
    control.pause(run.pk, by="ann")
    crew.end("0")

    assert (fresh(run).state, item_states(run)) == ("paused", ["succeeded", "paused", "waiting"])
    control.resume(run.pk, now=database_now())
    assert (crew.play(), fresh(run).state) == (["1", "2"], "succeeded")


def test_one_item_that_waits_can_be_stopped_without_taking_a_place(crew):
    run = crew.start(each_of([1, 2, 3, 4], max_parallel=1))
    control.stop(child(child(run, "each"), "1").pk, by="ann", now=database_now())

    assert item_states(run) == ["running", "stopped", "waiting", "waiting"]
    assert (crew.play(), fresh(run).state) == (["0", "2", "3"], "failed")


def test_a_timeout_stops_the_items_and_then_a_fan_out_cleans_up(crew):
    tidy = step("tidy", "each", for_each=["x", "y"], max_parallel=1, when="always")
    run = crew.start(workflow([step("each", for_each=[1, 2], max_parallel=1), tidy], timeout=5))
    follower = request_run(define(), after=[child(child(run, "each"), "1").pk])

    parent_checks.time_out_workflows(database_now() + timedelta(seconds=6))
    assert (item_states(run), fresh(follower).state) == (["running", "stopped"], "skipped")
    crew.end("0", ending="stopped")

    assert crew.play() == ["0", "1"]
    assert (fresh(run).cause, states(run)) == ("timeout", {"each": "stopped", "tidy": "succeeded"})


def test_a_monitor_leaves_waiting_items_alone_and_repairs_a_lost_turn(crew):
    run = crew.start(each_of([1, 2, 3], max_parallel=1))
    now = database_now()
    repair.StuckRuns().free(now)
    assert item_states(run) == ["running", "waiting", "waiting"]

    token = crew.executing.pop("0").token
    attempts.record_alone(Result(token=token, ending="exited", exit_code=0, finished_at=now), now)
    repair.StuckRuns().free(now)

    assert item_states(run) == ["succeeded", "queued", "waiting"]
    assert (crew.play(), fresh(run).state) == (["1", "2"], "succeeded")


def test_items_that_await_their_turn_do_not_use_up_the_quota_of_the_queue(crew, project):
    Project.objects.filter(pk=project.pk).update(max_queued=3)
    crew.start(each_of(list(range(10)), max_parallel=2))

    assert queue_length.read(fresh(project)) == 0
    assert request_run(define()).state == "queued"


def test_outputs_too_long_for_a_variable_come_in_the_file_and_can_be_gone_through(crew):
    later = [
        step("reads", "each"),
        step("names", "each", command="echo $TICKWORK_INPUT_EACH__BIG"),
        step("again", "each", for_each="each.big", max_parallel=1),
    ]
    crew.start(each_of(list(range(9)), *later))
    for index in range(9):
        crew.end(str(index), outputs={"big": str(index) * 4000, "small": "s"})

    assert "TICKWORK_INPUT_BIG" not in crew.variables("reads")
    assert json.loads(crew.variables("reads")["TICKWORK_INPUT_SMALL"]) == ["s"] * 9
    gathered = json.loads(given_files(crew, "reads")["each/outputs.json"])
    assert [each["outputs"]["big"][0] for each in gathered] == list("012345678")
    with pytest.raises(Unstartable, match=r"too long for a variable. Read .*/each/outputs.json"):
        crew.variables("names")
    assert (crew.variables("0")["TICKWORK_ITEM"], given_files(crew, "0")) == ("0" * 4000, {})


def test_a_long_list_is_of_one_attempt_and_reaches_only_the_steps_after_it(crew):
    steps = [
        step("list", retries=1, retry_delay=0),
        step("each", "list", for_each="list.items"),
        step("count", "list"),
        step("aside"),
    ]
    run = crew.start(workflow(steps))
    send_list(crew.executing["list"], "items", "stale")
    for name, output in [("list", "other"), ("aside", "items")]:
        with pytest.raises(Invalid, match="no step goes through"):
            send_list(crew.executing[name], output, "x")
    crew.end("list", exit_code=1)
    send_list(crew.executing["list"], "items", "fresh")
    crew.end("list")

    assert (crew.variables("0")["TICKWORK_ITEM"], given_files(crew, "0")) == ("fresh", {})
    checksum = hashlib.sha256(b"fresh").hexdigest()
    with pytest.raises(NotFound):
        files.read(crew.session_id, crew.executing["aside"].token, checksum, 0)
    crew.play(failing=["count", "0"])
    rerun(crew, run)
    assert given_files(crew, "count") == {".outputs/list/items": b"fresh"}
    assert crew.variables("0")["TICKWORK_ITEM"] == "fresh"


def test_an_ending_and_a_stop_cost_the_same_statements_for_three_items_and_for_the_most(crew):
    task, costs = listed(max_parallel=2), []
    for count in (3, items.MAX_ITEMS):
        run = crew.start(task)
        send_list(crew.executing["list"], "items", "\n".join(map(str, range(count))))
        crew.end("list")
        with CaptureQueriesContext(connection) as statements:
            crew.finish(crew.executing.pop("0"))
            control.stop(run.pk, by="ann", now=database_now())
        costs.append(len(statements))
        crew.end("1", ending="stopped")
        assert item_states(run) == ["succeeded", *["stopped"] * (count - 1)]

    assert costs[0] == costs[1]
    assert (fresh(run).state, QueueEntry.objects.count()) == ("stopped", 0)


def test_without_max_parallel_the_queue_is_filled_up_in_lots(crew, monkeypatch):
    monkeypatch.setattr(items, "DEFAULT_MAX_PARALLEL", 20)
    run = crew.start(each_of(list(range(25))))
    crew.end("0")
    assert len(crew.executing) == 19
    crew.end("1")

    assert crew.play() == list(map(str, range(2, 25)))
    assert fresh(run).state == "succeeded"
