"""An agent rides out a short fault, and an outage of the gateway of any length."""

import math
from collections.abc import Iterator

from bench.chaos import plan
from bench.chaos.evidence import (
    REACTION,
    Attempt,
    Blow,
    Evidence,
    Harm,
    Key,
    clock,
    joined,
    seconds_within,
)

# The rest of a lease may go on the wait for the next beat, and on one that gets no answer.
RIDES_OUT = plan.AGENT_LEASE * 2 / 3
RECOVERY = plan.AGENT_LEASE / 2  # Faults that are closer may allow no beat, and count as one.


def needless_crashes(evidence: Evidence) -> Iterator[str]:
    for key, attempt in evidence.attempts.items():
        ended = evidence.seen_ended.get(key)
        if attempt.node not in plan.AGENTS or attempt.state != "crashed" or not ended:
            continue
        if not _lost_its_runner(evidence, attempt, ended.at):
            moments = [ended.at, *_returns_before_report(evidence, key)]
            moments += _returns_to_no_runner(evidence, key)
            seconds = max(_hindered_for(evidence, attempt.node, at) for at in moments)
            if seconds < RIDES_OUT:
                text = f"attempt {key} on {attempt.node} crashed at {clock(ended.at)}"
                yield f"{text}, after faults of only {seconds:.1f} s ({attempt.reason})"


def _returns_before_report(evidence: Evidence, key: Key) -> list[float]:
    """What a runner killed while its agent was down may be reported long after that is back."""
    attempt, execution = evidence.attempts[key], evidence.executions.get(key)
    if not (execution and attempt.is_reported) or attempt.late_result:
        return []
    absences = evidence.spells_of(Harm.AGENT_DOWN, attempt.node)
    return [
        s.end for s in absences if execution.moments[-1] <= s.end <= evidence.seen_ended[key].at
    ]


def _returns_to_no_runner(evidence: Evidence, key: Key) -> list[float]:
    """An attempt that went with its runner is closed only at the next join, however late."""
    since, until = evidence.seen_claimed.get(key, math.inf), evidence.seen_ended[key].at
    if execution := evidence.executions.get(key):
        since = execution.moments[-1]
    exits = evidence.spells_of(Harm.RUNNER_EXITED, evidence.attempts[key].node)
    return [spell.end for spell in exits if since <= spell.end <= until]


def _lost_its_runner(evidence: Evidence, attempt: Attempt, at: float) -> bool:
    """Whether a runner was killed before then, and after all up to this attempt had started."""
    starts = [
        each.moments[0]
        for each in evidence.executions.values()
        if each.node == attempt.node and each.fence <= attempt.fence
    ]
    kills = evidence.spells_of(Harm.RUNNER_KILLED, attempt.node)
    return any(kill.start <= at and max(starts, default=0) <= kill.end + REACTION for kill in kills)


def _hindered_for(evidence: Evidence, agent: str, at: float) -> float:
    """For how long faults had kept the agent from beating while a gateway was alive."""
    blows = [blow for blow in evidence.blows if _hinders(blow, agent) and blow.start <= at]
    outages = [(s.start, s.end) for s in evidence.spells if s.harm == Harm.NO_GATEWAY]
    hangs = [(s.start, s.end) for s in evidence.spells if s.harm == Harm.WEB_HUNG]
    absences = [(s.start, s.end) for s in evidence.spells_of(Harm.AGENT_DOWN, agent)]
    spans = [*outages, *hangs, *absences, *((blow.start, blow.end) for blow in blows)]
    since, until = max((s for s in joined(spans, RECOVERY) if s[0] <= at), default=(at, at))
    if until + RECOVERY + REACTION < at:
        return 0.0
    until = min(until, at)
    # A runner with no agent kills its tasks when the lease ends, whatever kept that from renewal.
    if any(since <= start <= until for start, _ in absences):
        return until - since
    return until - since - seconds_within(joined(outages), since, until)


def _hinders(blow: Blow, agent: str) -> bool:
    """A web node that hangs does, as the proxy goes on sending it calls. A dead one does not."""
    return blow.target in (agent, *plan.WEBS) and plan.KINDS[blow.kind].hinders_beats
