"""Holding an agent to `max_log`. Its runner caps each log, but nothing says that it has one."""

from collections import Counter
from collections.abc import Collection

from django.db.models import Sum
from django.db.models.functions import Length

from tickwork.core.db.database import batches, retrying
from tickwork.core.models import Attempt
from tickwork.protocol import LogChunk

ROOM_FOR_NOTICES = 1024 * 1024
MOST_REMEMBERED = 1000


class LogRoom:
    """It measures a log when it first meets it, and again when that might be full."""

    def __init__(self, node_id: int) -> None:
        self._node_id = node_id
        self._room: dict[str, int] = {}  # Characters, by the attempt's token. 0 if it is full.

    def fit(self, chunks: list[LogChunk]) -> list[LogChunk]:
        sizes: Counter[str] = Counter()
        for chunk in chunks:
            sizes[chunk.token] += len(chunk.text)
        if len(self._room) > MOST_REMEMBERED:
            self._room.clear()
        for tokens in batches(sorted(sizes.keys() - self._room.keys())):
            self._room |= self._measure(tokens)
        with_room = {token for token in sizes if self._room.get(token)}
        for token in with_room:
            self._room[token] -= sizes[token]
            if self._room[token] <= 0:
                del self._room[token]  # Some of what was counted may have been sent twice.
        return [chunk for chunk in chunks if chunk.token in with_room and chunk.text]

    @retrying
    def _measure(self, tokens: Collection[str]) -> dict[str, int]:
        own = Attempt.objects.filter(token__in=tokens, node=self._node_id)
        stored = dict(own.values_list("token").annotate(size=Sum(Length("chunks__text"))))
        most = {
            a.token: a.run.definition.spec.max_log for a in own.select_related("run__definition")
        }
        return {
            token: max(0, most[token] + ROOM_FOR_NOTICES - (stored.get(token) or 0))
            for token in most
        }
