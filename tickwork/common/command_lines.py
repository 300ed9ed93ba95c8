"""Commands that are printed for the reader to paste."""

import shlex


def command_line(*words: str | int, project: str | None) -> str:
    """It names even `default`, because the reader's shell or token may choose another project."""
    option = ["--project", project] if project else []
    return shlex.join(["tickwork", *map(str, words), *option])
