"""What the runner takes from TICKWORK_ARTIFACTS, and puts in TICKWORK_INPUTS."""

import base64
import bz2
import gzip
import io
import lzma
import os
import stat
import zipfile
from hashlib import sha256

import pytest

from tests.trigger.runner.support import needs_root
from tickwork.common import artifact_rules
from trigger.runner import artifacts
from trigger.runner.artifacts import Collection, Spool
from trigger.runner.masking import file_search
from trigger.runner.masking.masker import Masker
from trigger.runner.protocol import Ended

THERE = 'cd "$TICKWORK_ARTIFACTS"; '


def in_spool(spool):
    files = spool.files()
    found = {file.name: spool.path_of(n).read_bytes() for n, file in enumerate(files)}
    assert [(len(data), sha256(data).hexdigest()) for data in found.values()] == [
        file[1:3] for file in files
    ]
    return found


def kept(node, ended):
    assert ended.has_artifacts
    spool = Spool(node.folder, ended.token)
    assert spool.ended() == ended
    return in_spool(spool)


def test_files_are_kept_whatever_their_names_and_nothing_is_followed(node):
    ended = node.run(
        THERE
        + """mkdir -p 'a b/c' none; printf 1 > 'a b/c/é'; : > .empty; printf 2 > 'end '
        printf 3 > "$(printf 'caf\\351\\nx')"; printf 4 > ../work/twin; ln ../work/twin twin
        ln -s /etc/passwd link; ln -s /etc folder; mkfifo pipe; exit 3"""
    )

    assert kept(node, ended) == {
        ".empty": b"",
        "a b/c/é": b"1",
        "caf%E9%0Ax": b"3",
        "end%20": b"2",
        "twin": b"4",
    }
    assert (ended.exit_code, ended.artifacts_error) == (3, "")
    assert "not kept as artifacts: folder, link, pipe\n" in node.log(ended.token, "system")
    assert node.output_of('ls -A "$TICKWORK_ARTIFACTS"; ls -A "$TICKWORK_INPUTS"') == ""


def test_a_task_may_replace_the_folder_but_not_by_a_link(node):
    gone = 'rmdir "$TICKWORK_ARTIFACTS"; '
    rebuilt = node.run(gone + 'mkdir build; echo x > build/out; mv build "$TICKWORK_ARTIFACTS"')
    assert kept(node, rebuilt) == {"out": b"x\n"}

    for command in (gone, gone + 'ln -s /etc "$TICKWORK_ARTIFACTS"', "true"):
        ended = node.run(command)
        assert (ended.has_artifacts, ended.artifacts_error) == (False, "")
    assert [spool.token for spool in Spool.all_in(node.folder)] == [rebuilt.token]


def test_a_run_that_times_out_or_is_stopped_keeps_them(node):
    command = THERE + "echo half > out; echo ready; sleep 300"
    token = node.start(command)
    node.wait_for_log(token, "ready")
    node.want(token, "stopped")

    endings = [node.ended(token), node.run(command, timeout=1)]

    assert [ended.ending for ended in endings] == ["stopped", "timeout"]
    assert [kept(node, ended) for ended in endings] == [{"out": b"half\n"}] * 2


def test_inputs_become_the_tasks_own_and_no_later_run_finds_them(node):
    (fetched := node.folder / "fetched" / "step").mkdir(parents=True)
    (fetched / "in.txt").write_text("given")

    command = 'cd "$TICKWORK_INPUTS/step"; echo . >> in.txt; mv in.txt moved; cat moved'
    assert node.output_of(command, inputs=str(fetched.parent)) == "given.\n"

    assert not fetched.exists()
    assert node.output_of('ls -A "$TICKWORK_INPUTS"') == ""
    assert "cannot be given" in node.run("true", inputs=str(fetched.parent)).error


