from tickwork.core.db.clock import database_now
from tickwork.core.definitions import secrets
from tickwork.core.models import Project


def set_secret(name, value):
    """Of any length, as 1.0.0 stored it."""
    project = Project.named("default")
    return secrets._store(project, name, value, "tester", database_now(), True)[0]
