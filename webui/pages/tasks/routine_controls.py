"""The controls of the built-in routines. Each is named ROUTINE_FIELD, such as `http_url`."""

from dataclasses import dataclass
from typing import get_args

from tickwork.spec.ping import Ping
from tickwork.spec.routines import BuiltIn, Celery, Http, Method, Sql
from webui.pages.forms.controls import Control
from webui.pages.forms.notation import (
    DURATION,
    FLAG,
    HEADERS,
    LIST,
    STATEMENTS,
    TEXT_BODY,
    VERBATIM,
    YAML,
    Notation,
)


@dataclass(frozen=True)
class Parts:
    model: type[BuiltIn | Ping]
    controls: tuple[Control, ...]
    secret_controls: tuple[str, ...] = ()  # The names of those that name a secret.


def code_box(
    name: str,
    label: str,
    help: str,
    notation: Notation,
    example: str,
    *,
    language: str = "",
    wide: bool = False,
) -> Control:
    return Control(
        name,
        label,
        help,
        kind="lines",
        notation=notation,
        example=example,
        code=True,
        language=language,
        wide=wide,
    )


# No field of a definition: it says how the text of the body is read.
BODY_FORMAT = Control(
    "http_body_format",
    "Send the body as",
    kind="select",
    choices=[("text", "Text"), ("json", "JSON")],
)

_HTTP = (
    Control(
        "http_url",
        "URL",
        "Here and below, ${NAME} stands for a variable or a secret of the task.",
        example="https://example.com/refresh",
        code=True,
    ),
    Control("http_method", "Method", kind="select", choices=[(m, m) for m in get_args(Method)]),
    code_box(
        "http_headers",
        "Headers",
        "Optional. One Name: value a line.",
        HEADERS,
        "Authorization: Bearer ${API_TOKEN}",
        wide=True,
    ),
    code_box("http_body", "Body", "Optional.", TEXT_BODY, "", wide=True),
    BODY_FORMAT,
    Control(
        "http_statuses",
        "Statuses of success",
        "With commas between them.",
        notation=LIST,
        example="200 to 299",
    ),
)

_SQL = (
    Control("sql_connection", "Connection", "A secret that holds the database's URL.", code=True),
    Control(
        "sql_transaction",
        "Commit",
        kind="select",
        notation=FLAG,
        choices=[("true", "All statements together"), ("false", "Each statement by itself")],
    ),
    code_box(
        "sql_statements",
        "Statements",
        "Put a line of --- between two statements.",
        STATEMENTS,
        "DELETE FROM carts WHERE age > :days\n---\nANALYZE TABLE carts",
        language="sql",
        wide=True,
    ),
    code_box(
        "sql_bind",
        "Bound values",
        "Optional, as YAML: the value of each :name.",
        YAML,
        "days: 30",
        wide=True,
    ),
)

_CELERY = (
    Control("celery_task", "Celery task", example="shop.send_invoices", code=True),
    Control("celery_queue", "Queue", code=True),
    Control("celery_broker", "Broker", "A secret that holds its URL.", code=True),
    Control(
        "celery_backend",
        "Result backend",
        "A secret that holds its URL. Optional with Redis.",
        code=True,
    ),
    code_box("celery_args", "Positional arguments", "Optional, as a YAML list.", YAML, "[eu, 30]"),
    code_box("celery_kwargs", "Keyword arguments", "Optional, as YAML.", YAML, "dry_run: false"),
)

_PING = (
    Control(
        "ping_grace",
        "Grace",
        "The job runs elsewhere, and calls a URL. With no call within this time, it is missed.",
        notation=DURATION,
    ),
    Control("ping_shell", "Its shell", "Optional.", example="/bin/sh"),
    code_box(
        "ping_command",
        "Its command",
        "Optional. Tickwork runs it only once you take the job over.",
        VERBATIM,
        "",
        wide=True,
    ),
)

PARTS = {
    "http": Parts(Http, _HTTP),
    "sql": Parts(Sql, _SQL, ("sql_connection",)),
    "celery": Parts(Celery, _CELERY, ("celery_broker", "celery_backend")),
    "ping": Parts(Ping, _PING),
}


def place_of(control_name: str) -> tuple[str, str] | None:
    """The routine and the field of one of these controls; None for any other."""
    kind, _, field = control_name.partition("_")
    return (kind, field) if kind in PARTS else None
