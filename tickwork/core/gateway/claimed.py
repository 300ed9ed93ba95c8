"""What a gateway remembers of the attempts that it has claimed, to lock them without a query."""

from collections.abc import Collection, Iterable

from tickwork.core.models import Attempt
from tickwork.core.sql.attempts import Owners

MOST_KEPT = 256  # An agent may report to another process, so not all are taken again.


class Claimed:
    def __init__(self) -> None:
        self._by_token: dict[str, tuple[int, Owners]] = {}

    def add(self, attempts: Iterable[Attempt]) -> None:
        if len(self._by_token) > MOST_KEPT:
            self._by_token.clear()
        for attempt in attempts:
            run = attempt.run
            seems_uncapped = run.definition.spec.concurrency is None
            owners = Owners(run.pk, run.parent_id, run.limit_id, seems_uncapped)
            self._by_token[attempt.token] = attempt.pk, owners

    def take(self, tokens: Collection[str]) -> dict[int, Owners] | None:
        """Forget these. Return their owners by attempt, if all were known."""
        known = dict(filter(None, (self._by_token.pop(token, None) for token in tokens)))
        return known if len(known) == len(tokens) else None
