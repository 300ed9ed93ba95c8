"""What the job of a crontab prints is mailed to its MAILTO."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.domain import PaperNode, define, request_run
from tests.support.receivers import mail_server
from tests.tickwork.core.alerts.support import add_channel, events, later, serve
from tickwork.core.alerts import silences
from tickwork.core.delivery import messages
from tickwork.core.importing.crontabs.importing import import_crontabs
from tickwork.core.importing.crontabs.order import read_order
from tickwork.core.models import Alert, Channel, Definition, Delivery, LogChunk, Task


@pytest.fixture
def server(settings):
    with mail_server() as started:
        settings.TICKWORK_SMTP_URL = f"smtp://{started.address}"
        yield started


@pytest.fixture
def paper(project):
    return PaperNode(users=["ana"])


def imported(project, text="MAILTO=a@example.com,b@example.com\n@daily raid"):
    order = read_order({"files": [{"text": text, "user": "ana"}], "group": "default"})
    report = import_crontabs(project, order, by="ana", now=later(), with_channels=True)
    return Task.objects.get(name=report.jobs[-1].name)


def end(paper, task, exit_code=0, *, chunks=1, **result):
    request_run(task)
    (attempt,) = paper.claim()
    paper.finish(attempt, exit_code=exit_code, log_chunks=chunks, **result)
    return attempt


def ship(attempt, text, *, seq=1, stream="stdout"):
    LogChunk.objects.create(attempt=attempt, seq=seq, at=later(), stream=stream, text=text)


def mailed(server, **delta):
    serve(Channel.objects.get(name__startswith="mailto-"), **delta)
    return [got.mail.get_content().replace("\r\n", "\n") for got in server.mails]


def test_every_run_that_prints_is_one_mail_with_all_of_its_output(project, paper, server):
    task, everything = imported(project), add_channel()
    outputs = ["".join(f"RAID {n} degraded {line}\n" for line in range(50)) for n in range(4)]
    for exit_code, output in zip([0, 1, 1, 0], outputs, strict=True):
        ship(end(paper, task, exit_code), output)

    texts = mailed(server)
    assert sorted(text.partition("Its output:\n")[2] for text in texts) == outputs
    assert server.mails[0].to == ["a@example.com", "b@example.com"]
    subjects = " ".join(got.mail["Subject"] for got in server.mails)
    assert [subjects.count(word) for word in ("succeeded", "failed", "recovered")] == [1, 2, 1]
    assert events(everything) == ["failed", "recovered"]


def test_a_run_that_prints_nothing_is_not_mailed(project, paper, server):
    task = imported(project)
    end(paper, task, chunks=0)
    ship(end(paper, task), "[tickwork] a notice\n", stream="system")
    assert (mailed(server), Alert.objects.count()) == ([], 0)

    ship(end(paper, task), "[tickwork] 9 bytes of output are missing here\n", stream="system")
    assert "9 bytes of output are missing" in mailed(server)[0]


def test_an_empty_mailto_and_cronies_n_spare_a_success(project, paper):
    text = 'MAILTO=a@example.com\n@daily -n quiet\nMAILTO=""\n@daily silent'
    silent, quiet = imported(project, text), Task.objects.get(name__contains="quiet")
    for task, exit_code in [(silent, 0), (silent, 1), (quiet, 0)]:
        ship(end(paper, task, exit_code), "words")
    assert not Delivery.objects.exists()
    ship(end(paper, quiet, 1), "words")
    assert Delivery.objects.get().has_output


def test_the_mail_waits_for_the_whole_log_or_says_that_it_is_cut(project, paper, server):
    task = imported(project)
    slow, lost = end(paper, task, chunks=2), end(paper, task, chunks=2)
    ship(slow, "first\n")
    ship(lost, "only\n")
    assert mailed(server, seconds=60) == []
    ship(slow, "second\n", seq=2)
    (whole,) = mailed(server, seconds=90)
    assert whole.endswith("first\nsecond\n")
    cut = mailed(server, minutes=6)[1]
    assert cut.endswith("only\n\n[tickwork] the node has not sent the end of this log\n")


def test_a_long_output_keeps_both_ends_and_says_what_is_left_out(project, paper, server):
    filler = "x" * 99 + "\n"
    ship(end(paper, imported(project)), f"start\n{filler * 6000}end\n")
    (text,) = mailed(server)
    assert ("Its output:\nstart\n" in text, text.endswith("\nend\n")) == (True, True)
    assert f"{600_010 - 2 * messages.HALF_A_MAIL:,} characters are left out" in text


@pytest.mark.parametrize(("event", "state"), [(None, "pending"), ("output", "silenced")])
def test_only_a_silence_that_names_output_holds_it_back(project, paper, event, state):
    task = imported(project)
    silences.create(project, {"duration": "1h", "event": event}, by="ana", now=later())
    ship(end(paper, task), "words")
    assert Delivery.objects.get().state == state


def test_a_task_without_mailto_makes_no_query_for_it(project, paper):
    add_channel(events=["output"])
    task = define()
    with CaptureQueriesContext(connection) as queries:
        end(paper, task)
    assert not [query for query in queries if "tickwork_channel" in query["sql"]]


def test_importing_again_brings_a_job_of_the_first_release_up_to_date(project):
    task = imported(project)
    old = {"background": "auto", "system_env": False}
    fields = task.spec.model_dump(mode="json", exclude_defaults=True) | old
    define(**fields)
    Definition.objects.update(author="ana (crontab import)")
    Channel.objects.update(events=["failed", "crashed", "missed", "recovered"])

    spec = imported(project).spec
    assert (spec.background, spec.system_env) == ("wait", True)
    assert Channel.objects.get().wants("output")
