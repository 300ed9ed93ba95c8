import pytest


@pytest.fixture
def api(project):
    # pytest may load this file before Django is set up.
    from tests.webui.api.support import Api
    from tickwork.core import access

    return Api(access.create_token("deploy"))
