import pytest


@pytest.fixture
def api(project):
    # pytest may load this file before Django is set up.
    from tests.webui.api.support import Api
    from tickwork.core.accounts import tokens

    return Api(tokens.create_for_superuser("deploy"))
