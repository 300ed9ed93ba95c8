"""The previous release goes on working while, and after, a migration runs."""

import pytest
from django.db import migrations, models
from django.db.migrations.loader import MigrationLoader

FIRST = ("tickwork", "0001_initial")
BINDS = "old code deletes rows without knowing of it, so it needs db_constraint=False"
HARMLESS = (migrations.AddIndex, migrations.AlterModelOptions, migrations.AlterModelManagers)


def breaches(operations, state):
    """What in one migration would break code that knows only the tables of `state`."""
    state, new_models = state.clone(), set()
    for operation in operations:
        if isinstance(operation, migrations.CreateModel):
            new_models.add(operation.name_lower)
        if why := _breach(operation, state, new_models):
            yield f"{operation.describe()}: {why}"
        operation.state_forwards("tickwork", state)


def _breach(operation, state, new_models):
    is_new = getattr(operation, "model_name_lower", None) in new_models
    if isinstance(operation, migrations.CreateModel):
        return any(_binds(field, new_models) for _, field in operation.fields) and BINDS
    if isinstance(operation, migrations.AddField):
        field = operation.field
        if field.many_to_many or _binds(field, new_models):
            return BINDS
        if not (is_new or field.null or field.has_db_default()):
            return "old code inserts without it, so it needs db_default or null=True"
        return not is_new and field.unique and not field.null and "old code would repeat its value"
    if isinstance(operation, migrations.AlterField) and not is_new:
        old = state.models["tickwork", operation.model_name_lower].fields[operation.name]
        return _column(old) != _column(operation.field) and "it changes a column"
    return not (is_new or isinstance(operation, HARMLESS)) and "it does not only add"


def _binds(field, new_models):
    if not (field.remote_field and getattr(field, "db_constraint", True)):
        return False
    return field.remote_field.model.lower().removeprefix("tickwork.") not in new_models


def _column(field):
    _, kind, _, options = field.deconstruct()
    unseen = {*field.non_db_attrs, "default"} - {"db_column"}
    return kind, {name: value for name, value in options.items() if name not in unseen}


@pytest.fixture(scope="module")
def loader():
    return MigrationLoader(None)


def test_every_migration_after_the_first_only_adds(loader):
    [last] = loader.graph.leaf_nodes("tickwork")
    ours = [key for key in loader.graph.forwards_plan(last) if key[0] == "tickwork"]
    assert ours[0] == FIRST
    assert [int(name[:4]) for _, name in ours] == list(range(1, len(ours) + 1))
    for key in ours[1:]:
        before = loader.project_state(key, at_end=False)
        assert not list(breaches(loader.graph.nodes[key].operations, before)), key


def table(**fields):
    return migrations.CreateModel("Novelty", [("id", models.BigAutoField()), *fields.items()])


def column(field):
    return migrations.AddField("run", "novelty", field)


def link(**options):
    return models.ForeignKey("tickwork.run", models.DO_NOTHING, **options)


def unique(model):
    return migrations.AddConstraint(model, models.UniqueConstraint(fields=["id"], name="once"))


@pytest.mark.parametrize(
    "operations",
    [
        [column(models.IntegerField(db_default=0))],
        [column(models.IntegerField(null=True))],
        [table(run=link(db_constraint=False)), unique("novelty")],
        [migrations.AddIndex("run", models.Index(fields=["state"], name="by_state"))],
        [migrations.AlterField("node", "pid", models.PositiveIntegerField(choices=[(1, "1")]))],
    ],
)
def test_additions_pass(loader, operations):
    assert not list(breaches(operations, loader.project_state(FIRST)))


@pytest.mark.parametrize(
    "operation",
    [
        column(models.IntegerField(default=0)),
        column(models.IntegerField(db_default=0, unique=True)),
        column(link(null=True)),
        table(run=link()),
        unique("run"),
        migrations.AlterField("node", "pid", models.SmallIntegerField()),
        migrations.RemoveField("node", "pid"),
        migrations.RenameField("node", "pid", "process"),
        migrations.RemoveIndex("queueentry", "claim_order"),
        migrations.DeleteModel("hold"),
        migrations.RunSQL("DROP TABLE tickwork_hold"),
        migrations.RunPython(migrations.RunPython.noop),
    ],
    ids=lambda operation: operation.describe(),
)
def test_anything_else_is_caught(loader, operation):
    assert len(list(breaches([operation], loader.project_state(FIRST)))) == 1
