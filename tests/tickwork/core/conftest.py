"""pytest may load this file before Django is set up, so models are imported in the fixtures."""

from ipaddress import ip_network

import pytest

from tests.support.receivers import Receiver


@pytest.fixture
def project(django_db_setup, django_db_blocker):
    """As the suite's own, but it keeps its connection: a new one takes as long as a test."""
    from tests.support import flushing
    from tickwork.core.models import Project

    with django_db_blocker.unblock():
        yield Project.named("default")
        flushing.flush()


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
