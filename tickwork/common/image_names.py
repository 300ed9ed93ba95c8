"""The names of container images. The grammar is that of Docker's `distribution/reference`."""

from __future__ import annotations

import re
from typing import NamedTuple

DOCKER_HUB = "docker.io"
LOCAL = "localhost"  # With no port it names no registry, but the node's own images.

_LONGEST = 400
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
_HOST = rf"(?:{_LABEL}(?:\.{_LABEL})+|{LOCAL})(?::[0-9]+)?|{_LABEL}:[0-9]+"
_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_NAME = (
    rf"(?:({_HOST})/)?({_PART}(?:/{_PART})*)(?::(\w[\w.-]{{0,127}}))?(?:@(sha256:[0-9a-f]{{64}}))?"
)


class ImageName(NamedTuple):
    host: str  # Each is empty if it was left out.
    path: str
    tag: str
    digest: str

    @property
    def registry(self) -> str:
        return DOCKER_HUB if self.host in ("", f"index.{DOCKER_HUB}") else self.host

    @property
    def repository(self) -> str:
        is_official = self.registry == DOCKER_HUB and "/" not in self.path
        return f"{self.registry}/{'library/' * is_official}{self.path}"

    @property
    def full(self) -> str:
        """With nothing left for an engine to guess. A digest overrides the tag."""
        version = f"@{self.digest}" if self.digest else f":{self.tag or 'latest'}"
        return self.repository + version


def parse(text: str) -> ImageName:
    if len(text) > _LONGEST or not (found := re.fullmatch(_NAME, text, re.ASCII)):
        raise ValueError(
            "Give an image's name, such as registry.example.com/etl:1.4, "
            "with no https:// and its path in lower case."
        )
    return ImageName(*found.groups(""))
