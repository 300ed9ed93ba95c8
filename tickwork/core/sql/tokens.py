"""All that a request with a token reads before its route, in one statement."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from tickwork.core.db.clock import database_now
from tickwork.core.db.database import read_instant
from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import Project, Token
from tickwork.core.sql.statements import fetch, is_mysql, placeholders


class TokenUse(NamedTuple):
    token: Token
    now: datetime  # By the database's clock.
    named: Project | None  # The project that was asked for, whether or not the token reaches it.


def by_digest(digests: Collection[str], project_name: str) -> TokenUse | None:
    tokens, projects = shape_of(Token), shape_of(Project)
    columns = ", ".join([*tokens.columns_of("t"), *projects.columns_of("p")])
    sql = (
        f"SELECT {columns}, {'UTC_TIMESTAMP(6)' if is_mysql() else 'NULL'} FROM tickwork_token t "
        f"LEFT JOIN tickwork_project p ON p.name = %s WHERE t.digest IN {placeholders(digests)}"
    )
    if not (rows := fetch(sql, project_name, *digests)):
        return None
    token, project, now = rows[0][: tokens.width], rows[0][tokens.width : -1], rows[0][-1]
    return TokenUse(
        tokens.read(token),
        read_instant(now) if now else database_now(),
        projects.read(project) if any(project) else None,
    )
