from functools import partial

import pytest

from tests.support.node_kinds import serving_agents


@pytest.fixture(scope="package")
def agents_web(django_db_setup):
    """It goes on serving, so a test that needs every web node dead cannot be in this package."""
    with serving_agents() as web:
        yield web


@pytest.fixture(params=["trigger", "agent"])
def start_node(request, cluster):
    """Stands for `cluster.trigger` in a test that must pass on both kinds of node."""
    if request.param == "trigger":
        return cluster.trigger
    return partial(request.getfixturevalue("agents_web").start_agent, cluster)


@pytest.fixture
def start_node_with_packages(start_node, cluster):
    """The same, but the agent's Python has the packages that `sql` and `celery` need."""
    return start_node if start_node == cluster.trigger else partial(start_node, is_bare=False)
