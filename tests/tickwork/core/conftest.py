"""pytest may load this file before Django is set up, so models are imported in the fixtures."""

from ipaddress import ip_network

import pytest
from django.apps import apps
from django.db import connection, transaction

from tests.support.receivers import Receiver


@pytest.fixture
def project(django_db_setup, django_db_blocker):
    """As the suite's own, but cleaned with DELETE: Django's flush takes longer than these tests."""
    from tickwork.core.maintenance import schema
    from tickwork.core.models import Project

    with django_db_blocker.unblock():
        yield Project.named("default")
        models = apps.get_app_config("tickwork").get_models(include_auto_created=True)
        with connection.constraint_checks_disabled(), transaction.atomic():
            with connection.cursor() as cursor:
                for model in [*models, apps.get_model("auth.User")]:
                    cursor.execute(f"DELETE FROM {model._meta.db_table}")
            schema.create_defaults()


@pytest.fixture
def node(project):
    from tests.support.domain import PaperNode
    from tests.tickwork.core.support import START

    return PaperNode(now=START)


@pytest.fixture
def paper(project):
    from tests.support.domain import PaperNode

    return PaperNode(slots=64)


@pytest.fixture
def receiver(settings):
    settings.TICKWORK_ALERT_NETWORKS = [ip_network("127.0.0.1/32")]
    with Receiver() as started:
        yield started
