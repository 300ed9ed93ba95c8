"""What the console says at a quota, and the ways by which a run could slip past one."""

from functools import partial

import pytest
from django.urls import reverse

from tests.support.domain import PaperNode
from tests.support.teams import make_project
from tests.tickwork.core.projects.test_allowances import WHO, allow, priorities, submit, workflow
from tests.tickwork.core.support import START, define, start, together
from tests.webui.pages.support import file_of, form_values, words, write_log
from tickwork.core.logs import log_tail
from tickwork.core.models import Blob
from tickwork.core.projects import storage
from tickwork.core.runs import control
from tickwork.core.submitting import requests


def test_each_form_names_the_quota_that_refused_it(project, console):
    define(every=10, params={"day": {"default": "x"}})
    allow(queued=0, tasks=1, stored=4)
    form = form_values(console.get(reverse("new_task"))) | {"routine": "command", "command": "true"}
    form |= {"name": "more", "schedule": "none"}

    for name, arguments, data, refusal in [
        ("new_task", [], form, "may have 1 task"),
        ("new_task", [], form | {"test": "1"}, "may have 0 queued runs"),
        ("new_run", [], {"kind": "command", "command": "true"}, "may have 0 queued runs"),
        ("run_task", ["job"], {}, "may have 0 queued runs"),
        ("run_task_with", ["job"], {}, "may have 0 queued runs"),
        ("scripts", [], {"file": file_of()}, "may store 4B"),
        ("new_script", [], {"name": "a.sh", "text": "echo hello"}, "may store 4B"),
    ]:
        assert refusal in words(console.post(reverse(name, args=arguments), data, follow=True)), (
            name
        )
    assert not Blob.objects.exists()


def test_a_file_from_a_form_belongs_to_the_project_of_the_page(project, console):
    other = make_project("other", quotas={"stored": 100})

    console.post("/projects/other/scripts", {"file": file_of(content=b"12345")})

    assert (Blob.objects.get().project, storage.used(other)) == (other, 5)


def test_steps_reruns_and_edits_are_capped_too(project):
    flow, node = workflow(priority=9), PaperNode(now=START)
    define(priority=8)
    control.stop((urgent := submit(project, task="job", priority=9)).pk, **WHO)
    team = allow(priority=3)

    submit(team, task=flow.name)
    node.open_parents(now=START)
    requests.rerun(urgent.pk, **WHO)
    submit(team, task="job")
    define(priority=8, description="edited")

    assert priorities() == [3, 3, 3]


def test_output_that_was_left_out_is_no_line_of_the_log(project):
    allow(stored=4)
    attempt = start(PaperNode(now=START), define())

    write_log(attempt, "one\n", "two\n", "three\n", "four\n")

    log = log_tail.measure(attempt.pk)
    assert (log.chunks, log.lines) == (4, 2)
    assert [each.line for each in log_tail.read_before(log, log.end).fragments] == [1, 2]


@pytest.mark.mysql
def test_twins_of_one_key_both_get_the_run_that_took_the_last_place(project):
    define()
    for count in range(1, 6):
        ask = partial(requests.run_now, allow(queued=count), "job", key=str(count), **WHO)
        assert len({run.pk for run, _ in together(ask, ask, ask)}) == 1
