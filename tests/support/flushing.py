"""Emptying the database after a test that commits.

Django's `flush` deletes from every table, and then makes each model's permissions again.
"""

from functools import cache

from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.core.management.color import no_style
from django.db import connection

from tickwork.core.maintenance import schema


@cache
def _tables_that_tests_fill():
    constant = {model._meta.db_table for model in (ContentType, Permission)}
    tables = connection.introspection.django_table_names(only_existing=True, include_views=False)
    return sorted(set(tables) - constant)


def flush():
    probes = (
        f"SELECT '{table}' FROM (SELECT 1 FROM {connection.ops.quote_name(table)} LIMIT 1) AS one"
        for table in _tables_that_tests_fill()
    )
    with connection.cursor() as cursor:
        cursor.execute(" UNION ALL ".join(probes))
        filled = [table for (table,) in cursor.fetchall()]
    connection.ops.execute_sql_flush(connection.ops.sql_flush(no_style(), filled))
    schema.create_defaults()
