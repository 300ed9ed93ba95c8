"""Lists, a page at a time."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from django.http import QueryDict
from ninja.parser import Parser
from pydantic import AfterValidator, BaseModel, Field

from tickwork.core.db import pagination
from tickwork.core.db.scanning import Scan

Row = TypeVar("Row", bound=Model)
Item = TypeVar("Item")


_CURSOR = "^[0-9]{1,18}$"


def _cursor(text: str) -> str:
    if not re.fullmatch(_CURSOR, text):
        raise ValueError("Use the `next` of the previous page.")
    return text


class PageQuery(BaseModel):
    limit: int = Field(100, ge=1, le=1000)
    cursor: Annotated[str, AfterValidator(_cursor)] | None = Field(
        None, description="The `next` of the previous page.", json_schema_extra={"pattern": _CURSOR}
    )


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None


class WithoutBlanks(Parser):
    """Reads `?state=` as no filter, so that a script can pass a variable that is empty."""

    def parse_querydict(self, data: QueryDict, *_unused: Any) -> dict[str, Any]:  # type: ignore[override]
        return {name: value for name, value in data.items() if value}


def page(
    query: PageQuery,
    rows: QuerySet[Row] | Scan[Row],
    show: Callable[[list[Row]], Iterable[BaseModel]],
) -> dict[str, Any]:
    find = rows.page if isinstance(rows, Scan) else partial(pagination.page, rows)
    found = find(before=int(query.cursor) if query.cursor else None, limit=query.limit)
    return {"items": list(show(found.items)), "next": str(found.next) if found.next else None}
