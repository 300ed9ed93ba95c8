import pytest
from django.db import connection

from tests.tickwork.core.support import START, define
from tickwork.core.models import Run
from tickwork.core.sql import bulk

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def small_packets(database_server):
    if not database_server:
        yield
        return
    database_server.execute(f"SET GLOBAL max_allowed_packet = {1024 * 1024}")
    connection.close()  # A connection keeps the size that it began with.
    yield
    database_server.execute("SET GLOBAL max_allowed_packet = DEFAULT")
    connection.close()


@pytest.mark.usefixtures("small_packets")
def test_the_largest_outputs_of_many_runs_fit_the_smallest_packet():
    task = define()
    runs = [Run.of(task, due_at=START) for _ in range(bulk.ROWS_A_STATEMENT)]
    bulk.insert(runs)
    for run in runs:
        run.outputs = {"text": f"{run.pk}{'я' * 2000}"}
    bulk.update(runs, ["outputs"])
    assert dict(Run.objects.values_list("pk", "outputs")) == {r.pk: r.outputs for r in runs}
