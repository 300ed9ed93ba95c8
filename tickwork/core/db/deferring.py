"""Statements whose answer nobody needs can travel with the next one of their transaction."""

from django.db import DEFAULT_DB_ALIAS, connections


class Deferrable(str):
    """SQL that an engine may keep back. Its error is then the next statement's, and final."""

    __slots__ = ()


def send_deferred() -> None:
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.vendor == "mysql":
        connection.send_deferred()  # type: ignore[attr-defined]
