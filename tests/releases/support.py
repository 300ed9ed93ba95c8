"""The releases that have fixtures, and ways to open them."""

import gzip
import io
import json
import tomllib
from pathlib import Path

from django.apps import apps

from tests.tickwork.definitions.support import read_file
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts
from tickwork.core.importing.files import applying
from tickwork.core.models import Project
from tickwork.spec.definition_file import Application

_FOLDER = Path(__file__).parent
_PROJECT = tomllib.loads((_FOLDER.parent.parent / "pyproject.toml").read_text())["project"]
CURRENT = _FOLDER / _PROJECT["version"]
IS_IN_DEVELOPMENT = ".dev" in CURRENT.name  # Such a version has no fixtures of its own.
RELEASES = sorted(path for path in _FOLDER.glob("[0-9]*") if path.is_dir())
LATEST = RELEASES[-1]
SECRET = "a value for the fixtures"
BUNDLE = {"export.sh": b'echo "$REGION,$TICKWORK_PARAM_VERSION" > "$TICKWORK_ARTIFACTS/rows.csv"'}
WEBHOOK_BODY = b'{"ref": "main", "after": "4f2a9c1"}'
STALE = (
    f"The fixtures of {CURRENT.name} are missing or stale. Unless that version is released (then "
    "raise it first), run: python scripts/make_release_fixtures.py"
)


def key_of(release):
    return (release / "throwaway-key.txt").read_text().strip()


def load(release, name):
    return json.loads((release / name).read_text())


def encrypted_in(release):
    """How many values are, as its backup says."""
    header = gzip.decompress((release / "backup.jsonl.gz").read_bytes()).splitlines()[0]
    return sum(key["values"] for key in json.loads(header)["keys"])


def empty_tables():
    models = apps.get_app_config("tickwork").get_models(include_auto_created=True)
    return [model._meta.db_table for model in models if not model.objects.exists()]


def apply_file(path):
    project, now = Project.named("default"), database_now()
    file = read_file(str(path))
    for entry in file.document.data["scripts"]:
        scripts.store(io.BytesIO(entry["text"].encode()), now, owner=project)
    asked = Application.model_validate({"files": [file.as_sent()]})
    return applying.apply(project, asked, by="ana", now=now)
