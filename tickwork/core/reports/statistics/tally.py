"""What a roll-up counts. The keys are stored, so they can never change."""

from collections import Counter
from collections.abc import Mapping

from tickwork.core.models import RunState
from tickwork.core.reports.statistics.histogram import Percentiles, percentiles

# Each of these is followed by a state, a cause or the number of a histogram's bin.
RUNS = "run."
EXECUTIONS = "execution."
CAUSES = "cause."
DURATIONS = "d."
LATENESS = "l."

BUSY_MS = "busy_ms"
DURATION_MS = "duration_ms"
CPU_MS = "cpu_ms"
MEMORY_BYTE_MS = "memory_byte_ms"
STARTED_RUNS = "started_runs"
SUCCEEDED_ON_RETRY = "succeeded_on_retry"
LATE_RESULTS = "late_results"
LATE_SUCCESSES = "late_successes"

EXECUTION_STATES = (RunState.SUCCEEDED, RunState.FAILED, RunState.CRASHED, RunState.STOPPED)
RUN_STATES = (*EXECUTION_STATES, RunState.SKIPPED, RunState.MISSED)


class Tally:
    """Whole numbers, so that sums come out the same in any order."""

    def __init__(self, counts: Mapping[str, int] | None = None) -> None:
        self.counts = Counter(counts)

    def add(self, counts: Mapping[str, int]) -> None:
        self.counts.update(counts)

    @property
    def runs(self) -> dict[str, int]:
        return {state.value: self.counts[RUNS + state] for state in RUN_STATES}

    @property
    def executions(self) -> dict[str, int]:
        return {state.value: self.counts[EXECUTIONS + state] for state in EXECUTION_STATES}

    @property
    def execution_count(self) -> int:
        return sum(self.executions.values())

    @property
    def failure_count(self) -> int:
        return sum(self.causes.values())

    @property
    def failure_rate(self) -> float | None:
        """Of the executions that nobody stopped, the share that failed or crashed."""
        decided = self.counts[EXECUTIONS + RunState.SUCCEEDED] + self.failure_count
        return self.failure_count / decided if decided else None

    @property
    def causes(self) -> dict[str, int]:
        """The commonest first."""
        return dict(Counter(self._under(CAUSES)).most_common())

    @property
    def duration(self) -> Percentiles | None:
        return self._percentiles(DURATIONS)

    @property
    def mean_duration(self) -> float | None:
        timed = sum(self._under(DURATIONS).values())
        return self.counts[DURATION_MS] / 1000 / timed if timed else None

    @property
    def lateness(self) -> Percentiles | None:
        return self._percentiles(LATENESS)

    @property
    def busy_seconds(self) -> float:
        return self.counts[BUSY_MS] / 1000

    @property
    def cpu_seconds(self) -> float:
        return self.counts[CPU_MS] / 1000

    @property
    def succeeded_on_retry(self) -> int:
        return self.counts[SUCCEEDED_ON_RETRY]

    @property
    def late_results(self) -> int:
        return self.counts[LATE_RESULTS]

    @property
    def late_successes(self) -> int:
        return self.counts[LATE_SUCCESSES]

    def _percentiles(self, prefix: str) -> Percentiles | None:
        return percentiles({int(number): count for number, count in self._under(prefix).items()})

    def _under(self, prefix: str) -> dict[str, int]:
        return {key[len(prefix) :]: n for key, n in self.counts.items() if key.startswith(prefix)}
