from ipaddress import ip_network

import pytest

from tests.support.receivers import Receiver


@pytest.fixture
def cli(project, monkeypatch, capsys, tmp_path):
    from tests.support.commands import Commands  # Django is not set up when this file is read.

    monkeypatch.chdir(tmp_path)
    return Commands(monkeypatch, capsys)


@pytest.fixture
def receiver(settings, monkeypatch):
    """A webhook. What is due for it is sent while a command waits."""
    from tests.tickwork.core.alerts.support import serve
    from tickwork.client.retry import Polling
    from tickwork.core.models import Channel

    settings.TICKWORK_ALERT_NETWORKS = [ip_network("127.0.0.1/32")]
    monkeypatch.setattr(Polling, "sleep", lambda _: list(map(serve, Channel.objects.all())))
    with Receiver() as started:
        yield started
