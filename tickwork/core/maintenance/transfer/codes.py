"""What each side shows the other. They guard against mistakes: the file's holder can forge them."""

import re
import secrets

from tickwork.common.digests import digest
from tickwork.common.errors import Invalid
from tickwork.core.models import Move


def new_key() -> str:
    return secrets.token_hex(16)


def new_receipt(move: Move, shard: int) -> str:
    """The target has stored this very export. Each import has its own, so only one can start."""
    return _receipt(move, shard, secrets.token_hex(4))


def shard_in(receipt: str, move: Move) -> int:
    """The target's number. Raises unless the receipt is for the move's latest export."""
    match = re.fullmatch(r"receipt-([0-9]{1,2})-([0-9a-f]{8})-[0-9a-f]{12}", receipt)
    if not match or receipt != _receipt(move, int(match[1]), match[2]):
        raise Invalid(
            {"RECEIPT": f"This is not what `move import` printed for this export of {move.name}."}
        )
    return int(match[1])


def to_start(move: Move) -> str:
    return _signed(move, "start", move.receipt)


def to_cancel(move: Move) -> str:
    return _signed(move, "cancel", "")


def _receipt(move: Move, shard: int, nonce: str) -> str:
    return _signed(move, f"receipt-{shard}-{nonce}", move.fingerprint)


def _signed(move: Move, text: str, about: str) -> str:
    return f"{text}-{digest(f'{move.key} {text} {about}')[:12]}"
