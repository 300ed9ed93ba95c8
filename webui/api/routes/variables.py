"""The routes of a project's variables."""

from typing import Any

from ninja import Query, Router, Status

from tickwork.core.db.clock import database_now
from tickwork.core.definitions import variables
from tickwork.core.definitions.variables import Variable
from webui.api import openapi
from webui.api.bodies import read_object
from webui.api.paging import Page, PageQuery
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["variables"])

VARIABLES = "/projects/{project}/variables"
VARIABLE = VARIABLES + "/{name}"


@router.get(VARIABLES, response=Page[Variable])
def list_variables(request: ApiRequest, project: str, query: Query[PageQuery]) -> dict[str, Any]:
    """List the variables with their values, by name."""
    every, start = variables.listed(request.project), int(query.cursor or 0)
    end = start + query.limit
    return {"items": every[start:end], "next": str(end) if every[end:] else None}


@router.get(VARIABLE, response=Variable)
def get_variable(request: ApiRequest, project: str, name: str) -> Variable:
    """Get the variable."""
    return variables.find(request.project, name)


@router.put(
    VARIABLE,
    response={200: Variable, 201: Variable},
    openapi_extra=openapi.json_body(variables.VariableValue, required=True),
)
def put_variable(request: ApiRequest, project: str, name: str) -> Status[Variable]:
    """Create the variable (201) or replace its value (200), for every run of the project."""
    variable, is_new = variables.save(
        request.project, name, read_object(request), by=caller(request), now=database_now()
    )
    return Status(201 if is_new else 200, variable)


@router.delete(VARIABLE, response={204: None})
def delete_variable(request: ApiRequest, project: str, name: str) -> None:
    """Delete the variable."""
    variables.delete(request.project, name, by=caller(request))
