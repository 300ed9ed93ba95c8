import base64
import json
import re

import pytest

from tests.support.containers import BUSYBOX, DOCKERS_STORE, LOGIN

DENIED = "(?i)unauthorized|no basic auth credentials"


@pytest.fixture(scope="module")
def registry(engine):
    with engine.serving_registry():
        yield


def test_a_private_image_takes_its_login_each_time(new_node, engine, registry, monkeypatch):
    engine.image(BUSYBOX)
    image, digest = engine.publish("team/etl:1.4", copy_of=BUSYBOX)  # Here it has another digest.
    own_logins = {engine.registry: {"auth": base64.b64encode(LOGIN.encode()).decode()}}
    (new_node.shared / "config.json").write_text(json.dumps({"auths": own_logins}))
    monkeypatch.setenv("DOCKER_CONFIG", str(new_node.shared))
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(new_node.shared / "config.json"))
    node = new_node
    node.attach()

    ended = node.run("echo $VERSION", image=image, login=LOGIN)
    assert (node.log(ended.token, "stdout"), ended.image_digest) == ("1\n", digest), ended

    pinned = f"{image}@{digest}"
    refusals = [
        (DENIED, node.start("true", image=image)),
        (DENIED, node.start("true", image=pinned, login="robot:wrong")),
        ("no such image", node.start("true", image=f"localhost/team/etl@{digest}")),
        ("no such image", node.start("true", image="localhost/team/etl:1.4")),
        ("manifest unknown|not found", node.start("true", image=f"{image}.1", login=LOGIN)),
    ]
    for cause, token in refusals:
        refused = node.ended(token)
        assert (refused.ending, refused.image_digest) == ("start_error", "")
        assert re.search(cause, refused.error)

    _, newer = engine.publish("team/etl:1.4", version="2")
    tokens = [node.start("echo $VERSION", image=name, login=LOGIN) for name in (image, pinned)]
    assert [node.ended(token).image_digest for token in tokens] == [newer, digest]
    assert [node.log(token, "stdout") for token in tokens] == ["2\n", "1\n"]


def test_no_command_shows_what_docker_would_give_an_image_away_for(node, engine, registry):
    image, digest = engine.publish("team/secret:1", version="secret")
    calls, program = node.shared / "calls", node.shared / "engine"
    program.write_text(f'#!/bin/sh\necho "$@" >> {calls}\nexec {engine.program} "$@"')
    program.chmod(0o755)
    node.engine = [str(program), *engine.command[1:]]

    for name in (image, f"{image}@{digest}"):
        assert node.run("true", image=name, login=LOGIN).image_digest == digest

    unseen = [LOGIN.partition(":")[2]]
    if engine.kind == "docker":
        unseen += [digest, engine("image", "inspect", "--format={{.Id}}", image)]
    assert " --entrypoint=" in (seen := calls.read_text())
    assert not [text for text in unseen if text.removeprefix("sha256:") in seen]


def test_a_bare_name_never_runs_docker_hubs_image_in_place_of_the_nodes(node, engine, registry):
    for name in ("library/built:1", "library/public:1"):
        engine.publish(name, version="hub")
    engine.make("built:1", version="own")

    with engine.serving_registry(as_hub=True):
        assert node.output_of("echo $VERSION", image="public:1") == "hub\n"
        engine.publish("library/public:1", version="newer")
        assert node.output_of("echo $VERSION", image="public:1") == "newer\n"
        built = node.run("echo $VERSION", image="built:1")

    if DOCKERS_STORE == "containerd":
        assert built.error.endswith("tag it and name it localhost/built")
        assert not re.search("[0-9a-f]{64}", built.error + node.log(built.token))
        engine("tag", "built:1", "localhost/built:1")
        built = node.run("echo $VERSION", image="localhost/built:1")
    assert node.log(built.token) == "own\n"
