"""The header that every route which queues runs takes."""

from typing import Any

from ninja.params.functions import Header

from tickwork.core.submitting import idempotency

KEY: Any = Header(
    None, alias=idempotency.KEY_HEADER, min_length=1, max_length=idempotency.MAX_KEY_LENGTH
)