@pytest.fixture
def left(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def collect(left, uid=None):
    collection = Collection(Spool(left.parent, "t"), uid or os.geteuid(), Masker([])).take(
        str(left)
    )
    return in_spool(collection.spool), collection


@needs_root
def test_root_takes_only_what_the_tasks_user_could_read(left):
    (secret := left.parent / "secret").write_text("root's")
    secret.chmod(0o640)
    os.link(secret, left / "hard-link")
    (left / "closed").mkdir(mode=0o700)
    (left / "closed" / "inside").write_text("root's")
    os.mknod(left / "device", stat.S_IFCHR | 0o666, os.makedev(1, 5))
    (left / "from-a-container").write_text("public")
    (left / "from-a-container").chmod(0o644)
    os.chown(left, 12345, 12345)

    found, collection = collect(left, uid=12345)

    assert found == {"from-a-container": b"public"}
    assert collection.error.startswith("closed is another user's")
    assert collection.notice.endswith(": device")


@pytest.mark.parametrize(
    ("module", "limit", "words"),
    [
        (artifact_rules, "MOST_FILES", "more than 1,000 files"),
        (artifact_rules, "MOST_BYTES", "exceed 5 GiB"),
        (artifact_rules, "LONGEST_NAME", "is too long"),
        (artifacts, "MOST_ENTRIES", "files, folders and links"),
    ],
)
def test_past_a_limit_what_fits_is_kept(left, monkeypatch, module, limit, words):
    for name in ("a", "b", "ccc"):
        (left / name).write_text("x")
    monkeypatch.setattr(module, limit, 2)

    found, collection = collect(left)

    assert len(found) == 2
    assert words in collection.error


def test_a_secret_is_noticed_wherever_it_stands_and_no_byte_is_changed(tmp_path):
    secret = "hunter2-hörse-battery".encode()
    with_it = {f"at-{n}": b"\n" * n + secret for n in range(65_536 - 22, 65_537, 3)}
    with_it |= {
        f"wrapped-{n}": base64.encodebytes(bytes(n) + secret) for n in range(48_480, 48_520, 5)
    }
    with_it["binary"] = b"\xff\0" * 100_000 + secret + b"\xfe"
    files = with_it | {"clean": secret[:-1] * 9000, "empty": b""}
    (left := tmp_path / "left").mkdir()
    for name, content in (files | {secret.decode(): b""}).items():
        (left / name).write_bytes(content)

    taken = Collection(Spool(tmp_path, "t"), os.geteuid(), Masker([secret.decode()])).take(
        str(left)
    )

    assert in_spool(taken.spool) == files
    assert {file.name for file in taken.spool.files() if file.holds_secret} == with_it.keys()
    assert taken.error == "the name of one holds the value of a secret"


def zipped(content, name="a", method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr("first", "hello")
        archive.writestr(name, content)
    return file.getvalue()


def test_a_compressed_file_is_searched_or_else_taken_to_hold_a_secret(tmp_path, monkeypatch):
    monkeypatch.setattr(file_search, "MOST_UNPACKED", 1_000_000)
    monkeypatch.setattr(file_search, "_LARGEST_READ", 200_000)
    secret, text = "hunter2-horse", b"all is well\n" * 10_000
    with zipfile.ZipFile(many := io.BytesIO(), "w") as archive:
        for number in range(5000):
            archive.writestr(str(number), "")
    clean = [text, b"", gzip.compress(text), zipped(text)]
    suspect = [
        gzip.compress(text + secret.encode()),
        gzip.compress(text) + gzip.compress(secret.encode()),
        zipped(text + secret.encode()),
        zipped(text, name=secret),
        *(bz2.compress(text), lzma.compress(text), zipped(text, method=zipfile.ZIP_BZIP2)),
        gzip.compress(bytes(1024) + gzip.compress(text)),  # As in a tar.
        *(gzip.compress(text)[:-9], zipped(text)[:-30], gzip.compress(text * 10), many.getvalue()),
    ]

    def verdict(content, secrets):
        (path := tmp_path / "file").write_bytes(content)
        return file_search.FileSearch(Masker(secrets)).may_hold_secret(path)

    assert [verdict(each, [secret]) for each in clean] == [False] * len(clean)
    assert [verdict(each, [secret]) for each in suspect] == [True] * len(suspect)
    assert not any(verdict(each, []) for each in suspect)


def test_a_result_that_finds_no_room_beside_its_artifacts_goes_without_them(tmp_path):
    collection = Collection(Spool(tmp_path, "token"), None, Masker([]))
    collection.add_output("items", "a")
    (collection.spool.folder / "ended.json").symlink_to("/dev/full")

    ended = collection.added_to(Ended(token="token", ending="exited", started_at=0, ended_at=0), "")

    assert (ended.has_artifacts, ended.artifacts_error) == (False, "No space left on device")
    assert not collection.spool.folder.exists()
