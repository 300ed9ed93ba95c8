"""Make tests/releases/VERSION/ by running this checkout. See docs/internals/releasing.md."""

import json
import os
import secrets
import shutil
import socket
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        home, draft = Path(scratch, "home"), Path(scratch, "draft")
        draft.mkdir()
        set_up_django(home, draft)
        write_fixtures(home, draft)
        refuse_traces(draft, [scratch, str(ROOT), sys.prefix, f'"{socket.gethostname()}"'])

        from tests.releases.support import CURRENT

        shutil.rmtree(CURRENT, ignore_errors=True)
        shutil.copytree(draft, CURRENT)
    print(f"Wrote {CURRENT.relative_to(ROOT)}")


def set_up_django(home: Path, draft: Path) -> None:
    for name in [name for name in os.environ if name.startswith("TICKWORK_")]:
        del os.environ[name]
    key = f"public-and-only-for-these-fixtures-{secrets.token_hex(8)}"
    (draft / "throwaway-key.txt").write_text(f"{key}\n")
    os.environ.update(
        TICKWORK_HOME=str(home),
        TICKWORK_SECRET_KEY=key,
        DJANGO_SETTINGS_MODULE="settings.django",
        PYTHONPATH=str(ROOT),
    )
    sys.path.insert(0, str(ROOT))

    import django

    django.setup()


def write_fixtures(home: Path, draft: Path) -> None:
    from django.db import connection

    from tests.releases import installation, support, surface
    from tickwork.core.maintenance import schema
    from tickwork.core.maintenance.backup import taking

    schema.migrate()
    installation.furnish(home, draft)
    if empty := support.empty_tables():
        sys.exit(f"Give these tables a row in tests/releases/installation.py: {', '.join(empty)}")
    statements = "".join(f"{line}\n" for line in connection.connection.iterdump())
    (draft / "database.sql").write_text(statements, encoding="utf-8")
    taking.take(draft / "backup.jsonl.gz")
    (draft / "openapi.json").write_text(json.dumps(surface.openapi(), indent=1) + "\n")
    (draft / "surface.json").write_text(json.dumps(surface.describe(), indent=1) + "\n")


def refuse_traces(draft: Path, traces: list[str]) -> None:
    for path in draft.rglob("*.*"):
        text = path.read_text(encoding="utf-8", errors="replace").replace("'", '"')
        if found := [trace for trace in traces if trace in text]:
            sys.exit(f"{path.name} tells of this machine: {found[0]}")


if __name__ == "__main__":
    main()
