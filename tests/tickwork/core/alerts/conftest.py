from ipaddress import ip_network

import pytest

from tests.support.receivers import Receiver


@pytest.fixture
def paper(project):
    from tests.support.domain import PaperNode  # Django is not set up when this file is read.

    return PaperNode(slots=64)


@pytest.fixture
def receiver(settings):
    settings.TICKWORK_ALERT_NETWORKS = [ip_network("127.0.0.1/32")]
    with Receiver() as started:
        yield started
