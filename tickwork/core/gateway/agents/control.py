"""Upgrading and revoking agents, and removing nodes that have gone."""

from datetime import datetime, timedelta

from tickwork.common import release
from tickwork.common.errors import Conflict
from tickwork.core.audit import audit
from tickwork.core.cluster.notifications import Notification, wake_triggers
from tickwork.core.db.database import BATCH_SIZE, transactional
from tickwork.core.gateway import nodes
from tickwork.core.gateway.agents import join_tokens
from tickwork.core.models import Agent, JoinToken, Node, NodeState
from tickwork.core.planning import hold

EPHEMERAL_KEPT_FOR = timedelta(hours=1)


@transactional
def request_upgrade(name: str, *, by: str) -> Node:
    """Ask the agent to replace itself with this installation's release. Its runs go on."""
    node = _lock_agent(name, "upgraded like the rest of the installation")
    if not node.can_upgrade:
        why = f"has version {node.version} already" if node.version else "has never started"
        raise Conflict(f"The agent {name} {'was revoked' if node.revoked_at else why}.")
    if node.upgrade_to != release.version():
        node.upgrade_to, node.upgrade_error = release.version(), ""
        node.save(update_fields=["upgrade_to", "upgrade_error"])
        old, new = {"version": node.version}, {"version": node.upgrade_to}
        audit.record("node.upgrade", name, by=by, before=old, after=new)
    return node


@transactional
def fail_upgrade(node_id: int, why: str) -> None:
    asked = Node.objects.filter(pk=node_id).exclude(upgrade_to="")
    asked.update(upgrade_to="", upgrade_error=why or "It gave no reason.")


@transactional
def revoke(name: str, *, by: str, now: datetime) -> Node:
    """End its access. It may still be executing, so its attempts stay open until its lease ends.

    The token that it joined with is withdrawn too, as the machine could join again with that.
    """
    token = None
    if token_id := rejoining_token(nodes.find(name), now):
        # Before the node's row, as an enrolment locks them.
        token = JoinToken.objects.select_for_update().filter(pk=token_id).first()
    node = _lock_agent(name, "cut off by changing the database's password and the secret key")
    if not node.revoked_at:
        node.revoked_at, node.upgrade_to = now, ""
        node.save(update_fields=["revoked_at", "upgrade_to"])
        audit.record("node.revoke", name, by=by, now=now)
        if token:
            join_tokens.withdraw(token.pk, by=by)
        wake_triggers(Notification.CHANGE)
    return node


def rejoining_token(node: Node, now: datetime) -> int | None:
    """The id of the token that the node joined with, if that still serves."""
    return join_tokens.serving(now).filter(agents__node=node).values_list("pk", flat=True).first()


def _lock_agent(name: str, what_a_trigger_is: str) -> Node:
    node = nodes.lock(name)
    if not node.is_agent:
        raise Conflict(f"Node {name} is not an agent. A trigger is {what_a_trigger_is}.")
    return node


@transactional
def remove(name: str, *, by: str, now: datetime) -> None:
    """Take a node that has gone off the lists, end its credential, and free its name."""
    node = nodes.lock(name)
    if node.state == NodeState.ALIVE:
        first = "Its lease has yet to end" if node.revoked_at else "Stop it first"
        raise Conflict(f"Node {name} is {node.status}. {first}.")
    _remove(node, by, now)


def remove_ephemeral(now: datetime) -> None:
    """Remove those that have been gone for long enough."""
    if hold.current():  # As after a restore, when all seem gone until they have reconnected.
        return
    gone = Node.objects.filter(agent__ephemeral=True, beat_at__lt=now - EPHEMERAL_KEPT_FOR)
    gone = gone.exclude(state=NodeState.ALIVE)

    @transactional
    def remove_if_still_gone(node_id: int) -> None:
        node = Node.objects.select_for_update().get(pk=node_id)
        if gone.filter(pk=node_id).exists():
            _remove(node, "", now)

    for node_id in gone.values_list("pk", flat=True)[:BATCH_SIZE]:
        remove_if_still_gone(node_id)


def _remove(node: Node, by: str, now: datetime) -> None:
    before = {"kind": node.kind, "groups": node.group_names}
    audit.record("node.remove", node.name, by=by, now=now, before=before)
    Agent.objects.filter(node=node).delete()
    node.groups.clear()
    # Nothing of it is left for the next holder of the name.
    Node.absent(node.name, node.beat_at, pk=node.pk, removed_at=now).save()
