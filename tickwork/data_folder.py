"""Where this machine's data folder is. The roles and the client commands must agree on it."""

import os
from pathlib import Path

DEFAULT = "~/.local/share/tickwork"


def path() -> Path:
    """It may not exist. It still begins with `~` if that user has no home folder."""
    folder = os.environ.get("TICKWORK_HOME", "").strip() or DEFAULT
    return Path(os.path.expanduser(folder))  # noqa: PTH111 - It never raises.
