"""Guards to take out of a copy of the source, to show that the checker notices."""

from pathlib import Path
from typing import NamedTuple

from bench.chaos.plan import UPGRADE, Aim
from bench.chaos.tasks import BULKY, SPANNING


class Patch(NamedTuple):
    file: str
    old: str
    new: str


class Break(NamedTuple):
    what: str
    caught_by: tuple[str, ...]  # Only a violation of one of these rules counts.
    patches: tuple[Patch, ...]
    aim: Aim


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
    node_id = owners = None
"""

_ANNOUNCE_AFTERWARDS = """\
def announce(*arguments):
    from django.db import transaction
    transaction.on_commit(lambda: transaction.atomic(_announce)(*arguments))

def _announce("""

_LONG = ("long-1", "long-2", "long-3", "long-4", "limited")
_LOST_NODES = Aim(("freeze trigger", "cut both"), _LONG, faults=8)


def _without_harm(*tasks: str, faults: int = 3) -> Aim:
    """For a break that the load alone shows. Each fault gives it 5 s."""
    return Aim(("freeze monitor",), tasks, faults, at_once=1)


BREAKS = {
    "lease": Break(
        "a runner's lease never runs out",
        ("limits", "strays"),
        (Patch("trigger/runner/lease.py", "return now < self.until", "return self.until > 0"),),
        _LOST_NODES,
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
        _LOST_NODES,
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
        # Without Redis, the triggers plan at the same moment.
        Aim(("kill redis",), ("each-second", "serial", *_LONG), faults=3, at_once=1),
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
        Aim(("kill all webs",), ("edge-long",), faults=3, at_once=1),
    ),
    "redis-beat": Break(
        "a monitor overlooks the beats by which Redis extends a lease",
        ("limits", "strays"),
        (
            Patch("tickwork/core/gateway/liveness.py", "if not node.redis_id:", "if True:"),
            # Else Redis adds hardly more to a lease than the monitor's margin.
            Patch("bench/chaos/plan.py", "SILENCE_PAST_LEASE = 1.5", "SILENCE_PAST_LEASE = 5.0"),
        ),
        Aim(("cut database",), _LONG, faults=6),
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
        _without_harm("shop-webhook", faults=1),
    ),
    "failover": Break(
        "a killed trigger's runs are retried without being killed first",
        ("limits", "strays"),
        (
            Patch(
                "trigger/failover/failover.py",
                "_kill(runner, left.movable)",
                "set(left.movable)",
            ),
        ),
        Aim(("kill trigger",), _LONG, faults=6),
    ),
    "task-event": Break(
        "a run's end and its event are stored in two transactions",
        ("events",),
        (Patch("tickwork/core/runs/events/task_events.py", "def announce(", _ANNOUNCE_AFTERWARDS),),
        # These dice choose the commit of a result.
        Aim(("drop commit's answer",), ("flaky", "serial", "pausable", "on-task"), 60, 5, 0.3),
    ),
    "file-event": Break(
        "a file that one node has reported is new when another does",
        ("events",),
        (
            Patch(
                "tickwork/core/gateway/watching/files.py",
                "if row.watch_id in of_task:",
                "if row.watch_id == watch.pk:",
            ),
            Patch("tickwork/core/gateway/watching/files.py", 'key=f"file ', 'key=f"file {node} '),
        ),
        _without_harm("ops-file", faults=2),
    ),
    "approval": Break(
        "a decision on an approval takes no lock",
        ("approvals",),
        (
            Patch(
                "tickwork/core/runs/decisions.py",
                "    locking.lock_runs([run_id])\n    run = control.find(run_id)",
                "    run = control.find(run_id)",
            ),
        ),
        _without_harm("ops-release", faults=8),
    ),
    "window": Break(
        "the end of an item makes room for a whole window of them",
        ("windows",),
        (
            Patch(
                "tickwork/core/runs/workflows/windows.py",
                "room := window.size - window.going",
                "room := window.size",
            ),
        ),
        _without_harm("ops-release"),
    ),
    "pin": Break(
        "each attempt gets the latest version of its bundle",
        ("files",),
        (
            Patch(
                "tickwork/core/sql/bundles.py",
                "return pin.bundle_version if pin else None",
                "return BundleVersion.objects.filter(bundle__name=name).order_by('pk').last()",
            ),
        ),
        _without_harm("shop-relay", faults=6),
    ),
    "artifacts": Break(
        "a node reports a result without waiting for its artifacts to be stored",
        ("files",),
        (
            Patch(
                "trigger/node/transfers.py",
                "self._sending.add(ended.token)",
                "self._reports.append(replace(ended, has_artifacts=False))",
            ),
        ),
        _without_harm("shop-relay"),
    ),
    "bucket": Break(
        "a node gives up a transfer that meets an outage",
        ("results",),
        (
            Patch(
                "trigger/node/transfers.py",
                "except (Outage, TooFast, AccessEnded) as error:",
                "except (TooFast, AccessEnded) as error:",
            ),
        ),
        Aim(("kill bucket",), ("shop-relay", "ops-release"), faults=3, at_once=1),
    ),
    "upload": Break(
        "content can be found by its checksum before all of it is stored",
        ("uploads",),
        (
            Patch(
                "tickwork/core/store/blobs.py",
                "    blob = begin(project, file.tell(), now)\n",
                "    blob = begin(project, file.tell(), now)\n"
                "    Blob.objects.filter(pk=blob.pk).update(checksum=checksum)\n",
            ),
        ),
        # These dice choose a write of the content.
        Aim(("kill web in script",), (BULKY,), faults=2, at_once=1, dice=0.5),
    ),
    "upgrade": Break(
        "an upgraded trigger replaces its runner without waiting for the runs",
        ("upgrade",),
        (
            Patch(
                "trigger/node/session.py",
                "    def _is_finished(self) -> bool:\n",
                "    def _is_finished(self) -> bool:\n"
                "        if self._client.mismatch:\n"
                "            return True\n",
            ),
        ),
        Aim((UPGRADE,), (SPANNING,), faults=1),
    ),
    "asynchronous": Break(
        "the primary database waits for no replica",
        ("due times", "starts", "requests", "results"),
        (Patch("bench/chaos/databases.py", "_enabled = ON", "_enabled = OFF"),),
        # These dice have it lose its replicas a second before it dies.
        Aim(("fail database over",), ("each-second", "flaky", "serial"), 2, at_once=1, dice=0.0),
    ),
}


def apply(broken: Break, source: Path) -> None:
    for patch in broken.patches:
        path = source / patch.file
        text = path.read_text() if path.exists() else ""
        if (found := text.count(patch.old)) != 1:
            raise StalePatch(f"{patch.file} has {patch.old!r} {found} times, and not once.")
        path.write_text(text.replace(patch.old, patch.new))
