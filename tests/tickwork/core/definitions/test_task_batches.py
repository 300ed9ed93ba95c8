import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from tests.support.domain import define
from tests.tickwork.core.importing.crontabs.support import NOW, order_of
from tickwork.common.errors import TickworkError
from tickwork.core import models
from tickwork.core.definitions import calendars, tasks
from tickwork.core.definitions.task_batches import Batch
from tickwork.core.importing.crontabs.importing import import_crontabs
from tickwork.core.importing.files import applying
from tickwork.spec.definition_file import Application
from tickwork.spec.task import read_task

TASKS = [
    {"name": "plain", "command": "true", "concurrency": None},
    {"name": "daily", "command": "É", "cron": "@daily", "tags": ["a", "b"], "calendars": ["c"]},
    {"name": "paused", "command": "true", "every": 60, "paused": True, "group": "gpu"},
    {"name": "used-up", "command": "true", "every": 60, "max_runs": 0, "paused": False},
    {"name": "flow", "steps": [{"name": "a", "task": "daily"}]},
    {"name": "locked", "command": "true", "locks": ["db"]},
    {"name": "deleted", "command": "date"},
]


def written():
    """Every table's rows, with names in place of ids."""
    tables = {}
    for model in models.Task._meta.app_config.get_models():
        fields = [f for f in model._meta.concrete_fields if not f.is_relation]
        columns = [f.name for f in fields if f.name != "id"]
        columns += ["task__name"] * any(f.attname == "task_id" for f in model._meta.concrete_fields)
        columns += ["limit__capacity", "definition__json"] * (model is models.Task)
        if columns:
            tables[model] = sorted(map(repr, model._base_manager.values_list(*columns)))
    return tables


def test_a_batch_writes_what_single_saves_would(project):
    calendars.save(project, {"name": "c", "dates": ["2030-12-24"]}, by="ada", now=NOW)
    define("deleted", now=NOW)
    tasks.delete(project, "deleted", by="ada", now=NOW)
    with transaction.atomic():
        for data in TASKS:
            tasks.save(project, data, by="ada", now=NOW)
        expected = written()
        transaction.set_rollback(True)

    with transaction.atomic():
        batch = Batch(project, by="ada", now=NOW)
        for data in TASKS:
            batch.save(*read_task(data))
        batch.flush()

    assert written() == expected


def apply(project, names):
    file = {"source": names[0], "tasks": [{"name": name, "command": "true"} for name in names]}
    applying.apply(project, Application(files=[file]), by="ada", now=NOW)


def bring(project, names):
    order = order_of("".join(f"@daily {name}\n" for name in names))
    import_crontabs(project, order, by="ada", now=NOW)


@pytest.mark.parametrize("save", [apply, bring])
def test_more_new_tasks_take_no_more_statements(project, save):
    def statements(count):
        with CaptureQueriesContext(connection) as made:
            save(project, [f"job{count}x{number}" for number in range(count)])
        return len(made)

    assert statements(2) == statements(30)


@pytest.mark.parametrize("save", [apply, bring])
def test_the_quota_of_tasks_counts_a_whole_batch(project, save):
    models.Project.objects.update(max_tasks=2)
    project.refresh_from_db()

    with pytest.raises(TickworkError, match="may have 2 tasks"):
        save(project, ["a", "b", "c"])
    assert not models.Task.objects.exists()
