"""Getting the image that a run names, if its project may have it.

All projects share the engine's store, so what is there proves nothing: every attempt asks the
registry, with its own login alone. Only the node's own images, which no task can make, are exempt.

Docker may give an image that it has to any registry that names its digest or id. So neither is
ever among a command's arguments, which every user can see.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any
from urllib.parse import urlencode

from tickwork.common import image_names
from tickwork.common.image_names import DOCKER_HUB, LOCAL, ImageName
from trigger.runner.containers.engine import Engine, EngineError
from trigger.runner.containers.images import Image

_HUB_LOGIN_KEY = "https://index.docker.io/v1/"
# Given no login, Podman falls back on the node's. One without a user counts, but opens nothing.
_NO_LOGIN = ":none"
_HALF_AN_ID = len("sha256:") + 32


def provide(engine: Engine, text: str, login: str | None, seconds: float) -> Image:
    name = image_names.parse(text)
    if own := _own_image(engine, name):
        return own
    if name.registry == LOCAL:
        raise EngineError(f"this node has no such image, and {LOCAL}/ names no registry")
    pull = _pull_with_podman if engine.is_podman else _pull_with_docker
    return pull(engine, name, login or "", seconds)


def _pull_with_podman(engine: Engine, name: ImageName, login: str, seconds: float) -> Image:
    entry = {"auth": base64.b64encode((login or _NO_LOGIN).encode()).decode()}
    logins = json.dumps({"auths": {_server_of(name): entry}})

    def pull(wanted: ImageName) -> str:
        # Without `docker://`, a host such as `dir:5000` would be read as a place on the node.
        words = "pull", "--authfile=/dev/stdin", f"docker://{wanted.full}"
        return engine.call(*words, seconds=seconds, given=logins).rpartition("\n")[2]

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
    return _image(engine, found, name.digest or next(iter(digests), ""))


def _pull_with_docker(engine: Engine, name: ImageName, login: str, seconds: float) -> Image:
    user, _, password = login.partition(":")
    given = {"username": user, "password": password, "serveraddress": _server_of(name)}
    ask = partial(engine.ask_docker, seconds=seconds, login=given if login else None)

    def pull(version: str) -> str:
        query = urlencode({"fromImage": name.repository, "tag": version})
        for line in ask(f"POST /images/create?{query}"):
            if (status := line.get("status", "")).startswith("Digest: "):
                return str(status.removeprefix("Digest: "))
        raise EngineError("Docker has not finished the pull")

    if name.digest:  # Docker may take a manifest that it has from its cache, and ask nobody.
        ask(f"GET /distribution/{name.full}/json")
    elif not name.host and (present := _named(engine, name)):
        _refuse_if_not_from_hub(name, present, pull)
    digest = pull(name.digest or name.tag or "latest")
    return _image(engine, _inspect(engine, name._replace(digest=digest).full), digest)


def _refuse_if_not_from_hub(name: ImageName, present: Any, pull: Callable[[str], str]) -> None:
    """The containerd store, whose ids are digests, shows every image as pulled.

    A pull would take the name from one that was built here, and run a stranger's in its place.
    """
    if present["Id"] in _digests(present["RepoDigests"], name):
        try:
            pull(present["Id"])
        except EngineError as error:
            said = re.sub("[0-9a-f]{64}", "...", str(error))  # It may be another project's.
            raise EngineError(
                f"{said}\nDocker Hub does not confirm this node's image of that name. "
                f"If it was built here, tag it and name it {LOCAL}/{name.path}"
            ) from None


def _own_image(engine: Engine, name: ImageName) -> Image | None:
    """One that was built or imported here. Podman puts such under `localhost/`, unasked."""
    if name.host not in ("", LOCAL):
        return None
    local = name._replace(host=LOCAL)
    if found := _named(engine, local):
        return _image(engine, found, name.digest)
    found = None if engine.is_podman or name.host else _named(engine, name)
    return _image(engine, found, "") if found and not _digests(found["RepoDigests"], name) else None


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
    if engine.is_podman:
        return json.loads(engine.call("image", "inspect", reference))[0]
    return engine.ask_docker(f"GET /images/{reference}/json")[0]


def _parsed(texts: list[str] | None) -> Iterator[ImageName]:
    for text in texts or ():
        with suppress(ValueError):  # Such as `<none>`.
            yield image_names.parse(text)


def _digests(texts: list[str] | None, name: ImageName) -> list[str]:
    return [n.digest for n in _parsed(texts) if n.digest and n.repository == name.repository]


def _image(engine: Engine, found: Any, digest: str) -> Image:
    """One that no registry has given is known by its id."""
    settings = found.get("Config") or {}
    return Image(
        id=found["Id"],
        reference=found["Id"] if engine.is_podman else found["Id"][:_HALF_AN_ID],
        digest=digest or f"sha256:{found['Id'].removeprefix('sha256:')}",
        env=dict(each.split("=", 1) for each in settings.get("Env") or () if "=" in each),
        workdir=settings.get("WorkingDir") or "/",
    )


def _server_of(name: ImageName) -> str:
    return _HUB_LOGIN_KEY if name.registry == DOCKER_HUB else name.registry
