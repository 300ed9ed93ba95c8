import hashlib

from tickwork.core.db.clock import database_now
from tickwork.core.gateway import artifacts
from tickwork.protocol import PIECE_BYTES, Piece


def send(attempt, name, data, offset=0, **lies):
    """One piece of the file, as its node would send it."""
    facts = {"size": len(data), "checksum": hashlib.sha256(data).hexdigest(), "offset": offset}
    node_id = lies.pop("node_id", attempt.node_id)
    piece = Piece(attempt.token, name, **{**facts, **lies})
    return artifacts.put(node_id, piece, data[offset : offset + PIECE_BYTES], database_now())


def leave(attempt, files):
    for name, data in files.items():
        for offset in range(0, len(data) or 1, PIECE_BYTES):
            stored = send(attempt, name, data, offset)
        assert stored is None
