"""The routes of named locks."""

from typing import Any, Self

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from tickwork.core.projects import locks
from webui.api import openapi
from webui.api.bodies import read_replacement
from webui.api.paging import Page, PageQuery
from webui.api.tokens import ApiRequest

router = Router(tags=["locks"])

LOCKS = "/projects/{project}/locks"
LOCK = LOCKS + "/{name}"


class Lock(BaseModel):
    name: str
    capacity: int
    declared: bool = Field(description="Whether its capacity was set. If not, it is 1.")
    tasks: list[str] = Field(description="The tasks that name it.")
    holders: list[int] = Field(description="The runs that hold it.")
    waiting: int = Field(description="How many queued runs need it. 10001 stands for more.")
    first_waiting: list[int] = Field(description="Up to ten of those, in order.")

    @classmethod
    def of(cls, report: locks.LockReport) -> Self:
        return cls.model_validate(vars(report))


READ_ONLY = Lock.model_fields.keys() - locks.LockSetting.model_fields.keys()


@router.get(LOCKS, response=Page[Lock])
def list_locks(request: ApiRequest, project: str, query: Query[PageQuery]) -> dict[str, Any]:
    """Every lock that is set, named by a task, held or waited for, by name."""
    owner, start = request.project, int(query.cursor or 0)
    found, end = locks.survey(owner), start + query.limit
    locks.add_waiters(owner, shown := found[start:end])
    return {"items": list(map(Lock.of, shown)), "next": str(end) if end < len(found) else None}


@router.get(LOCK, response=Lock)
def get_lock(request: ApiRequest, project: str, name: str) -> Lock:
    """The runs that hold the lock, and those that are next."""
    return Lock.of(locks.find(request.project, name))


@router.put(
    LOCK,
    response={200: Lock, 201: Lock},
    openapi_extra=openapi.json_body(locks.LockSetting, required=True),
)
def put_lock(request: ApiRequest, project: str, name: str) -> Status[Lock]:
    """Set its capacity for the first time (201) or anew (200). Runs that hold it keep it."""
    owner = request.project
    is_new = locks.save(owner, name, read_replacement(request, READ_ONLY, name=name))
    return Status(201 if is_new else 200, Lock.of(locks.find(owner, name)))


@router.delete(LOCK, response={204: None})
def delete_lock(request: ApiRequest, project: str, name: str) -> None:
    """Forget its capacity. For the tasks that still name it, that is 1 again."""
    locks.delete(request.project, name)
