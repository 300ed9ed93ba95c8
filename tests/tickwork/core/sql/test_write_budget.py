from datetime import UTC, datetime, timedelta
from itertools import count
from types import SimpleNamespace

import pytest
from django.db import connection

from tests.support.domain import PaperNode
from tests.tickwork.core.importing.crontabs.support import order_of
from tickwork.common.errors import TooLarge
from tickwork.core.importing.crontabs.importing import import_crontabs
from tickwork.core.importing.files import applying
from tickwork.core.models import Definition, Node, Task
from tickwork.core.sql import write_budget
from tickwork.spec.definition_file import Application

NOW = datetime(2030, 1, 1, tzinfo=UTC)
NAMES = [f"job{number}" for number in range(20)]


@pytest.mark.parametrize(("silence", "seconds"), [(0, 8), (6, 4), (14, 1), (16, 8)])
def test_the_time_ends_well_before_a_live_node_s_lease(project, silence, seconds):
    PaperNode(now=NOW)
    Node.objects.update(lease=15)

    assert write_budget.seconds_to_spare(NOW + timedelta(seconds=silence)) == pytest.approx(seconds)


def apply(project):
    file = {"tasks": [{"name": name, "command": "true"} for name in NAMES]}
    applying.apply(project, Application(files=[file]), by="ada", now=NOW)


def bring(project):
    text = "".join(f"@daily {name}\n" for name in NAMES)
    import_crontabs(project, order_of(text), by="ada", now=NOW)


@pytest.mark.parametrize("change", [apply, bring])
def test_only_on_sqlite_a_slow_change_gives_up_whole(project, monkeypatch, change):
    clock = count(step=1)  # So long does each statement seem to take.
    monkeypatch.setattr(write_budget, "time", SimpleNamespace(monotonic=lambda: next(clock)))

    if connection.vendor == "sqlite":
        with pytest.raises(TooLarge, match="Nothing was saved: this took over 8 s"):
            change(project)
        assert not Definition.objects.exists()
    else:
        change(project)
        assert Task.objects.count() == len(NAMES)
