"""Withdrawing a run, deciding on an approval, and stopping or repeating many."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tickwork.client.base import BaseClient, given
from tickwork.client.records import Record, Run

RUNS_AN_ACTION = 200  # The most that the server takes at once.


@dataclass(frozen=True)
class RunOutcome(Record):
    id: int
    refusal: str | None
    rerun: int | None


class RunActionCalls(BaseClient):
    def withdraw(self, run_id: int) -> Run:
        """Stop the run only if it has not started."""
        return Run.of(self.request("POST", f"/runs/{run_id:d}/withdraw"))

    def approve(self, run_id: int, comment: str | None = None) -> Run:
        """The run is that of an `approval` step."""
        return self._decide(run_id, "approve", comment)

    def reject(self, run_id: int, comment: str | None = None) -> Run:
        return self._decide(run_id, "reject", comment)

    def _decide(self, run_id: int, verb: str, comment: str | None) -> Run:
        return Run.of(self.request("POST", f"/runs/{run_id:d}/{verb}", json=given(comment=comment)))

    def stop_runs(self, ids: Iterable[int]) -> list[RunOutcome]:
        """Stop those of the project's runs that can be stopped. The others have a `refusal`."""
        path = self.in_project("runs", "stop")
        return _outcomes(self.request("POST", path, json={"ids": part}) for part in _batches(ids))

    def rerun_runs(self, ids: Iterable[int], *, keep_succeeded: bool = True) -> list[RunOutcome]:
        path, how = self.in_project("runs", "rerun"), {"keep_succeeded": keep_succeeded}
        return _outcomes(self._queue(path, {"ids": part, **how}, None) for part in _batches(ids))


def _batches(ids: Iterable[int]) -> Iterator[list[int]]:
    chosen = sorted(set(ids))
    for start in range(0, len(chosen), RUNS_AN_ACTION):
        yield chosen[start : start + RUNS_AN_ACTION]


def _outcomes(answers: Iterable[Mapping[str, Any]]) -> list[RunOutcome]:
    return [RunOutcome.of(item) for answer in answers for item in answer["items"]]
