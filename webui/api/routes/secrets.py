"""The routes of secrets. None of them answers with a value."""

from datetime import datetime
from typing import Any, Self

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from tickwork.core import models
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import secrets
from webui.api import openapi
from webui.api.bodies import read_object
from webui.api.paging import Page, PageQuery, page
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["secrets"])

SECRETS = "/projects/{project}/secrets"
SECRET = SECRETS + "/{name}"


class Secret(BaseModel):
    name: str
    updated_by: str
    updated_at: datetime
    masked: bool = Field(description="False if its value is too short to be masked in logs.")

    @classmethod
    def of(cls, secret: models.Secret) -> Self:
        return cls(
            name=secret.name,
            updated_by=secret.updated_by,
            updated_at=secret.updated_at,
            masked=secrets.is_masked(secret),
        )


@router.get(SECRETS, response=Page[Secret])
def list_secrets(request: ApiRequest, project: str, query: Query[PageQuery]) -> dict[str, Any]:
    """List the secrets. No route gives a value back."""
    rows = models.Secret.objects.filter(project=request.project)
    return page(query, rows, lambda rows: map(Secret.of, rows))


@router.put(
    SECRET,
    response={200: Secret, 201: Secret},
    openapi_extra=openapi.json_body(secrets.SecretValue, required=True),
)
def put_secret(request: ApiRequest, project: str, name: str) -> Status[Secret]:
    """Create the secret (201) or replace its value (200). The name is that of a variable."""
    secret, is_new = secrets.save(
        request.project, name, read_object(request), by=caller(request), now=database_now()
    )
    return Status(201 if is_new else 200, Secret.of(secret))


@router.delete(SECRET, response={204: None})
def delete_secret(request: ApiRequest, project: str, name: str) -> None:
    """Delete the secret. Refused (409) while a task names it."""
    secrets.delete(request.project, name)
