"""A node's life in the cluster: joining, beating, draining, moving, leaving and crashing."""

from collections.abc import Sequence
from datetime import datetime

from django.db import IntegrityError
from django.db.models import F
from django.db.models.functions import Greatest

from settings.environment import Timing
from tickwork.common.errors import Conflict, Invalid, NotFound, Outage
from tickwork.common.names import MAX_LENGTH, RULE, is_name
from tickwork.common.words import count_of
from tickwork.core.alerts import node_crashes
from tickwork.core.audit import audit, events
from tickwork.core.cluster.notifications import Notification, wake_triggers
from tickwork.core.cluster.session import SessionId
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import transactional
from tickwork.core.gateway.watching import boots
from tickwork.core.logs import logs
from tickwork.core.models import EventKind, Node, NodeGroup, NodeKind, NodeState, Token
from tickwork.core.planning import planning
from tickwork.core.runs import attempts
from tickwork.core.runs.outcomes import Result
from tickwork.protocol import AccessEnded, NameInUse, Registration, SessionExpired

MAX_GROUPS = 100  # A claim makes a query for each.


@planning.may_end_a_stall
def join(
    name: str,
    registration: Registration,
    timing: Timing,
    now: datetime,
    kind: NodeKind = NodeKind.TRIGGER,
) -> SessionId:
    """Take the name: anew, or from this node's last process, whose live runs are so adopted."""
    try:
        return _join(name, registration, timing, now, kind)
    except IntegrityError:
        raise NameInUse(f"Another trigger has just joined as {name}.") from None


@transactional
def _join(
    name: str, registration: Registration, timing: Timing, now: datetime, kind: NodeKind
) -> SessionId:
    node = Node.objects.select_for_update().filter(name=name).first() or Node(name=name)
    _require_kind(node, kind)
    if node.incarnation != registration.session:
        _succeed(node, registration, now)
        if _is_back_from_going_down(node, registration):
            logs.mark_lost_output(node.pk, node.beat_at)
        boots.note(node, registration, now)
        node.incarnation, node.started_at, node.lease = registration.session, now, timing.lease
    elif node.state != NodeState.ALIVE:
        raise SessionExpired(f"Node {node.name} was declared crashed.")
    else:
        # The runner may still hold a lease from its last trigger, which had its own settings.
        node.lease = max(node.lease, timing.lease)
    offered = ("slots", "cpus", "memory", "enforcement", "isolates_tasks", "confinement")
    for field in (*offered, "host", "pid", "site"):
        setattr(node, field, getattr(registration, field))
    node.allowed_users = list(registration.allowed_users)
    node.capabilities = " ".join(sorted(set(registration.capabilities)))
    node.max_silence = timing.max_silence
    node.state, node.leaving, node.redis_id = NodeState.ALIVE, False, ""
    node.mismatch = ""
    node.beats, node.beat_at = node.beats + 1, now
    if node.version != registration.version:
        node.version, node.upgrade_error = registration.version, ""
    if node.upgrade_to == node.version:
        node.upgrade_to = ""
    node.removed_at = None
    if not node.is_agent:  # An agent's are those of its join token.
        node.own_groups = sorted(registration.groups)
    node.save()
    if registration.token_digest:
        Token.objects.filter(digest=registration.token_digest).update(is_in_env_file=True)
    if not node.moved:
        put_in_groups(node, node.own_groups)
    return SessionId(node.pk, node.incarnation)


def _is_back_from_going_down(node: Node, registration: Registration) -> bool:
    """With the same journal, all shipped. Another machine's may yet bring what is missing."""
    journal, _, boot = node.site.partition(":")
    its_journal, _, its_boot = registration.site.partition(":")
    is_back = journal == its_journal and boot != its_boot
    return is_back and node.state == NodeState.CRASHED and registration.is_journal_shipped


def _require_kind(node: Node, kind: NodeKind) -> None:
    if kind == NodeKind.AGENT and (node.revoked_at or not node.is_agent):
        raise AccessEnded(f"The agent {node.name} was revoked or removed.")
    if kind == NodeKind.TRIGGER and node.is_agent:
        raise Conflict(
            f"The name {node.name} is an agent's. Give this trigger another with --name, or free "
            f"it with: tickwork nodes remove {node.name}"
        )


def put_in_groups(node: Node, names: Sequence[str]) -> None:
    groups = [NodeGroup(name=name) for name in sorted(names)]
    NodeGroup.objects.bulk_create(groups, ignore_conflicts=True)
    node.groups.set(NodeGroup.objects.filter(name__in=names))


def _succeed(node: Node, registration: Registration, now: datetime) -> None:
    if node.pk and registration.sent_at < node.started_at.timestamp() <= now.timestamp():
        raise Outage(f"This request was sent before node {node.name} last joined.")
    if node.state == NodeState.ALIVE:
        if node.site != registration.site:
            raise NameInUse(
                f"{'An agent' if node.is_agent else 'A trigger'} named {node.name} is running "
                f"already (host {node.host}, pid {node.pid}). Give this one another name with "
                f"--name{', and a join token of its own' if node.is_agent else ''}."
            )
        # In the same folder, the new runner has killed whatever the old one left.
        _crash(node, f"node {node.name} lost its runner", now)


