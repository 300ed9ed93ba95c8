"""The routes of the whole installation: nodes, the hold and events."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, Self

from ninja import Query, Router
from pydantic import BaseModel, ConfigDict, Field

from tickwork.core import models
from tickwork.core.cluster import capacity
from tickwork.core.gateway import nodes
from tickwork.core.gateway.agents import control
from tickwork.core.planning import hold
from tickwork.core.projects.visibility import Visibility
from tickwork.spec.values import validate
from webui.api import openapi
from webui.api.bodies import read_object
from webui.api.paging import Page, PageQuery, page
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["cluster"])


class Node(BaseModel):
    name: str
    kind: Literal["trigger", "agent"]
    version: str = Field(description="Of Tickwork. Empty for 1.0.0, and before its first start.")
    groups: list[str]
    own_groups: list[str] = Field(description="What its `--group` flags or its join token say.")
    moved: bool = Field(description="Whether an operator chose `groups`. This outlasts a restart.")
    state: Literal["alive", "draining", "stopped", "crashed"]
    drained: bool = Field(description="By an operator. This outlasts a restart.")
    mismatch: str = Field(description="Why its release may claim nothing; empty if it may.")
    revoked_at: datetime | None
    upgrade_to: str = Field(description="The version that it is asked to become; else empty.")
    upgrade_error: str = Field(description="Why its last upgrade failed. Only for a superuser.")
    slots: int
    running: int = Field(description="How many of its slots are in use.")
    cpus: float = Field(description="How many it offers.")
    cpus_reserved: float
    memory: int = Field(description="How many bytes it offers.")
    memory_reserved: int
    enforcement: str = Field(
        description="What holds a run to its `memory`: `cgroup`, or a `watch` on its processes."
    )
    container_engine: str | None = Field(description="`podman` or `docker`; null if it has none.")
    load_average: float | None = Field(description="The machine's, over one minute.")
    allowed_users: list[str]
    host: str | None = Field(description="Null, as is `pid`, except to a superuser.")
    pid: int | None
    started_at: datetime
    beat_at: datetime = Field(description="Its last heartbeat to the database.")


class GroupsRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    groups: list[str] = Field(max_length=nodes.MAX_GROUPS)


class HoldRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reason: str = Field("", max_length=500)


class Hold(BaseModel):
    held: bool
    reason: str | None
    placed_by: str | None
    placed_at: datetime | None

    @classmethod
    def of(cls, row: models.Hold | None) -> Self:
        if row is None:
            return cls(held=False, reason=None, placed_by=None, placed_at=None)
        return cls(
            held=True, reason=row.reason or None, placed_by=row.placed_by, placed_at=row.placed_at
        )


class Event(BaseModel):
    id: int
    kind: str = Field(description=f"{', '.join(models.EventKind.values)}; more may be added.")
    subject: str = Field(description="What it happened to, such as `node:web-1`.")
    message: str
    created_at: datetime
    ongoing: bool = Field(description="Whether it is a condition that still lasts.")

    @classmethod
    def of(cls, event: models.Event) -> Self:
        return cls(
            id=event.pk,
            kind=event.kind,
            subject=event.subject,
            message=event.message,
            created_at=event.created_at,
            ongoing=bool(event.ongoing),
        )


def _show_nodes(rows: Sequence[models.Node]) -> list[Node]:
    loads = capacity.loads()
    return [
        Node.model_validate(
            vars(row)
            | {
                "groups": row.group_names,
                "state": row.status,
                "container_engine": row.container_engine,
                "running": row.used_slots(loads[row.pk].runs),
                "cpus_reserved": loads[row.pk].amount.cpus,
                "memory_reserved": loads[row.pk].amount.memory,
            }
        )
        for row in rows
    ]


@router.get("/nodes", response=Page[Node])
def list_nodes(request: ApiRequest, query: Query[PageQuery]) -> dict[str, Any]:
    """List the nodes. A project's token sees only what the project is granted."""
    if request.auth.is_superuser:
        return page(query, Visibility().nodes().prefetch_related("groups"), _show_nodes)
    visibility = Visibility.of(*request.auth.projects())
    rows = visibility.nodes().prefetch_related("groups")
    return page(query, rows, lambda rows: (_within(visibility, n) for n in _show_nodes(rows)))


