import pytest


@pytest.fixture(scope="package")
def shared_web(django_db_setup, tmp_path_factory):
    from tests.webui.server.support import Web  # pytest may load this file before Django is set up.

    # One heartbeat only, or it would write into the tables of other tests.
    slow = {
        "TICKWORK_HEARTBEAT": "9000",
        "TICKWORK_LEASE": "18000",
        "TICKWORK_MAX_SILENCE": "18000",
    }
    with Web(tmp_path_factory.mktemp("web"), **slow) as web:
        yield web


@pytest.fixture
def web(shared_web, project):
    """A web node for tests that neither stop nor measure it."""
    logged = len(shared_web.output)
    yield shared_web
    assert "Traceback" not in shared_web.output[logged:]
