import pytest

from tickwork.common import image_names
from tickwork.common.errors import Invalid
from tickwork.spec.task import TaskSpec
from tickwork.spec.values import validate

DIGEST = "sha256:" + "ab" * 32


def checked(**fields):
    spec = validate(TaskSpec, {"name": "job", **fields})
    if problems := dict(spec.problems()):
        raise Invalid(problems)
    return spec


@pytest.mark.parametrize(
    ("text", "full"),
    [
        ("python", "docker.io/library/python:latest"),
        ("index.docker.io/team/etl:1.4", "docker.io/team/etl:1.4"),
        ("registry.example.com:5000/a/b_c:V1", "registry.example.com:5000/a/b_c:V1"),
        (f"localhost/etl:1@{DIGEST}", f"localhost/etl@{DIGEST}"),
        # To an engine, these would be an image's id and a file on the node.
        ("ab" * 32, f"docker.io/library/{'ab' * 32}:latest"),
        (DIGEST, f"docker.io/library/{DIGEST}"),
        ("oci-archive:backup.tar", "docker.io/library/oci-archive:backup.tar"),
    ],
)
def test_an_engine_is_given_a_name_that_means_one_thing(text, full):
    assert image_names.parse(checked(command="true", image=f" {text}\n").image).full == full


@pytest.mark.parametrize(
    "text",
    ["", "--privileged", "oci-archive:/etc/x", "https://a.example/b", "Etl", "a b", "etl:${TAG}"],
)
def test_what_names_no_image_is_refused(text):
    with pytest.raises(Invalid, match="Give an image's name"):
        checked(command="true", image=text)


def test_a_field_that_would_have_no_effect_is_refused():
    with pytest.raises(Invalid, match="no effect on http"):
        checked(http="https://example.com/", image="python")
    with pytest.raises(Invalid, match="goes with `image`"):
        checked(command="true", registry_login="LOGIN")


def test_steps_inherit_an_image_and_its_login_goes_to_no_other_registry():
    steps = {
        "same": {"command": "true"},
        "beside": {"command": "true", "image": "a.example/other"},
        "elsewhere": {"command": "true", "image": "python"},
        "plain": {"command": "true", "image": None},
        "request": {"http": "https://example.com/"},
    }
    listed = [{"name": name, **fields} for name, fields in steps.items()]
    jobs = checked(steps=listed, image="a.example/etl", registry_login="LOGIN").step_jobs()
    assert [(job.image_name, job.secret_names) for job in jobs.values()] == [
        ("a.example/etl", ["LOGIN"]),
        ("a.example/other", ["LOGIN"]),
        ("python", []),
        (None, []),
        (None, []),
    ]


def test_a_login_that_is_given_without_an_image_goes_to_one_registry_alone():
    private = {"name": "private", "command": "true", "image": "a.example/etl"}
    public = {"name": "public", "command": "true", "image": "python"}
    login = {"registry_login": "LOGIN"}
    for shared in (login, {"defaults": login}):
        with pytest.raises(Invalid, match=r"sent to a\.example and docker\.io"):
            checked(steps=[private, public], **shared)
    jobs = checked(steps=[private, public | {"registry_login": None}], **login).step_jobs()
    assert [job.secret_names for job in jobs.values()] == [["LOGIN"], []]
    spec = checked(steps=[public], image="a.example/etl", defaults={"image": None}, **login)
    assert not spec.step_jobs()["public"].secret_names