@transactional
def beat(
    session_id: SessionId,
    *,
    redis_id: str,
    now: datetime,
    lease: float = 0.0,
    mismatch: str = "",
    load_average: float | None = None,
    disk: tuple[int | None, int | None] = (None, None),  # The bytes that are free, and all of them.
) -> bool:
    """Return whether this session is still alive, which is what grants it a lease."""
    news = {"redis_id": redis_id, "mismatch": mismatch, "load_average": load_average}
    news |= {"disk_free": disk[0], "disk_size": disk[1]}
    # Web nodes may differ in their settings, and a monitor must wait out the longest lease given.
    longest = Greatest("lease", float(lease))
    return session_id.row.update(beats=F("beats") + 1, beat_at=now, lease=longest, **news) == 1


@transactional
def begin_leaving(session_id: SessionId) -> None:
    """Nothing more is claimed for this session."""
    session_id.row.update(leaving=True)


@transactional
def leave(session_id: SessionId, now: datetime) -> None:
    """The node exits, and no process of its tasks is left."""
    if node := session_id.row.select_for_update().first():
        _give_up_attempts(node, f"node {node.name} exited", now)
        session_id.row.update(state=NodeState.STOPPED, leaving=False)


@transactional
def declare_crashed(session_id: SessionId, *, beats: int, now: datetime) -> bool:
    """Do nothing if the node has sent a heartbeat since the one that was watched."""
    node = session_id.row.filter(beats=beats).select_for_update().first()
    if node and node.revoked_at:  # It was meant to go, so nobody is told of a crash.
        _give_up_attempts(node, f"node {node.name} was revoked", now)
        session_id.row.update(state=NodeState.STOPPED, leaving=False)
    elif node:
        _crash(node, f"node {node.name} stopped sending heartbeats", now)
    return node is not None


def _crash(node: Node, why: str, now: datetime) -> None:
    node.state, node.crashes = NodeState.CRASHED, node.crashes + 1
    node.save(update_fields=["state", "crashes"])
    lost = _give_up_attempts(node, why, now)
    message = f"{why[0].upper()}{why[1:]}; {count_of(len(lost), 'attempt')} crashed with it"
    events.record(EventKind.NODE_CRASHED, f"node:{node.name}", message, now)
    node_crashes.announce(node, why, lost, now)


def _give_up_attempts(node: Node, why: str, now: datetime) -> list[int]:
    """Return their runs."""
    runs = dict(node.attempts.open().values_list("token", "run"))
    lost = [Result(token=token, ending="lost", finished_at=now, error=why) for token in runs]
    attempts.record_results(lost, now)
    return list(runs.values())


def find(name: str) -> Node:
    if is_name(name) and (node := Node.objects.listed().filter(name=name).first()):
        return node
    raise NotFound(f"There is no node named {name!r}.")


@planning.may_end_a_stall
@transactional
def set_drained(name: str, drained: bool, *, by: str = "") -> Node:
    node = lock(name)
    if node.drained != drained:
        node.drained = drained
        node.drained_by, node.drained_at = (by, database_now()) if drained else ("", None)
        node.save(update_fields=["drained", "drained_by", "drained_at"])
        audit.record("node.drain" if drained else "node.undrain", name, by=by)
        wake_triggers(Notification.CHANGE)
    return node


@transactional
def dismiss_crash(name: str) -> Node:
    """List a crashed node as stopped, so that it no longer asks for attention."""
    node = lock(name)
    if node.state == NodeState.ALIVE:
        raise Conflict(f"Node {name} has not crashed, or has joined again.")
    if node.state == NodeState.CRASHED:
        audit.record("node.dismiss", name)
    node.state = NodeState.STOPPED
    node.save(update_fields=["state"])
    return node


@planning.may_end_a_stall
@transactional
def move(name: str, groups: Sequence[str], *, by: str) -> Node:
    """Put the node in these groups alone, whatever its flags say. Its runs go on."""
    if not 0 < len(groups) <= MAX_GROUPS:
        raise Invalid({"groups": f"Name 1 to {MAX_GROUPS} groups. To stop all work, drain it."})
    for group in groups:
        if not is_name(group):
            raise Invalid({"groups": f"{group[:MAX_LENGTH]!r} is no name for a group. {RULE}"})
    return _regroup(lock(name), sorted(set(groups)), moved=True, by=by)


@planning.may_end_a_stall
@transactional
def reset_groups(name: str, *, by: str) -> Node:
    """Let the node's own `--group` flags, or its join token's groups, count again."""
    node = lock(name)
    return _regroup(node, node.own_groups, moved=False, by=by)


def _regroup(node: Node, groups: list[str], *, moved: bool, by: str) -> Node:
    if (before := node.group_names) != groups:
        put_in_groups(node, groups)
        message = f"{by} moved node {node.name} from {', '.join(before)} to {', '.join(groups)}"
        events.record(EventKind.NODE_MOVED, f"node:{node.name}", message, database_now())
        wake_triggers(Notification.CHANGE)
    old, new = {"groups": before, "moved": node.moved}, {"groups": groups, "moved": moved}
    if old != new:
        audit.record("node.move", node.name, by=by, before=old, after=new)
    node.moved = moved
    node.save(update_fields=["moved"])
    return node


def lock(name: str) -> Node:
    list(Node.objects.select_for_update().filter(pk=find(name).pk).values_list("pk"))
    return find(name)  # Again, as it may have been removed meanwhile.
