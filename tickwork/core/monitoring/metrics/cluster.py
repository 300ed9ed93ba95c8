"""The figures of the installation, which are no project's."""

from collections.abc import Callable, Iterator
from datetime import datetime

from django.db.models import Count, Min
from prometheus_client.core import Metric

from tickwork.core.cluster import capacity
from tickwork.core.models import (
    Counted,
    Event,
    EventKind,
    Node,
    NodeReading,
    NodeState,
    Role,
    Run,
    Service,
)
from tickwork.core.monitoring.metrics.families import Rows, age, counter, gauge, single
from tickwork.core.planning import hold, planning


def health(now: datetime) -> Iterator[Metric]:
    live = Service.objects.filter(alive_until__gt=now)
    services = dict(live.values_list("role").annotate(Count("pk")))
    yield gauge(
        "services",
        "Live processes of each role but the trigger.",
        ["role"],
        ((role, services.get(role, 0)) for role in Role.values),
    )
    yield single("hold", "1 while every node is on hold.", hold.current() is not None)
    yield single(
        "planning_lag_seconds",
        "The age of the oldest due time that nobody has planned.",
        age(planning.next_moment(), now),
    )
    uncounted = Run.objects.filter(counted=Counted.NO, finished_at__isnull=False)
    yield single(
        "counting_lag_seconds",
        "The age of the oldest ending that the counters lack.",
        age(uncounted.aggregate(first=Min("finished_at"))["first"], now),
    )
    yield single(
        "unserved_targets",
        "Groups, node names and users for which runs are queued that no live node would take.",
        Event.objects.filter(ongoing=True, kind=EventKind.NO_NODE).count(),
    )


def nodes(now: datetime) -> Iterator[Metric]:
    """Only a live node has series of its own, so names that come and go do not pile up."""
    live = list(Node.objects.filter(state=NodeState.ALIVE).order_by("name"))
    yield gauge(
        "nodes",
        "Nodes by state. A crashed one counts until it joins again or is dismissed.",
        ["state"],
        [
            ("alive", sum(node.status == "alive" for node in live)),
            ("draining", sum(node.status == "draining" for node in live)),
            ("crashed", Node.objects.filter(state=NodeState.CRASHED).count()),
        ],
    )
    loads = capacity.loads()
    readings = NodeReading.objects.in_bulk([node.pk for node in live])

    def of_nodes(figure: Callable[[Node], float]) -> Rows:
        return [(node.name, figure(node)) for node in live]

    def of_readings(figure: Callable[[NodeReading], float]) -> Rows:
        return of_nodes(lambda node: figure(readings.get(node.pk) or NodeReading()))

    yield gauge(
        "node_slots",
        "How many runs the node may execute at once.",
        ["node"],
        of_nodes(lambda node: node.slots),
    )
    yield gauge(
        "node_used_slots",
        "How many of those slots are in use.",
        ["node"],
        of_nodes(lambda node: node.used_slots(loads[node.pk].runs)),
    )
    yield gauge(
        "node_heartbeat_age_seconds",
        "The time since the node's last heartbeat to the database.",
        ["node"],
        of_nodes(lambda node: age(node.beat_at, now)),
    )
    yield gauge(
        "node_lease_seconds",
        "For how long a heartbeat lets the node execute runs.",
        ["node"],
        of_nodes(lambda node: node.lease),
    )
    yield gauge(
        "node_unshipped_bytes",
        "How much of the node's journal the database lacks.",
        ["node"],
        of_readings(lambda reading: reading.unshipped_bytes),
    )
    yield gauge(
        "node_shipping_stall_seconds",
        "For how long none of that has arrived.",
        ["node"],
        of_readings(lambda reading: age(reading.stalled_since, now)),
    )
    yield counter(
        "node_lock_waits",
        "Times that the node left a limit alone because another had its lock.",
        ["node"],
        of_readings(lambda reading: reading.lock_waits),
    )
    yield counter(
        "node_lock_wait_seconds",
        "For how long it did so.",
        ["node"],
        of_readings(lambda reading: round(reading.lock_wait_seconds, 3)),
    )
