import hashlib

import pytest

from tests.webui.api.support import P, fields_at_fault
from tickwork.core.models import Blob

SCRIPT = f"{P}/scripts/backup.sh"


def test_each_change_is_a_new_version(api):
    first = api.put(SCRIPT, b"echo 1", status=201)
    same = api.put(SCRIPT, b"echo 1")
    second = api.put(SCRIPT, b"echo 22", status=201)

    assert same == first
    assert (first["version"], second["version"], second["size"]) == (1, 2, 7)
    assert second["checksum"] == hashlib.sha256(b"echo 22").hexdigest()
    assert api.get(f"{P}/scripts") == {"items": [second], "next": None}


def test_a_script_comes_back_byte_for_byte(api):
    content = bytes(range(256)) * 5000
    api.put(SCRIPT, content, status=201)

    response, stored = api.download(SCRIPT)

    assert stored == content
    assert response["Content-Type"] == "application/octet-stream"
    assert response["Content-Length"] == str(len(content))


@pytest.mark.parametrize(
    ("name", "content", "field"), [("a.sh", b"", "file"), (".hidden", b"true", "name")]
)
def test_a_bad_upload_stores_nothing(api, name, content, field):
    path = f"{P}/scripts/{name}"

    assert list(fields_at_fault(api.send("PUT", path, content), 422)) == [field]
    assert not Blob.objects.exists()
    fields_at_fault(api.send("GET", path), 404)


def test_a_task_needs_its_script_to_be_there(api):
    task = {"script": "backup.sh"}

    assert list(fields_at_fault(api.send("PUT", f"{P}/tasks/job", task), 422)) == ["script"]
    api.put(SCRIPT, b"true", status=201)
    api.put(f"{P}/tasks/job", task, status=201)


def test_versions_are_listed_fetched_and_restored(api):
    first = api.put(SCRIPT, b"one", status=201)
    second = api.put(SCRIPT, b"two", status=201)

    assert api.get(f"{SCRIPT}/versions")["items"] == [second, first]
    assert api.download(f"{SCRIPT}/versions/1")[1] == b"one"
    assert api.send("POST", f"{SCRIPT}/versions/1/restore").json()["version"] == 3
    assert api.download(SCRIPT)[1] == b"one"
    fields_at_fault(api.send("GET", f"{SCRIPT}/versions/4"), 404)


def test_if_match_keeps_an_upload_or_a_restore_from_undoing_anothers_change(api):
    for tag in ("*", '"1"'):
        fields_at_fault(api.send("PUT", SCRIPT, b"too soon", **{"If-Match": tag}), 412)
    api.put(SCRIPT, b"first", status=201)
    seen = {"If-Match": api.send("GET", SCRIPT)["ETag"]}

    assert api.send("PUT", SCRIPT, b"theirs", **seen)["ETag"] == '"2"'

    fields_at_fault(api.send("PUT", SCRIPT, b"mine", **seen), 412)
    fields_at_fault(api.send("POST", f"{SCRIPT}/versions/1/restore", **seen), 412)
    assert api.put(SCRIPT, b"mine", status=201, **{"If-Match": "*"})["version"] == 3