def _within(visibility: Visibility, node: Node) -> Node:
    visible = {
        "groups": visibility.groups_among(node.groups),
        "own_groups": visibility.groups_among(node.own_groups),
        "allowed_users": visibility.users_among(node.allowed_users),
    }
    return node.model_copy(update={**visible, "host": None, "pid": None, "upgrade_error": ""})


@router.post("/nodes/{name}/drain", response=Node)
def drain_node(request: ApiRequest, name: str) -> Node:
    """The node starts nothing new. Its runs go on."""
    return _show_nodes([nodes.set_drained(name, True, by=caller(request))])[0]


@router.post("/nodes/{name}/undrain", response=Node)
def undrain_node(request: ApiRequest, name: str) -> Node:
    """The node starts runs again."""
    return _show_nodes([nodes.set_drained(name, False)])[0]


@router.post("/nodes/{name}/dismiss", response=Node)
def dismiss_node_crash(request: ApiRequest, name: str) -> Node:
    """A crashed node is listed as stopped, and leaves the console's Overview."""
    return _show_nodes([nodes.dismiss_crash(name)])[0]


@router.put(
    "/nodes/{name}/groups",
    response=Node,
    openapi_extra=openapi.json_body(GroupsRequest, required=True),
)
def move_node(request: ApiRequest, name: str) -> Node:
    """The node takes the runs of these groups, whatever its flags say. Its runs go on."""
    groups = validate(GroupsRequest, read_object(request)).groups
    return _show_nodes([nodes.move(name, groups, by=caller(request))])[0]


@router.delete("/nodes/{name}/groups", response=Node)
def reset_node_groups(request: ApiRequest, name: str) -> Node:
    """The node's own `--group` flags, or its join token's groups, count again."""
    return _show_nodes([nodes.reset_groups(name, by=caller(request))])[0]


@router.post("/nodes/{name}/revoke", response=Node)
def revoke_node(request: ApiRequest, name: str) -> Node:
    """End an agent's access, and withdraw its join token. Its runs crash when its lease ends."""
    return _show_nodes([control.revoke(name, by=caller(request), now=request.now)])[0]


@router.post("/nodes/{name}/upgrade", response=Node)
def upgrade_node(request: ApiRequest, name: str) -> Node:
    """Ask an agent to replace itself with this installation's release. Its runs go on."""
    return _show_nodes([control.request_upgrade(name, by=caller(request))])[0]


@router.delete("/nodes/{name}", response={204: None})
def remove_node(request: ApiRequest, name: str) -> None:
    """Take a stopped or crashed node off the list, and free its name. Its history stays."""
    control.remove(name, by=caller(request), now=request.now)


@router.get("/hold", response=Hold)
def get_hold(request: ApiRequest) -> Hold:
    """Whether there is a hold, and who placed it, when and why."""
    return Hold.of(hold.current())


@router.post("/hold", response=Hold, openapi_extra=openapi.json_body(HoldRequest, required=False))
def place_hold(request: ApiRequest) -> Hold:
    """No node starts anything new. Runs go on, and due times are still recorded."""
    reason = validate(HoldRequest, read_object(request)).reason
    return Hold.of(hold.hold(by=caller(request), reason=reason))


@router.post("/release", response=Hold)
def release_hold(request: ApiRequest) -> Hold:
    """End the hold."""
    hold.release(by=caller(request))
    return Hold.of(None)


@router.get("/events", response=Page[Event])
def list_events(request: ApiRequest, query: Query[PageQuery]) -> dict[str, Any]:
    """What happened to the installation: crashes, holds, and work that cannot run."""
    return page(query, models.Event.objects.all(), lambda rows: map(Event.of, rows))
