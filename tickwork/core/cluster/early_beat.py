"""The heartbeat of a trigger that has not joined yet. It loads no model, as those take longest."""

import os

from django.db import connection

from tickwork.core.db.database import retrying


@retrying
def send(node_name: str, session: str) -> bool:
    """Put off a monitor's verdict. This grants no lease, so it cannot make anything execute.

    Return False once this process has joined, or the session is over.
    """
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE tickwork_node SET beats = beats + 1 "
            "WHERE name = %s AND incarnation = %s AND state = 'alive' AND pid <> %s",
            [node_name, session, os.getpid()],
        )
        return bool(cursor.rowcount)
