"""What a node can and cannot do through its gateway. Each call gets a gateway with no memory."""

import hashlib
import io
from dataclasses import replace

import pytest

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.trigger.node.support import gateway_of
from tickwork.common.errors import Invalid, NotFound, Outage
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts, secrets
from tickwork.core.gateway import nodes
from tickwork.core.logs import logs
from tickwork.core.models import JournalCursor, Project
from tickwork.protocol import (
    Beat,
    JournalPosition,
    LogBatch,
    LogChunk,
    NameInUse,
    Result,
    SessionExpired,
    StatusUpdate,
    Sync,
)

JOURNAL = "0123abcd"
SCRIPT = b"#!/bin/sh\necho hello\n"
CHECKSUM = hashlib.sha256(SCRIPT).hexdigest()


def sync(node, **fields):
    return gateway_of(node.name).sync(Sync(node.session_id.incarnation, **fields))


def success(token, at=0.0):
    return Result(token, "exited", at, at, exit_code=0)


def test_a_late_copy_of_a_claim_never_overfills_the_slots(project):
    node, task = PaperNode(slots=3), define(concurrency=None)
    for _ in range(9):
        request_run(task)
    first = sync(node, room=2).assignments

    copies = [sync(node, room=2).assignments for _ in range(2)]

    assert [len(each) for each in copies] == [1, 0]
    reply = sync(node, held=[each.token for each in first], room=1)
    assert (reply.assignments, reply.revoked, len(reply.wanted)) == (copies[0], [], 3)


def test_nothing_is_claimed_for_a_node_that_has_said_that_it_leaves(node):
    request_run(define())
    sync(node, held=[], is_leaving=True)

    assert sync(node, room=8).assignments == []


def test_a_node_cannot_touch_the_attempts_of_another(node, project):
    secrets.save(project, "KEY", {"value": "hunter2-hunter2"}, by="tester", now=database_now())
    run, thief = request_run(define(secrets=["KEY"])), PaperNode("thief")
    [assignment] = sync(node, room=1).assignments
    token = assignment.token
    assert assignment.env["KEY"] == "hunter2-hunter2"
    assert "hunter2" not in repr(assignment)
    chunk = LogChunk(token, 1, 0.0, "stdout", "", "forged")

    reply = sync(
        thief,
        results=[success(token)],
        statuses=[StatusUpdate(token, paused=True)],
        unlabelled=[token],
        held=[],
    )
    posing = gateway_of("thief").sync(Sync(node.session_id.incarnation, held=[], room=8))
    gateway_of("thief").append_logs(LogBatch(JournalPosition(JOURNAL), [chunk], [success(token)]))
    gateway_of("thief").leave(node.session_id.incarnation)

    assert (reply.labels, reply.wanted, reply.assignments, posing.assignments) == ({}, {}, [], [])
    assert (fresh(run).state, logs.read(run.attempts.get().pk)) == ("running", [])


def test_each_node_has_its_own_cursors_and_keeps_those_of_the_first_release(node):
    PaperNode("other")
    JournalCursor(JOURNAL, 3, 40).save()
    assert gateway_of().journal_position(JOURNAL) == JournalPosition(JOURNAL, 3, 40)

    gateway_of().append_logs(LogBatch(JournalPosition(JOURNAL, 4, 10)))
    gateway_of("other").append_logs(LogBatch(JournalPosition(JOURNAL, 9, 0)))

    assert gateway_of().journal_position(JOURNAL) == JournalPosition(JOURNAL, 4, 10)
    with pytest.raises(Invalid):
        gateway_of("other").journal_position(JournalCursor.key(node.session_id.node_id, JOURNAL))


def test_a_file_is_given_only_for_an_open_attempt_that_needs_it(node, project):
    def fetch(who, checksum=CHECKSUM):
        session = who.session_id.incarnation
        return b"".join(gateway_of(who.name).get_blob(session, assignment.token, checksum))

    other = b"#!/bin/sh\n"
    for name, content in (("job.sh", SCRIPT), ("other.sh", other)):
        scripts.upload(project, name, io.BytesIO(content), by="tester", now=database_now())
    request_run(define(script="job.sh"))
    [assignment] = sync(node, room=1).assignments

    assert fetch(node) == SCRIPT
    with pytest.raises(NotFound):
        fetch(PaperNode("thief"))
    with pytest.raises(NotFound):
        fetch(node, hashlib.sha256(other).hexdigest())
    sync(node, results=[success(assignment.token)])
    with pytest.raises(NotFound):
        fetch(node)

    assert gateway_of().deleted_blobs([CHECKSUM]) == []
    Project.objects.update(groups=["elsewhere"])
    assert gateway_of().deleted_blobs([CHECKSUM]) == [CHECKSUM]


def test_a_result_cannot_lie_in_the_future(node):
    run = request_run(define())
    [assignment] = sync(node, room=1).assignments

    sync(node, results=[success(assignment.token, at=1e18)])

    assert fresh(run).finished_at <= database_now()


def test_a_late_registration_of_an_earlier_runner_crashes_nothing(project):
    node, gateway = PaperNode(), gateway_of()
    gateway.register(replace(node.registration, session="new", sent_at=gateway.now()))

    with pytest.raises(Outage):
        gateway.register(replace(node.registration, sent_at=node.registration.sent_at - 1))

    assert gateway.heartbeat(Beat("new")).lease
    with pytest.raises(SessionExpired):
        gateway.heartbeat(Beat(node.registration.session))


def test_a_namesake_waits_until_the_holder_is_seen_to_beat(project):
    node = PaperNode()
    namesake = replace(node.registration, session="new", site="far", sent_at=gateway_of().now())
    namesake = replace(namesake, holder_beats=gateway_of().register(namesake).holder_beats)
    assert gateway_of().register(namesake).holder == "paper"

    gateway_of().heartbeat(Beat(node.registration.session))

    with pytest.raises(NameInUse):
        gateway_of().register(namesake)


def test_a_monitor_waits_out_the_longest_lease_that_any_gateway_gave(node, settings):
    usual = settings.TICKWORK_TIMING
    for lease in (usual.lease + 60, usual.lease):
        settings.TICKWORK_TIMING = replace(usual, lease=lease)
        assert gateway_of().heartbeat(Beat(node.registration.session)).lease == lease

    assert nodes.find("node-1").lease == usual.lease + 60


def test_any_node_of_its_group_has_a_broadcast_opened(project):
    edge = PaperNode("far", groups=["edge"])
    run = request_run(define(group="edge", broadcast=True))

    assert sync(edge, opens=True).claim_in == 0

    assert [each.label.parent for each in sync(edge, room=8).assignments] == [run.pk]
