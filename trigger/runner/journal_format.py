"""The version that each line of the journal carries."""

import json
from pathlib import Path

# Raise it when an older reader would misread a line, and go on reading every earlier format.
# A new field that such a reader may ignore needs no new format.
FORMAT = 1


class LaterFormat(Exception):
    """A later release wrote this line. To skip it as torn would lose it."""


def require_known(fields: dict[str, object]) -> None:
    if isinstance(found := fields.get("format"), int) and found > FORMAT:
        raise LaterFormat(f"format {found}, and this Tickwork reads up to {FORMAT}")


def mismatch(node_folder: Path) -> str:
    """Why the journal cannot all be read; empty if it can. Each file has one runner's lines."""
    for path in node_folder.glob("journal/*.jsonl"):
        try:
            with path.open("rb") as file:
                require_known(json.loads(file.readline()))
        except LaterFormat as error:
            return f"Its journal has {error}. Upgrade it."
        except (OSError, ValueError, AttributeError):
            continue  # Expired, empty or torn.
    return ""
