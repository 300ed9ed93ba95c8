"""More that a client with an agent's credential cannot do, to artifacts and alerts."""

import hashlib

import pytest

from tests.support.domain import define, request_run
from tests.support.remote import PaperAgent, registration
from tests.support.runs import node
from tickwork.common.errors import NotFound, Outage, TickworkError
from tickwork.core.models import Artifact
from tickwork.protocol import PIECE_BYTES, Piece


def test_it_adds_artifacts_only_to_its_own_open_attempts(web):
    thief, honest = PaperAgent(web.url, "thief", ["edge"]), PaperAgent(web.url, "honest")
    request_run(define())
    [theirs] = honest.claim()
    piece = Piece(theirs.token, "report", 2, hashlib.sha256(b"a\n").hexdigest())

    with pytest.raises(NotFound):
        thief.gateway.put_blob(piece, b"a\n")
    with pytest.raises(TickworkError, match="at most"):
        thief.gateway.put_blob(piece, bytes(PIECE_BYTES + 100_000))
    assert not Artifact.objects.exists()

    assert honest.gateway.put_blob(piece, b"a\n") is None
    honest.finish(theirs.token)
    with pytest.raises(NotFound):
        honest.gateway.put_blob(Piece(**vars(piece) | {"name": "late"}), b"a\n")


def test_it_cannot_send_alerts_without_end_by_crashing(web):
    thief = PaperAgent(web.url, "thief")

    def begin_anew():
        thief.gateway.register(registration(site=thief.registration.site))

    for _ in range(10):
        begin_anew()

    with pytest.raises(Outage, match="has crashed 10 times"):
        begin_anew()
    assert node("thief").crashes == 10
