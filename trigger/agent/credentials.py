"""The agent's credential on its disk.

A new one is stored before it is sent, and apart from the one that counts. So neither a crash nor a
lost answer uses up the token for nothing, and a failed attempt to join anew loses nothing.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

from tickwork.common import data_folder
from tickwork.common.errors import Invalid

JOINED, PENDING = "credential.json", "credential.pending.json"
LONGEST_TOKEN = 1000


class Credential(NamedTuple):
    url: str
    secret: str


def read(path: Path) -> Credential | None:
    try:
        fields = json.loads(path.read_bytes())
        return Credential(fields["url"], fields["credential"])
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise Invalid({str(path): "It is damaged. Delete it, and join with a new token."}) from None


def write(path: Path, credential: Credential) -> None:
    from tickwork.common import atomic_file  # Late, as most starts have no use for its memory.

    with atomic_file.replacing(path) as file:
        file.write(json.dumps({"url": credential.url, "credential": credential.secret}).encode())


def only_name(home: Path, *, may_join: bool) -> str | None:
    """The name of the one agent in this data folder, which so outlasts a new host name."""
    for kind in [JOINED] if may_join else [JOINED, PENDING]:
        names = [path.parent.name for path in (home / data_folder.NODES).glob(f"*/{kind}")]
        if names:
            return names[0] if len(names) == 1 else None
    return None
