"""Endings, edges and signals that meet, each on a connection of its own."""

from functools import partial

import pytest

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.tickwork.core.runs.workflows.support import DIAMOND, Crew, states, step, workflow
from tests.tickwork.core.support import together
from tickwork.core.db.clock import database_now
from tickwork.core.models import QueueEntry, Run
from tickwork.core.runs import control
from tickwork.core.submitting import requests

pytestmark = pytest.mark.mysql

ROUNDS = 12


def end_together(crew, names, *others):
    together(*(partial(crew.finish, crew.executing.pop(name)) for name in names), *others)


def test_parents_that_end_together_let_their_child_go_once(project):
    crew, task = Crew(), workflow([*map(step, "abcd"), step("join", "a b c d")])
    for _ in range(ROUNDS):
        crew.start(task)

        end_together(crew, "abcd")

        assert crew.play() == ["join"]


def test_last_steps_that_end_together_end_their_workflow(project):
    crew, task = Crew(), workflow([*map(step, "abcd")])
    for _ in range(ROUNDS):
        run = crew.start(task)

        end_together(crew, "abcd")

        assert fresh(run).state == "succeeded"


def test_an_edge_that_is_added_as_its_run_ends_is_not_missed(project):
    node, first, second = PaperNode(), define("first"), define("second")
    for _ in range(3 * ROUNDS):
        upstream = request_run(first)
        [attempt] = node.claim()

        together(partial(node.finish, attempt), partial(request_run, second, after=[upstream.pk]))

        [freed] = node.claim()
        node.finish(freed)
    assert not Run.objects.unfinished().exists()


def test_a_stop_that_meets_endings_leaves_nothing_behind(project):
    crew, task = Crew(), workflow(DIAMOND)
    for _ in range(ROUNDS):
        run = crew.start(task)
        crew.end("a")

        end_together(crew, "bc", partial(control.stop, run.pk, by="ada", now=database_now()))

        assert (fresh(run).state, states(run)["d"]) == ("stopped", "stopped")
        assert not QueueEntry.objects.exists()


def test_a_pause_that_meets_endings_holds_the_next_step(project):
    crew, task = Crew(), workflow(DIAMOND)
    for _ in range(ROUNDS):
        run = crew.start(task)
        crew.end("a")

        end_together(crew, "bc", partial(control.pause, run.pk, by="ada"))

        assert (crew.play(), fresh(run).state) == ([], "paused")
        control.resume(run.pk, now=database_now())
        assert crew.play() == ["d"]


def test_one_key_in_a_race_gives_one_batch(project):
    body = {"runs": [{"command": "true"}] * 20}
    submit = partial(requests.submit_batch, project, body, by="ada", now=database_now(), key="k")

    answers = together(*[submit] * 4)

    assert sorted(is_new for _, is_new in answers) == [False, False, False, True]
    assert [runs for runs, _ in answers] == [list(Run.objects.order_by("pk"))] * 4
    assert Run.objects.count() == 20
