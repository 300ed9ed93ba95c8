import pytest

from tests.trigger.routines.support import Routines
from tests.trigger.runner.support import temporary_node


@pytest.fixture(scope="module")
def routines():
    with temporary_node() as node:
        node.attach(lease=3600)
        yield Routines(node)
