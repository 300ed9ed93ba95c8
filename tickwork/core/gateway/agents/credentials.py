"""Trading a join token for a credential, and recognising an agent by it.

An agent makes its own credential, and stores it before it sends it. So no answer holds a secret,
and an enrolment whose answer was lost can be repeated.
"""

import re
from collections.abc import Collection
from datetime import datetime

from django.db import IntegrityError
from django.db.models import Q

from tickwork.common.digests import digest
from tickwork.common.errors import Conflict, Forbidden, Invalid
from tickwork.common.names import require_name
from tickwork.core.audit import audit
from tickwork.core.db.database import retrying, transactional
from tickwork.core.gateway import nodes
from tickwork.core.gateway.agents import join_tokens
from tickwork.core.models import (
    Agent,
    JoinToken,
    Node,
    NodeKind,
    NodeState,
    QueueEntry,
    Run,
    RunState,
    Stage,
    Task,
)
from tickwork.core.projects.grants import projects_granted
from tickwork.core.sql import agents as agent_sql
from tickwork.core.sql import targets
from tickwork.core.sql.agents import Identity

_CREDENTIAL = re.compile(r"twa_[A-Za-z0-9_-]{43,128}")


class Unknown(Forbidden):
    """The credential opens nothing, and never will."""


def enrol(token: str, name: str, credential: str, now: datetime) -> Node:
    """Spend the token, so that the credential stands for a node of this name."""
    if not _CREDENTIAL.fullmatch(credential):
        raise Invalid({"credential": "Give 'twa_' and 32 random bytes in URL-safe Base64."})
    try:
        return _enrol(token, require_name(name), credential, now)
    except IntegrityError:
        raise Conflict(f"Another node has just joined as {name}.") from None


@transactional
def _enrol(secret: str, name: str, credential: str, now: datetime) -> Node:
    found = join_tokens.lock(secret)  # First, so that a repeat sees the call that it overtook.
    if enrolled := Node.objects.filter(agent__digest=digest(credential)).first():
        if enrolled.revoked_at:
            raise refusal(credential)
        return enrolled
    token = join_tokens.spend(found, now)
    holder = Node.objects.select_for_update().filter(name=name).first()
    replaced = holder if holder and not holder.removed_at else None
    _require_name_allowed(token, name, replaced)
    before = {"kind": replaced.kind, "groups": replaced.group_names} if replaced else {}
    node = holder or Node.absent(name, now)
    node.kind, node.own_groups, node.moved = NodeKind.AGENT, token.groups, False
    node.revoked_at = node.removed_at = None
    node.upgrade_to = node.upgrade_error = ""
    if node.state != NodeState.ALIVE:
        node.beat_at = now  # Or an ephemeral one could be removed before its first heartbeat.
    node.save()
    nodes.put_in_groups(node, token.groups)
    Agent.objects.filter(node=node).delete()
    Agent.objects.create(
        node=node,
        digest=digest(credential),
        join_token=token,
        ephemeral=token.ephemeral,
        joined_at=now,
    )
    after = {"kind": node.kind, "groups": token.groups, "token_made_by": token.created_by}
    audit.record("node.join", name, by=f"join token {token.pk}", before=before, after=after)
    return node


def _require_name_allowed(token: JoinToken, name: str, holder: Node | None) -> None:
    if token.node_name:
        if name != token.node_name:
            raise join_tokens.Refused(f"This join token is only for --name {token.node_name}.")
        if holder and not holder.is_agent and holder.state == NodeState.ALIVE:
            raise Conflict(f"A trigger named {name} is running. Stop it first.")
    elif holder:
        raise Conflict(
            f"The name {name} is taken. Choose another with --name, or replace that node with "
            f"a join token made with --name {name}."
        )
    elif token.uses != 1 and _is_awaited(name, token.groups):
        # Every machine that has joined with this token still has it, and could pose as that node.
        raise Conflict(
            f"Work is meant for a node named {name}, so that name takes a token for it: "
            f"tickwork nodes join-token --group {' --group '.join(token.groups)} --name {name}"
        )


def _is_awaited(name: str, groups: Collection[str]) -> bool:
    """Whether a node of this name and these groups would get work for its name's sake."""
    projects, names_it = projects_granted(groups), f'"node":"{name}"'
    tasks = Task.objects.existing().filter(definition__json__contains=names_it)
    # The queue may be very long, so it is asked by its index. A workflow's entry names no node.
    queued = QueueEntry.objects.filter(
        Q(target=f"node:{name}")
        | Q(target=targets.ANY_NODE, run__definition__json__contains=names_it),
        stage__in=Stage.values,
    )
    runs = Run.objects.filter(
        Q(definition__json__contains=names_it)
        | Q(event_node=name)
        | Q(step=name, shard__isnull=False),
        state__in=[RunState.WAITING, RunState.RUNNING, RunState.PAUSED],
    )
    return any(work.filter(project__in=projects).exists() for work in (tasks, queued, runs))


@retrying
def authenticate_all(credentials: Collection[str]) -> dict[str, Identity]:
    """In one query. Those that are revoked or unknown are left out; `refusal` says which."""
    by_digest = {digest(credential): credential for credential in credentials}
    return {by_digest[each]: found for each, found in agent_sql.in_force(by_digest).items()}


@retrying
def refusal(credential: str) -> Unknown:
    """For a credential that opens nothing."""
    if node := Node.objects.filter(agent__digest=digest(credential)).first():
        return Unknown(f"The agent {node.name} was revoked.")
    return Unknown(
        "This installation does not know this agent: its node was removed or replaced, or it "
        "joined another. Start it with a new join token."
    )
