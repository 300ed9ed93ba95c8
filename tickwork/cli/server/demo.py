"""`tickwork up --demo`: an installation of its own, with example tasks that really run."""

import io
import os
import zipfile
from pathlib import Path

from tickwork.cli.server import demo_tasks
from tickwork.common import data_folder

DEFAULT_HOME = f"{data_folder.DEFAULT}-demo"
AUTHOR = "demo"


def isolate() -> None:
    """Forget every setting, here and in the roles, so that nothing real can be reached."""
    real_home = os.environ.get("TICKWORK_HOME", "").strip()
    for name in [name for name in os.environ if name.startswith("TICKWORK_")]:
        del os.environ[name]
    os.environ["TICKWORK_HOME"] = _beside(real_home) if real_home else DEFAULT_HOME


def _beside(folder: str) -> str:
    # Resolved first, or the demo of `.` or of `data/` would be inside it.
    return f"{Path(os.path.expanduser(folder)).resolve()}-demo"  # noqa: PTH111 - It never raises.


def furnish() -> None:
    """Define the examples, once: what a visitor then changes or deletes stays so."""
    from django.db import transaction

    from tickwork.common import names
    from tickwork.core.db.clock import database_now
    from tickwork.core.definitions import bundles, scripts, tasks, trees
    from tickwork.core.models import Project, Task
    from tickwork.core.submitting import requests

    if Task.objects.exists():
        return
    project, now = Project.named(names.DEFAULT), database_now()
    stored = {
        name: trees.store_archive(project, _archive(files), now)
        for name, files in demo_tasks.BUNDLES.items()
    }
    with transaction.atomic():
        for name, tree in stored.items():
            bundles.add_version(project, name, tree, by=AUTHOR, now=now)
        for name, text in demo_tasks.SCRIPTS.items():
            scripts.upload(project, name, io.BytesIO(text.encode()), by=AUTHOR, now=now)
        for definition in demo_tasks.TASKS:
            tasks.save(project, definition, by=AUTHOR, now=now)
        for name, reason in demo_tasks.PAUSED.items():
            tasks.set_paused(project, name, True, tasks.Pause(reason=reason), by=AUTHOR, now=now)
        for name in demo_tasks.RUN_AT_ONCE:
            requests.run_now(project, name, by=AUTHOR, now=now)


def _archive(files: dict[str, str]) -> io.BytesIO:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    buffer.seek(0)
    return buffer
