"""Getting the image that a run names, if its project may have it.

All projects share the engine's store, so what is there proves nothing: every attempt asks the
registry, with its own login alone. Only the node's own images, which no task can make, are exempt.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from tickwork.common import image_names
from tickwork.common.image_names import DOCKER_HUB, LOCAL, ImageName
from trigger.runner.containers.engine import Engine, EngineError
from trigger.runner.containers.images import Image

_HUB_LOGIN_KEY = "https://index.docker.io/v1/"
# Given no login, Podman falls back on the node's. One without a user counts, but opens nothing.
_NO_LOGIN = ":none"


def provide(engine: Engine, text: str, login: str | None, seconds: float) -> Image:
    name = image_names.parse(text)
    if own := _own_image(engine, name):
        return own
    if name.registry == LOCAL:
        raise EngineError(f"this node has no such image, and {LOCAL}/ names no registry")
    pull = _pull_with_podman if engine.is_podman else _pull_with_docker
    return pull(engine, name, _logins(engine, name, login), seconds)


def _pull_with_podman(engine: Engine, name: ImageName, logins: str, seconds: float) -> Image:
    def pull(wanted: ImageName) -> str:
        # Without `docker://`, a host such as `dir:5000` would be read as a place on the node.
        words = "pull", "--authfile=/dev/stdin", f"docker://{wanted.full}"
        return engine.call(*words, seconds=seconds, logins=logins).rpartition("\n")[2]

    def is_in_registry(digest: str) -> bool:
        with suppress(EngineError):
            return pull(name._replace(digest=digest)) == reference
        return False

    found = _inspect(engine, reference := pull(name))
    digests = _digests(found["RepoDigests"], name)
    # It lists those that the image has anywhere, such as where it was built. Once the registry
    # has confirmed one, that is among the image's names.
    if len(digests) > 1 and not name.digest:
        confirmed = _digests(found.get("NamesHistory"), name)
        digests = confirmed or list(islice(filter(is_in_registry, digests), 1))
    return _image(found, reference, name.digest or next(iter(digests), ""))


def _pull_with_docker(engine: Engine, name: ImageName, logins: str, seconds: float) -> Image:
    if name.digest:  # Docker may take a manifest that it has from its cache, and ask nobody.
        is_loopback = name.host.partition(":")[0] in (LOCAL, "127.0.0.1")
        engine.call("manifest", "inspect", *["--insecure"] * is_loopback, name.full, logins=logins)
    engine.call("pull", "--quiet", name.full, seconds=seconds, logins=logins)
    found = _inspect(engine, name.full)
    digest = name.digest or _digests(found["RepoDigests"], name)[0]
    # Not its id: with that from `ps`, any registry could have Docker give the image a new name.
    return _image(found, name._replace(digest=digest).full, digest)


def _own_image(engine: Engine, name: ImageName) -> Image | None:
    """One that was built or imported here. Podman puts such under `localhost/`, unasked."""
    if name.host not in ("", LOCAL):
        return None
    local = name._replace(host=LOCAL)
    if found := _named(engine, local):
        return _image(found, found["Id"], name.digest)
    found = None if engine.is_podman or name.host else _named(engine, name)
    return _image(found, found["Id"], "") if found and not found["RepoDigests"] else None


def _named(engine: Engine, name: ImageName) -> Any:
    """An engine also matches a digest under another name, or the end of a longer name."""
    try:
        found = _inspect(engine, name.full)
    except EngineError as error:
        if any(words in str(error).lower() for words in ("no such image", "not known")):
            return None
        raise
    names = _parsed([*(found["RepoTags"] or ()), *(found["RepoDigests"] or ())])
    return found if name.full in (each.full for each in names) else None


def _inspect(engine: Engine, reference: str) -> Any:
    return json.loads(engine.call("image", "inspect", reference))[0]


def _parsed(texts: list[str] | None) -> Iterator[ImageName]:
    for text in texts or ():
        with suppress(ValueError):  # Such as `<none>`.
            yield image_names.parse(text)


def _digests(texts: list[str] | None, name: ImageName) -> list[str]:
    return [n.digest for n in _parsed(texts) if n.digest and n.repository == name.repository]


def _image(found: Any, reference: str, digest: str) -> Image:
    """One that no registry has given is known by its id."""
    settings = found.get("Config") or {}
    return Image(
        id=found["Id"],
        reference=reference,
        digest=digest or f"sha256:{found['Id'].removeprefix('sha256:')}",
        env=dict(each.split("=", 1) for each in settings.get("Env") or () if "=" in each),
        workdir=settings.get("WorkingDir") or "/",
    )


def _logins(engine: Engine, name: ImageName, login: str | None) -> str:
    """An empty entry keeps Docker from looking for the node's store of passwords."""
    login = login or (_NO_LOGIN if engine.is_podman else "")
    entry = {"auth": base64.b64encode(login.encode()).decode()} if login else {}
    key = _HUB_LOGIN_KEY if name.registry == DOCKER_HUB else name.registry
    return json.dumps({"auths": {key: entry}})
