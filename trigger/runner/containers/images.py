"""What the runner knows of an image that is on its node."""

from __future__ import annotations

from typing import NamedTuple

# These describe the image's own user, which the task does not run as.
_OF_ITS_USER = ("HOME", "USER", "LOGNAME")


class Image(NamedTuple):
    id: str
    reference: str  # What makes the engine start this very one, even if its tag has moved.
    digest: str
    env: dict[str, str]
    workdir: str

    @property
    def task_env(self) -> dict[str, str]:
        return {name: text for name, text in self.env.items() if name not in _OF_ITS_USER}
