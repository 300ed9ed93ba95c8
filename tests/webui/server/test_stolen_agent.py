"""What a client gets that has an agent's credential, and does not keep to the protocol."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from django.db.models import Sum
from django.db.models.functions import Length

from tests.support.domain import define, fresh, request_run
from tests.support.remote import PaperAgent, join_token, new_credential, registration, result
from tests.support.runs import log_of, node
from tests.support.secrets import set_secret
from tests.webui.server.support import P, signed_in, with_token
from tickwork import wire
from tickwork.common.errors import NotFound, Outage, TickworkError
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts
from tickwork.core.gateway.agents import control
from tickwork.core.models import Attempt, AuditEntry, JournalCursor, LogChunk, Node, Project
from tickwork.protocol import (
    AccessEnded,
    Beat,
    JournalPosition,
    LogBatch,
    SessionExpired,
    StatusUpdate,
    Sync,
)
from tickwork.protocol import LogChunk as Chunk
from trigger.remote.gateway import enrol
from webui.gateway.calls import Calls

SECRET = "correct-horse-battery"
MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def thief(web):
    return PaperAgent(web.url, "thief", ["edge"])


@pytest.fixture
def honest(web):
    return PaperAgent(web.url, "honest", ["db"])


def post(web, agent, call, body):
    headers = {"Authorization": f"Bearer {agent.credential}"}
    content = body if isinstance(body, bytes) else json.dumps(body, default=vars)
    return web.http.post(wire.PREFIX + call, content=content, headers=headers)


def give(agent, group, content=b"echo hello\n", **fields):
    """A run with a secret and a script, and its assignment."""
    set_secret("PASSWORD", SECRET)
    project = Project.named("default")
    scripts.upload(project, f"{group}.sh", io.BytesIO(content), by="tester", now=database_now())
    task = define(group, group=group, script=f"{group}.sh", secrets=["PASSWORD"], **fields)
    run = request_run(task)
    [assignment] = agent.claim()
    return run, assignment


def fetch(agent, assignment, session=None, token=None):
    token, checksum = token or assignment.token, assignment.script.checksum
    return b"".join(agent.gateway.get_blob(session or agent.session, token, checksum))


def test_secrets_and_files_go_only_to_the_holder_of_an_open_attempt(web, thief, honest):
    content = b"#" * 1_500_000
    _, theirs = give(honest, "db", content)
    assert SECRET in theirs.env.values()
    assert fetch(honest, theirs) == content

    for session in (thief.session, honest.session):
        asking = Sync(session, held=[], room=4, opens=True, unlabelled=[theirs.token])
        answer = post(web, thief, "sync", {"request": asking})
        assert answer.status_code == 200
        assert SECRET not in answer.text
        assert theirs.token not in answer.text
        with pytest.raises(NotFound):
            fetch(thief, theirs, session)
    _, own = give(thief, "edge")
    with pytest.raises(NotFound):
        fetch(thief, theirs, token=own.token)

    thief.finish(own.token)
    assert not thief.sync(held=[]).assignments
    with pytest.raises(NotFound):
        fetch(thief, own)


def test_it_cannot_report_on_log_to_or_speak_for_another_node(thief, honest):
    run, theirs = give(honest, "db")
    honest.log(theirs.token, "true\n")
    before = vars(node("honest")) | {"_state": None}

    for session in (thief.session, honest.session):
        reports = {
            "results": [result(theirs.token)],
            "statuses": [StatusUpdate(theirs.token, True)],
        }
        thief.gateway.sync(Sync(session, is_leaving=True, **reports))
    forged = [Chunk(theirs.token, 2, 0.0, "system", "", "forged\n")]
    after = JournalPosition(honest.journal, 9, 9)
    thief.gateway.append_logs(LogBatch(after, forged, [result(theirs.token)]))
    thief.gateway.leave(honest.session)
    with pytest.raises(SessionExpired):
        thief.gateway.heartbeat(Beat(honest.session))
    with pytest.raises(SessionExpired):
        thief.gateway.wait(wire.Wait(honest.session), None)

    assert (fresh(run).state, log_of(run)) == ("running", "true\n")
    assert vars(node("honest")) | {"_state": None} == before
    assert honest.gateway.journal_position(honest.journal) == JournalPosition(honest.journal, 1, 1)


def test_it_cannot_take_another_name_or_other_groups(web, thief, honest):
    waiting = [
        request_run(define(f"job-{number}", **place))
        for number, place in enumerate([{"group": "db"}, {"node": "honest"}, {}])
    ]
    wish = replace(thief.registration, groups=["db", "default"])

    answer = post(web, thief, "register", {"registration": vars(wish) | {"name": "honest"}})

    assert answer.status_code == 200
    assert enrol(thief.server, "no token", "honest", thief.credential) == "thief"
    with pytest.raises(TickworkError, match="taken"):
        enrol(thief.server, join_token(), "honest", new_credential())
    assert (node("thief").group_names, node("thief").kind) == (["edge"], "agent")
    assert node("honest").incarnation == honest.session
    assert not thief.claim()
    assert {fresh(run).state for run in waiting} == {"queued"}
    assert AuditEntry.objects.filter(action="node.join", address="127.0.0.1").count() == 2


def test_naming_it_gets_round_no_grant(thief):
    set_secret("PASSWORD", SECRET)
    request_run(define(node="thief", secrets=["PASSWORD"]))
    Project.objects.update(groups=["db"])

    given = thief.claim() + thief.sync(held=[]).assignments

    assert given == []
    assert SECRET.encode() not in wire.encode(given)


def test_it_gets_no_more_runs_than_it_has_slots(thief):
    task = define(group="edge", concurrency=None)
    for _ in range(6):
        request_run(task)

    assert len(thief.claim(10**9) + thief.claim(10**9)) == 4


def test_its_credential_opens_nothing_else_and_nothing_else_opens_the_gateway(web, thief):
    own = {"Authorization": f"Bearer {thief.credential}"}
    assert web.http.get(f"{P}/tasks", headers=own).status_code == 401

    others = [with_token(), {"Authorization": f"Bearer {join_token()}"}]
    for call in Calls().routes:
        for headers in others:
            assert web.http.post(wire.PREFIX + call, headers=headers).status_code == 401
    assert web.http.post(f"{wire.PREFIX}now", headers=signed_in()).status_code == 503
    assert post(web, thief, "finish_claims", {}).status_code == 400


def test_revoking_ends_every_call_at_once_and_leaves_its_runs_open(web, thief):
    run, own = give(thief, "edge")
    thief.beat()
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(thief.wait, held={own.token: "running"})
        thief.beat()

        control.revoke("thief", by="tester", now=database_now())

        with pytest.raises(AccessEnded, match="revoked"):
            thief.finish(own.token)
        assert isinstance(waiting.exception(timeout=10), AccessEnded)
    assert {post(web, thief, call, {}).status_code for call in Calls().routes} == {401}
    assert (fresh(run).state, node("thief").state) == ("running", "alive")


@pytest.mark.parametrize(
    "call",
    [
        lambda agent, _: agent.beat(),
        lambda agent, _: agent.claim(),
        lambda agent, _: agent.wait(),
        lambda agent, own: agent.log(own.token, "late"),
        lambda agent, own: fetch(agent, own),
    ],
)
def test_a_web_node_that_knows_the_agent_still_asks_whether_it_was_revoked(thief, call):
    _, own = give(thief, "edge")
    control.revoke("thief", by="tester", now=database_now())

    with pytest.raises(AccessEnded):
        call(thief, own)


def test_files_are_taken_only_in_their_form_and_for_its_own_watches(web, thief, honest):
    own, theirs = (define(g, group=g, on=[{"file": "/in/*"}]) for g in ("edge", "db"))
    assert [watch.task for watch in thief.gateway.watches(thief.session)] == [own.pk]
    file = {"path": "/in/a", "stamp": "1:2:3:4"}

    def status(**fields):
        report = {"session": thief.session, "task": own.pk, "serial": 0, "files": [file], **fields}
        return post(web, thief, "report_files", {"report": report}).status_code

    odd = [{"stamp": "1"}, {"path": "/in/" + "a" * 20_000}, {"sample": "x"}, {"disk": "x" * 99}]
    assert {status(files=[file | each]) for each in odd} | {status(files=[file] * 201)} == {400}
    elsewhere = [file | {"path": "/etc/shadow"}]
    assert {status(task=theirs.pk), status(session=honest.session), status(files=elsewhere)} == {
        404
    }
    assert status(problem=MARKUP * 500) == 200
    assert (own.runs.count(), theirs.runs.count()) == (1, 0)
    assert MARKUP not in web.http.get("/tasks/edge", headers=signed_in()).text


def test_absurd_values_are_brought_into_range_and_shown_as_text(web, thief):
    huge, text = 10**30, MARKUP + "\0\ud800" + "x" * 5000
    offer = replace(thief.registration, slots=huge, cpus=1e300, memory=huge, pid=-1, host=text)
    assert post(web, thief, "register", {"registration": offer}).status_code == 200
    run, own = give(thief, "edge")
    began = Attempt.objects.get().started_at
    numbers = dict.fromkeys(("exit_code", "signal", "peak_memory", "memory_limit", "chunks"), huge)
    words = dict.fromkeys(("error", "ended_idle", "user", "folder", "progress_note"), text)
    ending = result(own.token, started_at=-1e300, ended_at=1e300, cpu_seconds=1e300, progress=7.0)
    ending = replace(ending, **numbers, **words, outputs={"a": MARKUP + "\0"})
    chunk = Chunk(own.token, 1, 1e300, "stdout", text, text * 100)

    for call, body in {
        "heartbeat": {"beat": Beat(thief.session, -1.0, huge, -huge, text)},
        "append_logs": {"batch": LogBatch(JournalPosition(thief.journal, huge, huge), [chunk])},
        "sync": {"request": Sync(thief.session, results=[ending])},
    }.items():
        assert post(web, thief, call, body).status_code == 200

    attempt, row = Attempt.objects.get(), node("thief")
    assert (row.slots, row.pid, row.load_average, row.lease) == (10_000, 0, 0, 30)
    assert (attempt.state, attempt.progress) == ("failed", 1)
    assert began <= attempt.started_at <= attempt.finished_at <= database_now()
    assert attempt.user.startswith(f"{MARKUP}\N{REPLACEMENT CHARACTER}?x")
    assert "\0" not in fresh(run).outputs["a"]
    assert len(LogChunk.objects.get().text) == 32 * 1024
    browser = signed_in()
    for path in ("/nodes", "/nodes/thief", f"/runs/{run.pk}"):
        page = web.http.get(path, headers=browser)
        assert page.status_code == 200
        assert MARKUP not in page.text
    assert "&lt;script&gt;alert(1)" in page.text


def test_a_message_of_another_shape_is_refused_whole(web, thief):
    run, own = give(thief, "edge")
    good = vars(result(own.token))
    results = [
        {"ending": "lost"},
        {"ending": ["exited"]},
        {"exit_code": "0"},
        {"exit_code": True},
        {"ended_at": float("nan")},
        {"ended_at": 10**400},
        {"token": "\0"},
        {"outputs": {"a=b": ""}},
        {"outputs": {"a": "x" * 3000, "b": "x" * 3000}},
        {"outputs": {"a": {}}},
    ]
    bodies = [b"", b"\xff", b"[" * 100_000, b"[]", b"{}", b"1" * 5000]
    bodies += [{"request": {"session": "", "results": [good, good | odd]}} for odd in results]
    bodies += [{"request": {"session": "s" * 65}}, {"request": Sync("", held=["t"] * 20_001)}]

    assert {post(web, thief, "sync", body).status_code for body in bodies} == {400}
    assert post(web, thief, "sync", b" " * (wire.MAX_BODY + 1)).status_code == 413
    assert post(web, thief, "heartbeat", b" " * 100_000).status_code == 413
    odd_user = registration(allowed_users=["a\nb"])
    assert post(web, thief, "register", {"registration": odd_user}).status_code == 400
    assert fresh(run).state == "running"


def test_it_cannot_fill_the_database(thief):
    _, own = give(thief, "edge", max_log=1024)

    for batch in range(4):
        numbers = range(20 * batch + 1, 20 * batch + 21)
        chunks = [Chunk(own.token, seq, 0.0, "system", "", "x" * 32_768) for seq in numbers]
        thief.gateway.append_logs(LogBatch(JournalPosition(f"{batch:032x}", 1, 1), chunks))

    assert LogChunk.objects.aggregate(size=Sum(Length("text")))["size"] == 40 * 32_768
    assert JournalCursor.objects.count() == 1


def test_one_that_calls_too_often_is_slowed_and_nobody_else(web, thief, honest):
    logged = web.output

    with pytest.raises(Outage, match="too often"):
        list(map(thief.gateway.register, [thief.registration] * 2000))

    assert thief.beat().lease == 30
    honest.gateway.register(honest.registration)
    assert Node.objects.filter(state="alive").count() == 2
    assert web.output == logged
