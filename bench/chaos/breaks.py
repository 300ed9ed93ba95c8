"""Guards to take out of a copy of the source, to show that the checker notices."""

from pathlib import Path
from typing import NamedTuple


class Patch(NamedTuple):
    file: str
    old: str
    new: str


class Break(NamedTuple):
    what: str
    caught_by: tuple[str, ...]  # Only a violation of one of these rules counts.
    patches: tuple[Patch, ...]


class StalePatch(Exception):
    pass


_RECORD_RESULTS = '    """Close the attempts and do all that follows from it, all or nothing."""\n'
_BY_RUN_ALONE = """\
    from dataclasses import replace
    newest = Attempt.objects.order_by("-number").values_list("token", flat=True)
    results = [
        replace(r, token=newest.filter(run__attempts__token=r.token).first() or r.token)
        for r in results
    ]
    node_id = None
"""

BREAKS = {
    "lease": Break(
        "a runner's lease never runs out",
        ("limits", "strays"),
        (Patch("trigger/runner/lease.py", "return now < self.until", "return self.until > 0"),),
    ),
    "token": Break(
        "a result ends its run's newest attempt, whichever attempt's token it bears",
        ("limits", "strays", "results"),
        (
            Patch(
                "tickwork/core/runs/attempts.py",
                _RECORD_RESULTS,
                _RECORD_RESULTS + _BY_RUN_ALONE,
            ),
        ),
    ),
    "unique-key": Break(
        "no unique key on a task's due times, nor the planner's row lock that backs it",
        ("due times",),
        (
            Patch(
                "tickwork/core/migrations/0001_initial.py",
                'fields=("task", "planned_at")',
                'fields=("task", "planned_at", "id")',
            ),
            Patch(
                "tickwork/core/sql/tasks.py",
                "next_at LIMIT {count:d}{for_update(skip_locked=True)}",
                "next_at LIMIT {count:d}",
            ),
        ),
    ),
    "gateway-time": Break(
        "a monitor counts against an agent the time in which no gateway was alive",
        ("patience",),
        (
            Patch(
                "tickwork/core/gateway/liveness.py",
                "min(self.database.seconds, self.while_served.seconds)",
                "self.database.seconds",
            ),
        ),
    ),
    "redelivery": Break(
        "a webhook does not know a delivery that it has had before",
        ("events",),
        (
            Patch(
                "tickwork/core/submitting/webhooks/receiving.py",
                "delivery.summary, delivery.key,",
                "delivery.summary, None,",
            ),
        ),
    ),
}


def apply(broken: Break, source: Path) -> None:
    for patch in broken.patches:
        path = source / patch.file
        text = path.read_text() if path.exists() else ""
        if (found := text.count(patch.old)) != 1:
            raise StalePatch(f"{patch.file} has {patch.old!r} {found} times, and not once.")
        path.write_text(text.replace(patch.old, patch.new))
