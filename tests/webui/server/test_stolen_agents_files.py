"""What a client with an agent's credential gets of bundles, inputs and artifacts."""

from dataclasses import replace
from hashlib import sha256
from io import BytesIO

import pytest

from tests.support.bundles import put_bundle
from tests.support.domain import define, request_run
from tests.support.remote import PaperAgent
from tests.webui.server.test_stolen_agent import fetch, give
from tickwork.common.errors import NotFound, TickworkError
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes
from tickwork.core.models import Artifact, Blob, CachedFile, Project
from tickwork.core.store import blobs
from tickwork.protocol import PIECE_BYTES, Piece

DATA = b"the payroll"
CHECKSUM = sha256(DATA).hexdigest()


@pytest.fixture
def thief(web):
    return PaperAgent(web.url, "thief", ["edge"])


def piece_of(assignment, **fields):
    return replace(Piece(assignment.token, "payroll.csv", len(DATA), CHECKSUM), **fields)


@pytest.mark.parametrize("change", ["grant withdrawn", "node moved"])
def test_an_open_attempt_gets_no_file_once_its_node_has_lost_the_grant(thief, change):
    Project.objects.update(groups=["edge"])
    _, own = give(thief, "edge")
    assert fetch(thief, own)

    if change == "node moved":
        nodes.move("thief", ["quarantine"], by="root")
    else:
        Project.objects.update(groups=["db"])

    with pytest.raises(NotFound, match="is not granted"):
        fetch(thief, own)


def test_it_learns_only_of_files_that_it_was_given_whether_they_are_stored(thief, project):
    blobs.put(project, BytesIO(DATA), database_now())
    _, own = give(thief, "edge")
    script = own.script.checksum
    assert thief.gateway.deleted_blobs([CHECKSUM, script]) == sorted([CHECKSUM, script])

    fetch(thief, own)
    assert thief.gateway.deleted_blobs([CHECKSUM, script]) == [CHECKSUM]

    Blob.objects.filter(checksum=script).update(checksum=None)
    assert thief.gateway.deleted_blobs([script]) == [script]
    assert not CachedFile.objects.exists()


def test_it_keeps_a_bundle_that_it_was_given(thief, project):
    put_bundle(project, "etl", {"run": b"true"})
    request_run(define(bundle="etl", group="edge"))
    [own] = thief.claim()

    assert list(thief.gateway.get_blob(thief.session, own.token, own.bundle.manifest))
    assert thief.gateway.deleted_blobs([own.bundle.manifest]) == []


def test_it_stores_artifacts_only_for_its_own_attempts_and_reads_only_their_inputs(web, thief):
    honest = PaperAgent(web.url, "honest", ["db"])
    first = {"name": "a", "command": "true", "group": "db"}
    request_run(define(command=None, steps=[first, first | {"name": "b", "after": ["a"]}]))
    honest.sync(opens=True)
    [theirs], (_, own) = honest.claim(), give(thief, "edge")

    with pytest.raises(NotFound):
        thief.gateway.put_blob(piece_of(theirs), DATA)
    honest.gateway.put_blob(piece_of(theirs), DATA)
    honest.finish(theirs.token)
    [later] = honest.claim()
    assert b"".join(honest.gateway.get_blob(honest.session, later.token, CHECKSUM)) == DATA
    for session in (thief.session, honest.session):
        for token in (own.token, later.token):
            with pytest.raises(NotFound):
                list(thief.gateway.get_blob(session, token, CHECKSUM))

    for fields, data in [
        ({}, b""),  # Content that the project has, by its checksum alone.
        ({}, DATA[::-1]),
        ({"name": "../up"}, DATA),
        ({"name": "/etc/passwd"}, DATA),
        ({"offset": 1}, DATA[1:]),
        ({"is_output": True}, DATA),
        ({"size": 10**30}, bytes(PIECE_BYTES)),
    ]:
        with pytest.raises(TickworkError) as refusal:
            thief.gateway.put_blob(piece_of(own, **fields), data)
        assert refusal.type is TickworkError, fields  # No outage, which would be a failure of ours.
    thief.finish(own.token)
    with pytest.raises(NotFound):
        thief.gateway.put_blob(piece_of(own), DATA)
    assert Artifact.objects.count() == 1
