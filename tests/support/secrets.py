from tickwork.core.clock import database_now
from tickwork.core.defining import secrets
from tickwork.core.models import Project


def set_secret(name, value):
    project = Project.named("default")
    return secrets.save(project, name, {"value": value}, by="tester", now=database_now())[0]
