"""Projects, and people and tokens with a role in them."""

from django.contrib.auth.models import User
from django.test import Client

from tests.webui.api.support import Api
from tickwork.core.accounts import tokens
from tickwork.core.db.clock import database_now
from tickwork.core.maintenance import projects
from tickwork.core.models import Member


def make_project(name, **terms):
    return projects.save(name, terms)[0]


def api_as(project, role):
    wish = tokens.TokenRequest(name=role, role=role)
    return Api(tokens.create(project, wish, by="tester", now=database_now())[1])


def console_as(project, role):
    """A signed-in client of a new user, who is named after the project and the role."""
    user = User.objects.create_user(f"{project.name}-{role}")
    Member.objects.create(project=project, user=user, role=role)
    client = Client()
    client.force_login(user)
    return client
