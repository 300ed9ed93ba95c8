import pytest

from tests.trigger.runner.support import temporary_node


@pytest.fixture
def node():
    with temporary_node() as node:
        node.attach()
        yield node


@pytest.fixture(params=[True, False], ids=["cgroups-if-writable", "sessions"])
def new_node(request):
    """A node with no runner yet, once for each way of tracking processes."""
    with temporary_node(use_cgroups=request.param) as node:
        yield node


@pytest.fixture
def each_node(new_node):
    new_node.attach()
    return new_node
