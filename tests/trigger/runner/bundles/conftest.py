import pytest

from tests.support.packages import serving_index
from tests.trigger.runner.bundles.support import Jobs


@pytest.fixture
def index():
    with serving_index() as index:
        yield index


@pytest.fixture
def jobs(node, index):
    return Jobs(node, index)
