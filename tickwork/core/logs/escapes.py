"""A terminal's escape sequences in output: colours, movements, titles and links."""

import re

SEQUENCE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))"
_SEQUENCES = re.compile(SEQUENCE)


def removed(output: str) -> str:
    return _SEQUENCES.sub("", output)
