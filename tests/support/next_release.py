"""A copy of the source as a later release would be, with more columns and a new field of a task."""

import shutil
from pathlib import Path

from tickwork.core.migrations import __path__ as migration_folders

ROOT = Path(__file__).parents[2]
PACKAGES = ("settings", "tickwork", "trigger", "monitor", "webui")
MIGRATION = """
from django.db import migrations, models

class Migration(migrations.Migration):
    dependencies = [("tickwork", {last!r})]
    operations = [
        migrations.AddField(name, "novelty", models.IntegerField(db_default=0))
        for name in ("run", "attempt")
    ]
"""


def make_next_release(folder, *, new_schema=True, new_protocol=False):
    """Return the settings that make a role run the copy."""
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package)
    if new_schema:
        _add_columns(folder / "tickwork/core")
    if new_protocol:
        _insert(folder / "trigger/runner/protocol.py", "VERSION += 1\n", after="VERSION = ")
    return {"PYTHONPATH": str(folder)}


def _add_columns(core):
    last = max(path.stem for path in Path(migration_folders[0]).glob("[0-9]*.py"))
    migration = core / f"migrations/{int(last[:4]) + 1:04}_novelty.py"
    migration.write_text(MIGRATION.format(last=last))
    column = "    novelty = models.IntegerField(default=0, db_default=0)\n"
    for model in ("Run", "Attempt"):
        _insert(core / "models/runs.py", column, after=f"class {model}(")
    _insert(core.parent / "spec/task.py", "    novelty: int = 0\n", after="class TaskSpec(")


def _insert(path, new_line, *, after):
    lines = path.read_text().splitlines(keepends=True)
    [index] = [index for index, line in enumerate(lines) if line.startswith(after)]
    lines.insert(index + 1, new_line)
    path.write_text("".join(lines))
