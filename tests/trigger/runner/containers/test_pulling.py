import base64
import json

import pytest

from tests.support.containers import BUSYBOX, LOGIN


@pytest.fixture(scope="module")
def registry(podman):
    with podman.serving_registry():
        yield


def test_a_private_image_takes_its_login_each_time(new_node, podman, registry, monkeypatch):
    podman.image(BUSYBOX)
    image, digest = podman.publish("team/etl:1.4", copy_of=BUSYBOX)  # Here it has another digest.
    own_logins = {podman.registry: {"auth": base64.b64encode(LOGIN.encode()).decode()}}
    (new_node.shared / "config.json").write_text(json.dumps({"auths": own_logins}))
    monkeypatch.setenv("DOCKER_CONFIG", str(new_node.shared))
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(new_node.shared / "config.json"))
    node = new_node
    node.attach()

    ended = node.run("echo $VERSION", image=image, login=LOGIN)
    assert (node.log(ended.token, "stdout"), ended.image_digest) == ("1\n", digest), ended

    pinned = f"{image}@{digest}"
    refusals = [
        ("unauthorized", node.start("true", image=image)),
        ("unauthorized", node.start("true", image=pinned, login="robot:wrong")),
        ("no such image", node.start("true", image=f"localhost/team/etl@{digest}")),
        ("no such image", node.start("true", image="localhost/team/etl:1.4")),
        ("manifest unknown", node.start("true", image=f"{image}.1", login=LOGIN)),
    ]
    for cause, token in refusals:
        refused = node.ended(token)
        assert (refused.ending, refused.image_digest) == ("start_error", "")
        assert cause in refused.error

    _, newer = podman.publish("team/etl:1.4", version="2")
    tokens = [node.start("echo $VERSION", image=name, login=LOGIN) for name in (image, pinned)]
    assert [node.ended(token).image_digest for token in tokens] == [newer, digest]
    assert [node.log(token, "stdout") for token in tokens] == ["2\n", "1\n"]
