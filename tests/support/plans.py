"""How the database goes about the queries that it is sent."""

from django.db import connection


def rows_read():
    """By this connection so far, on MySQL or MariaDB."""
    connection.ensure_connection()
    with connection.connection.cursor() as cursor:
        # An index entry that a pushed-down condition turns away is in no `Handler_read` count.
        cursor.execute("SHOW SESSION STATUS WHERE variable_name RLIKE '^Handler_(read|icp_att)'")
        return sum(int(count) for _, count in cursor.fetchall())
