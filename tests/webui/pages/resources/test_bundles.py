import pytest

from tests.support.bundles import FOLDER, link, put_bundle, zip_of
from tests.support.domain import PaperNode, define, request_run
from tests.support.teams import api_as, console_as
from tests.webui.pages.support import file_of, form_values, problems, words
from tickwork.bundles import credentials
from tickwork.core.definitions import bundles
from tickwork.core.models import Run, Task


def upload(console, files, path="/bundles", **fields):
    return console.post(path, {"file": file_of("etl.zip", zip_of(files)), **fields}, follow=True)


def test_an_upload_asks_before_it_replaces_what_a_task_uses(console, project):
    assert "etl is stored as version 1." in words(upload(console, {"a": "1"}))
    assert "has not changed" in words(upload(console, {"a": "1"}))
    define(bundle="etl")

    assert "Nothing is stored yet" in words(upload(console, {"a": "2"}))
    assert "stored as version 2" in words(upload(console, {"a": "2"}, replace="etl"))
    stale = upload(console, {"a": "3"}, "/bundles/etl", version=1)
    assert "is at version 2, not 1" in problems(stale)["file"]
    assert "leaves the bundle" in problems(upload(console, {"../a": ""}, bundle_name="b"))["file"]
    assert bundles.find(project, "etl").number == 2


def test_files_and_their_changes_are_shown_as_text(console, project):
    odd = "<b>&?#.py"
    put_bundle(project, "etl", {odd: "old\n", "gone": "", "a.bin": b"\0a"})
    files = {odd: "<script>new\n", "a.bin": b"\0b", "l": link("a.bin"), "out": FOLDER}
    put_bundle(project, "etl", files)

    listed, changes = console.get("/bundles/etl"), console.get("/bundles/etl/versions/2")
    address = "/bundles/etl/versions/2/file?path=%3Cb%3E%26%3F%23.py"

    assert address in listed.text
    assert "gone" in words(console.get("/bundles/etl?version=1&q=GO"))
    assert "2 added, 2 changed, 1 removed" in words(changes)
    assert "This is a binary file." in words(changes)
    for page in (changes, console.get(address)):
        assert "&lt;script&gt;new" in page.text
        assert "<b>" not in page.text
    assert console.get("/bundles/etl/versions/2/file?path=l").status_code == 404


@pytest.mark.parametrize(
    ("role", "may"), [("viewer", False), ("operator", False), ("editor", True)]
)
def test_files_that_may_hold_credentials_are_for_editors(project, role, may):
    put_bundle(project, "etl", {"main.py": "one", "conf/.env": "PASSWORD=hunter1"})
    put_bundle(project, "etl", {"main.py": "two", "conf/.env": "PASSWORD=hunter2"})
    put_bundle(project, "plain", {"main.py": "one", ".env.example": "PASSWORD="})
    console, api, status = console_as(project, role), api_as(project, role), 200 if may else 403
    version, route = "/bundles/etl/versions/2", "/projects/default/bundles"

    shown = words(console.get(f"{version}/file?path=conf/.env"))
    assert ("hunter2" in shown, "conf/.env may hold a secret" in shown) == (may, not may)
    changes = words(console.get(version))
    assert ("two" in changes, "hunter" in changes, "Download" in changes) == (True, False, may)
    assert ("Download" in words(console.get("/bundles/etl"))) == may
    for query in ("", "?path=conf/.env"):
        assert console.get(f"{version}/download{query}").status_code == status
    for path in ("etl", "etl/versions/1", "etl/file?path=conf/.env"):
        assert api.send("GET", f"{route}/{path}").status_code == status
    for path in ("plain", "etl/file?path=main.py", "etl/files"):
        assert api.send("GET", f"{route}/{path}").status_code == 200


def test_credentials_are_told_by_the_usual_names():
    private = ".env a/.env.local PROD.ENV .netrc tls/server.key .ssh/deploy secrets.yaml secrets/db"
    others = "main.py env.py .env.example .environment id_rsa.pub keys.csv lib/secretsanta.py"

    assert all(map(credentials.may_be_in, private.split()))
    assert not any(map(credentials.may_be_in, others.split()))


def test_the_forms_take_a_bundle_and_a_run_names_its_version(console, project):
    put_bundle(project, "etl", {"a": ""})
    values = form_values(console.get("/tasks/new?bundle=etl"))

    console.post("/tasks/new", values | {"name": "job", "command": "true", "schedule": "none"})
    console.post("/runs/new", {"kind": "command", "command": "true", "bundle": "etl"})

    assert Run.objects.get().definition.spec.bundle == "etl"
    run = request_run(Task.objects.get())
    PaperNode().claim()
    assert "Bundle etl, version 1" in words(console.get(f"/runs/{run.pk}"))
    assert "/bundles/etl" in console.get("/tasks/job").text
