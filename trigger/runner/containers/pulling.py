"""Getting the image that a run names, if its project may have it.

All projects share the engine's store, so what is there proves nothing: every attempt asks the
registry, with its own login alone. Only the node's own images, which no task can make, are exempt.
"""

from __future__ import annotations

import base64
import json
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
    logins = _logins(engine, name, login)
    if engine.is_podman:
        # Without `docker://`, a host such as `dir:5000` would be read as a place on the node.
        words = "pull", "--authfile=/dev/stdin", f"docker://{name.full}"
        reference = engine.call(*words, seconds=seconds, logins=logins).rpartition("\n")[2]
        return _image(_inspect(engine, reference), name, reference)
    if name.digest:  # Docker may take a manifest that it has from its cache, and ask nobody.
        is_loopback = name.host.partition(":")[0] in (LOCAL, "127.0.0.1")
        engine.call("manifest", "inspect", *["--insecure"] * is_loopback, name.full, logins=logins)
    engine.call("pull", "--quiet", name.full, seconds=seconds, logins=logins)
    image = _image(_inspect(engine, name.full), name, name.full)
    # Not its id: with that from `ps`, any registry could have Docker give the image a new name.
    return image._replace(reference=f"{name.repository}@{image.digest}")


def _own_image(engine: Engine, name: ImageName) -> Image | None:
    """One that was built or imported here. Podman puts such under `localhost/`, unasked."""
    if name.host not in ("", LOCAL):
        return None
    local = name._replace(host=LOCAL)
    if found := _named(engine, local):
        return _image(found, local, found["Id"] if engine.is_podman else local.full)
    found = None if engine.is_podman or name.host else _named(engine, name)
    return _image(found, name, name.full) if found and not found["RepoDigests"] else None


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


def _parsed(texts: list[str]) -> list[ImageName]:
    return [image_names.parse(text) for text in texts if "<none>" not in text]


def _image(found: Any, name: ImageName, reference: str) -> Image:
    known = _parsed(found["RepoDigests"] or [])
    digests = [each.digest for each in known if each.repository == name.repository]
    first = [found["Digest"]] if found.get("Digest") in digests else digests
    settings = found.get("Config") or {}
    return Image(
        id=found["Id"],
        reference=reference,
        digest=name.digest or next(iter(first), found["Id"]),
        env=dict(each.split("=", 1) for each in settings.get("Env") or () if "=" in each),
        workdir=settings.get("WorkingDir") or "/",
    )


def _logins(engine: Engine, name: ImageName, login: str | None) -> str:
    """An empty entry keeps Docker from looking for the node's store of passwords."""
    login = login or (_NO_LOGIN if engine.is_podman else "")
    entry = {"auth": base64.b64encode(login.encode()).decode()} if login else {}
    key = _HUB_LOGIN_KEY if name.registry == DOCKER_HUB else name.registry
    return json.dumps({"auths": {key: entry}})
