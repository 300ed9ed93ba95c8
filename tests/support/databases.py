"""Working on another database than the tests' own, in this process."""

import secrets
from contextlib import contextmanager

import pytest
from django.apps import apps
from django.contrib.contenttypes.models import ContentType
from django.db import connections
from django.db.utils import ConnectionHandler

from settings import databases


def new_url(server):
    return server.create_database(f"other_{secrets.token_hex(4)}") if server else ""


@contextmanager
def installation(home, url="", key=""):
    """Embedded unless there is a URL. Call it with the database unblocked."""
    usual = connections["default"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TICKWORK_HOME", str(home))
        patch.setenv("TICKWORK_DATABASE_URL", url)
        patch.setenv("TICKWORK_SECRET_KEY", key or (secrets.token_hex() if url else ""))
        connections["default"] = ConnectionHandler({"default": databases.database()})["default"]
        try:
            yield
        finally:
            connections["default"].close()
            connections["default"] = usual
            ContentType.objects.clear_cache()


def every_row():
    """As the models read them, which owes nothing to the code of backups."""
    return {
        model._meta.db_table: list(model._base_manager.order_by("pk").values())
        for model in apps.get_models(include_auto_created=True)
    }
