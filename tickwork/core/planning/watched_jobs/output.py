"""The bodies of pings, as the logs of their runs."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Max, Sum
from django.db.models.functions import Length

from tickwork.core.db.database import id_list
from tickwork.core.logs import logs
from tickwork.core.models import Attempt, LogChunk, Stream

CHUNK = 32 * 1024
FULL = "[tickwork] the log has reached max_log, and the rest is left out\n"


class Output:
    def __init__(self, attempts: Sequence[Attempt]) -> None:
        self._pieces: list[logs.Piece] = []
        self._sizes: dict[str, tuple[int, int]] = {}  # By token: chunks, and characters.
        self.load(attempts)

    def load(self, attempts: Sequence[Attempt]) -> None:
        """Before adding to the log of an attempt that is stored."""
        if tokens := {attempt.pk: attempt.token for attempt in attempts}:
            chunks = LogChunk.objects.filter(attempt__in=id_list(tokens)).values_list("attempt")
            for pk, count, size in chunks.annotate(Max("seq"), size=Sum(Length("text"))):
                self._sizes[tokens[pk]] = count, size

    def forget(self, attempt: Attempt) -> None:
        """Its token is about to be another's."""
        self._sizes.pop(attempt.token, None)

    def chunks_of(self, attempt: Attempt) -> int:
        return self._sizes.get(attempt.token, (0, 0))[0]

    def add(self, attempt: Attempt, text: str, at: datetime) -> None:
        count, size = self._sizes.get(attempt.token, (0, 0))
        room = attempt.run.definition.spec.max_log - size
        if not text or room < 0:
            return
        text = text.removesuffix("\n") + "\n"  # Or the next ping would go on in the same line.
        kept = text[:room]
        parts = [(Stream.STDOUT, kept[n : n + CHUNK]) for n in range(0, len(kept), CHUNK)]
        if kept != text:
            parts.append((Stream.SYSTEM, f"\n{FULL}"))
        for stream, part in parts:
            count, size = count + 1, size + len(part)
            self._pieces.append(
                logs.Piece(
                    token=attempt.token, seq=count, at=at, stream=stream, thread="", text=part
                )
            )
        self._sizes[attempt.token] = count, size

    def store(self) -> None:
        if self._pieces:
            logs.store(self._pieces)
        self._pieces = []
