"""The one rule for the names of tasks, scripts, projects, groups, nodes and tokens."""

import re

from tickwork.common.errors import Invalid

DEFAULT = "default"
MAX_LENGTH = 128
RULE = (
    f"Use 1 to {MAX_LENGTH} ASCII letters, digits, '-', '_' or '.', "
    "and start with a letter or a digit."
)
_PATTERN = re.compile(rf"[A-Za-z0-9][A-Za-z0-9._-]{{0,{MAX_LENGTH - 1}}}")


def is_name(text: str) -> bool:
    return _PATTERN.fullmatch(text) is not None


def require_name(text: str, field: str = "name") -> str:
    if not is_name(text):
        raise Invalid({field: RULE})
    return text
