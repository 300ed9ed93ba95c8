import gzip
import io
import json
import random
import tarfile

import pytest

from tests.support.bundles import link, tar_of, zip_of
from tests.support.domain import PaperNode
from tests.support.teams import api_as, make_project
from tests.webui.api.support import P, fields_at_fault
from tickwork.bundles import rules
from tickwork.core.maintenance import projects
from tickwork.core.models import Blob, Project, Tree
from tickwork.core.projects import storage

ETL = f"{P}/bundles/etl"


def test_each_change_is_a_new_version(api):
    first = api.put(ETL, zip_of({"etl/main.py": "1", "etl/lib/é.sh": "a\r\n"}), status=201)
    same = api.put(ETL, tar_of({"lib/é.sh": "a\n", "main.py": "1"}))
    second = api.put(ETL, tar_of({"main.py": "22", "run": link("main.py")}), status=201)

    assert same == first
    assert [(each["version"], each["files"], each["size"]) for each in (first, second)] == [
        (1, 2, 3),
        (2, 2, 2),
    ]
    assert api.get(f"{P}/bundles") == {"items": [second], "next": None}
    assert api.get(f"{ETL}/versions")["items"] == [second, first]
    listed = api.get(f"{ETL}/files?version=1")["items"]
    assert [(f["path"], f["kind"]) for f in listed] == [
        ("lib/é.sh", "program"),
        ("main.py", "file"),
    ]
    assert api.download(f"{ETL}/file?path=lib/%C3%A9.sh&version=1")[1] == b"a\n"
    fields_at_fault(api.send("GET", f"{ETL}/file?path=run"), 404)

    archive = api.download(ETL)[1]
    with tarfile.open(fileobj=io.BytesIO(archive)) as opened:
        assert opened.getnames() == ["etl/main.py", "etl/run"]
    assert api.put(ETL, archive) == second
    fields_at_fault(api.send("POST", f"{ETL}/versions/1/restore", **{"If-Match": '"1"'}), 412)
    restored = api.post(f"{ETL}/versions/1/restore", status=201)
    assert (restored["version"], restored["digest"]) == (3, first["digest"])


def test_a_bad_upload_stores_nothing(api, monkeypatch):
    monkeypatch.setattr(rules, "MAX_BYTES", 10)

    assert "leaves" in fields_at_fault(api.send("PUT", ETL, zip_of({"../a": ""})), 422)["file"]
    assert fields_at_fault(api.send("PUT", ETL, zip_of({"a": "x" * 11})), 413)
    assert fields_at_fault(api.send("PUT", f"{P}/bundles/.a", zip_of({"a": ""})), 422)["name"]
    assert not Blob.objects.exists()


def test_an_upload_past_the_quota_gives_back_what_it_took(api):
    projects.save("default", {"quotas": {"stored": "3MiB"}})
    large = {name: random.Random(name).randbytes(2 * 1024**2) for name in "ab"}

    refused = api.send("PUT", ETL, tar_of(large, "w"))

    assert "may store 3MiB" in fields_at_fault(refused, 409).get("file", refused.json()["detail"])
    assert storage.used(Project.named("default")) == 0


@pytest.mark.parametrize(
    ("task", "field"),
    [
        ({"command": "true", "bundle": "etl"}, "bundle"),
        ({"steps": [{"name": "a", "command": "true"}], "bundle": "etl"}, "bundle"),
        ({"steps": [{"name": "a", "command": "true", "bundle": "etl"}]}, "steps"),
        ({"steps": [{"name": "a", "command": "true"}], "defaults": {"bundle": "etl"}}, "defaults"),
    ],
)
def test_a_task_needs_its_bundle_and_keeps_it_from_being_deleted(api, task, field):
    for method, path in (("PUT", f"{P}/tasks/job"), ("POST", f"{P}/runs")):
        problems = fields_at_fault(api.send(method, path, task), 422)
        assert problems == {field: "There is no bundle named 'etl'. Upload it first."}
    api.put(ETL, zip_of({"a": ""}), status=201)
    api.put(f"{P}/tasks/job", task, status=201)

    assert "used by these tasks: job" in api.call("DELETE", ETL, status=409)["detail"]


def test_a_run_names_its_version_also_once_that_is_deleted(api):
    node = PaperNode()
    first = api.put(ETL, zip_of({"a": "password"}), status=201)
    run = api.post(f"{P}/runs", {"command": "true", "bundle": "etl"}, status=201)
    assert f"unfinished runs: {run['id']}" in api.call("DELETE", ETL, status=409)["detail"]
    [attempt] = node.claim()
    api.put(ETL, zip_of({"a": "mended"}), status=201)
    assert "unfinished" in api.call("DELETE", f"{ETL}/versions/1", status=409)["detail"]
    assert "the latest" in api.call("DELETE", f"{ETL}/versions/2", status=409)["detail"]
    node.finish(attempt)

    assert api.send("DELETE", f"{ETL}/versions/1").status_code == 204

    ran = api.get(f"/runs/{run['id']}")["ran"]
    assert (ran["bundle"], ran["bundle_version"], ran["bundle_deleted"]) == ("etl", 1, True)
    assert ran["bundle_digest"] == first["digest"]
    assert (Tree.objects.count(), Blob.objects.count()) == (1, 2)
    assert api.send("DELETE", ETL).status_code == 204
    assert not Blob.objects.exists()
    assert api.put(ETL, zip_of({"a": "anew"}), status=201)["version"] == 3


def test_a_failure_is_traced_to_the_bundles_change(api):
    node = PaperNode()
    for text, exit_code in (("good", 0), ("bad", 1)):
        api.put(ETL, zip_of({"a": text}), status=201)
        api.send("PUT", f"{P}/tasks/job", {"command": "true", "bundle": "etl"})
        run = api.post(f"{P}/tasks/job/runs", status=201)
        node.finish(node.claim()[0], exit_code=exit_code)

    [change] = api.get(f"/runs/{run['id']}")["changes"]["items"]

    assert change["summary"] == "bundle etl (version 1 to 2 by token deploy)"


def test_a_patch_is_checked_as_an_archive_is_and_reaches_no_other_project(api):
    digest = api.put(ETL, zip_of({"a": "ours"}), status=201)["digest"]
    [ours] = api.get(f"{ETL}/files")["items"]
    other = api_as(make_project("other"), "editor")

    def send(caller, path, *line, content=b""):
        return caller.send("POST", path, gzip.compress(json.dumps(line).encode() + b"\n" + content))

    copy, uploads = ("file", 4, ours["sha256"], "", False), f"{P}/bundle-uploads?base={digest}"
    assert send(api, uploads, "b", *copy).status_code == 200
    for line in (("../b", *copy), ("/b", *copy), ("a/b", *copy), ("b", "link", 0, "", "..", False)):
        assert send(api, uploads, *line).status_code == 422
    assert send(api, uploads, "b", *copy[:-1], True, content=b"else").status_code == 422
    assert send(other, "/projects/other/bundle-uploads", "b", *copy).status_code == 422
    theirs = f"/projects/other/bundle-uploads?base={digest}"
    assert send(other, theirs, "b", *copy).status_code == 409
    body = {"files": [{"bundles": [{"name": "etl", "digest": digest}]}]}
    assert other.send("POST", "/projects/other/apply", body).status_code == 422
