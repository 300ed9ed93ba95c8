"""Counting the faults and what came of them, so that a run that hurt nobody shows."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from bench.chaos import plan, share_rules
from bench.chaos.evidence import Blow, Evidence, Incident
from bench.chaos.rules import MISSING_OUTPUT, Verdict

FAULT_COLUMNS = ("faults", "no effect", "alone", "> lease")
EFFECTS = ("crashed", "retried", "late", "frozen", "adopted", "log gaps", "API retries")
STILL_SECONDS = 0.75  # A task that was not paused and noted nothing for so long was frozen.
AFTERMATH = 2.0


class Tally:
    def __init__(self) -> None:
        self._rows: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._total: Counter[str] = Counter()
        self._work: Counter[str] = Counter()
        self._exemptions: Counter[str] = Counter()

    def add(self, evidence: Evidence, verdict: Verdict) -> None:
        incidents = [*evidence.incidents, *_incidents_of_attempts(evidence), *_log_gaps(evidence)]
        self._total.update(incident.what for incident in incidents)
        for blow in evidence.blows:
            columns = _columns(blow, evidence.blows)
            self._total.update(columns)
            self._rows[blow.kind].update(columns)
            self._rows[blow.kind].update(i.what for i in incidents if _follows(i, blow))
        self._exemptions += verdict.exemptions
        facts = Counter(n for e in evidence.executions.values() for n in e.facts if e.facts[n])
        self._work.update(
            {
                "due times": sum(run.count for run in evidence.runs.values() if run.planned_at),
                "requested runs": len(evidence.requested),
                "attempts": len(evidence.attempts),
                "on agents": sum(each.node in plan.AGENTS for each in evidence.attempts.values()),
                "steps": sum(run.parent is not None for run in evidence.runs.values()),
                "lock holders": sum(len(cap.takes) for cap in share_rules.locks(evidence)),
                "skips for a quota": sum(run.cause == "quota" for run in evidence.runs.values()),
                "logs cut by a quota": sum(
                    any(share_rules.LEFT_OUT.search(chunk.text) for chunk in attempt.chunks)
                    for attempt in evidence.attempts.values()
                ),
                "bundles unpacked": facts["bundle"],
                "scripts run": facts["script"],
                "versions downloaded": len(evidence.downloaded),
                "artifacts": facts["made"],
                "sets of inputs": facts["inputs"],
                "items": facts["item"],
                "approvals": len(evidence.decisions),
                "branches not taken": sum(
                    run.cause == "condition" for run in evidence.runs.values()
                ),
                "events": sum(run.event is not None for run in evidence.runs.values()),
                "reasons for waiting": evidence.waits_seen,
                "pauses": len(evidence.seen_paused),
                "stops": len(evidence.stops),
                "lines": sum(e.printed[-1][1] for e in evidence.executions.values() if e.printed),
            }
        )

    def lines(self) -> Iterator[str]:
        columns = FAULT_COLUMNS + EFFECTS
        yield " " * 24 + "".join(f"  {column}" for column in columns)
        rows = {kind: self._rows[kind] for kind in (plan.UPGRADE, *plan.KINDS)} | {
            "all": self._total
        }
        for name, row in rows.items():
            yield f"{name:24}" + "".join(f"{row[c] or '.':>{len(c) + 2}}" for c in columns)
        yield "\nChecked: " + ", ".join(f"{count:,} {what}" for what, count in self._work.items())
        yield "Exemptions used:" + ("" if self._exemptions else " none")
        for excuse, count in self._exemptions.most_common():
            yield f"{count:6}  {excuse}"


def _columns(blow: Blow, blows: list[Blow]) -> list[str]:
    if not blow.took_effect:
        return ["no effect"]
    is_alone = sum(other.start <= blow.end and blow.start <= other.end for other in blows) == 1
    return ["faults", *["alone"] * is_alone, *["> lease"] * blow.outlasted_lease]


def _follows(incident: Incident, blow: Blow) -> bool:
    """By time and place alone, so overlapping faults each get the credit."""
    is_near = blow.target == incident.where or blow.target not in plan.ROLES + plan.AGENTS
    return blow.took_effect and is_near and blow.start <= incident.at <= blow.end + AFTERMATH


def _log_gaps(evidence: Evidence) -> Iterator[Incident]:
    for attempt in evidence.attempts.values():
        for chunk in attempt.chunks:
            if MISSING_OUTPUT.search(chunk.text):
                yield Incident("log gaps", attempt.node, chunk.at)


def _incidents_of_attempts(evidence: Evidence) -> Iterator[Incident]:
    for key, attempt in evidence.attempts.items():
        if not (ended := evidence.seen_ended.get(key)):
            continue
        moments = evidence.executions[key].moments if key in evidence.executions else []
        if attempt.state == "crashed":
            yield Incident("crashed", attempt.node, ended.at)
            if (key[0], key[1] + 1) in evidence.attempts:
                yield Incident("retried", attempt.node, ended.at)
        if attempt.late_result:
            yield Incident("late", attempt.node, ended.at)
        if evidence.root_of(key[0]) not in evidence.unpaused_at:
            for before, after in pairwise(moments):
                if after - before > STILL_SECONDS:
                    yield Incident("frozen", attempt.node, before)
