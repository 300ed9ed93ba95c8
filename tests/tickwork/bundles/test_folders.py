import hashlib
import os
import subprocess

import pytest

from tickwork.bundles import folders
from tickwork.bundles.files import Files
from tickwork.bundles.manifest import Entry, Manifest, Pack
from tickwork.bundles.unpacking import unpack
from tickwork.common.errors import Invalid

PATHS = [
    *("a.py", "a.log", "keep.log", ".env", "build", "#odd", "sp ace", "é.tmp", "b1", "bx"),
    *("data/a.csv", "data/keep.py", "data/deep/b.py", "keep/a.log", "keep/b.py"),
    *("src/build/a.py", "src/a.log", "src/data", "src/deep/er/a.py"),
]
# The files at the repository's top, in the bundle's folder, and in its `src`.
IGNORE_FILES = [
    ("*.log\n.env\n", "!keep.log\nbuild/\n", "!a.log\n"),
    ("/jobs/etl/data/\n/a.py\n", "/build\n", "/deep\n"),
    ("*.log\n", "!keep/\n!src\n", ""),
    ("", "*\n!*/\n!*.py\n", ""),
    ("", "data/*\n!data/keep.py\n", ""),
    ("", "data/**\n!data/keep.py\nsrc/**/a.py\n", ""),
    ("", "data/\n!data/keep.py\n**/er\n", ""),
    ("", "\ufeff\\#odd\r\nsp ace  \r\n# a.py\r\né.*\r\nb[0-9]\r\n?.log\r\n[\r\n", ""),
]


def fill(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())


def paths_of(folder, **options):
    with Files() as files:
        folders.read(folder, files, **options)
        return [entry.path for entry in files.entries]


def kept_by_git(folder):
    command = ["git", "-c", "core.excludesFile=", "ls-files", "-oz", "--exclude-standard"]
    return sorted(subprocess.check_output(command, cwd=folder, text=True).split("\0")[:-1])


def repository(top, outer, own, inner):
    """Return the bundle's folder."""
    subprocess.run(["git", "init", "-q", top], check=True)
    fill(top, {".gitignore": outer})
    fill(top / "jobs/etl", dict.fromkeys(PATHS, "") | {".gitignore": own, "src/.gitignore": inner})
    return top / "jobs/etl"


@pytest.mark.parametrize("texts", IGNORE_FILES)
def test_a_folder_leaves_out_what_git_does(tmp_path, texts):
    folder = repository(tmp_path, *texts)

    assert paths_of(folder) == kept_by_git(folder)


def test_a_folder_that_is_itself_ignored_can_be_a_bundle(tmp_path):
    files = {".git/config": "", ".gitignore": "target/\n*.jar\n.env", "target/app.jar": ""}
    fill(tmp_path, files | {"target/.env": ""})

    with pytest.raises(Invalid, match="no file that is not ignored"):
        paths_of(tmp_path / "target")
    fill(tmp_path, {".tickworkignore": "!*.jar\n.*ignore", "target/.gitignore": "app.*"})

    assert paths_of(tmp_path / "target") == ["app.jar"]


def test_outside_a_repository_the_rules_count_from_the_file_that_names_it(tmp_path):
    fill(tmp_path, {".gitignore": "a", "x/.gitignore": "b", "x/etl/a": "", "x/etl/b": ""})

    assert paths_of(tmp_path / "x/etl", named_in=tmp_path / "x") == ["a"]


def test_an_empty_folder_is_kept_and_what_no_job_needs_is_not(tmp_path):
    fill(tmp_path, {"a": "", "sub/.git": "gitdir: x", "sub/b": "", "__pycache__/a.pyc": ""})
    (tmp_path / "out").mkdir()

    assert paths_of(tmp_path) == ["a", "out", "sub/b"]


def test_a_pipe_and_a_link_to_elsewhere_are_refused(tmp_path):
    fill(tmp_path, {"one/a": "", "two/a": ""})
    os.mkfifo(tmp_path / "one/pipe")
    (tmp_path / "two/lib").symlink_to("../one")

    with pytest.raises(Invalid, match="'pipe' is a device, a pipe"):
        paths_of(tmp_path / "one")
    with pytest.raises(Invalid, match="'lib' leaves the bundle"):
        paths_of(tmp_path / "two")


def test_unpacking_writes_the_tree_and_checks_each_file(tmp_path):
    def entry(path, kind, data):
        return Entry(path, kind, len(data), hashlib.sha256(data).hexdigest())

    entries = [entry("a/run", "program", b"true"), Entry("b", "link", target="a/run")]
    entries += [entry("c", "file", b""), Entry("d/e", "folder"), entry("f", "file", b"data")]
    manifest = Manifest.parse(Manifest(entries, [Pack("1", 3), Pack("2", 5)]).write())
    good, bad = tmp_path / "good", tmp_path / "bad"
    good.mkdir()
    bad.mkdir()

    unpack(manifest, lambda pack: {"1": [b"tru"], "2": [b"ed", b"", b"ata"]}[pack.sha256], good)

    assert [(good / name).read_bytes() for name in "bcf"] == [b"true", b"", b"data"]
    assert [os.access(good / name, os.X_OK) for name in ("b", "f", "d/e")] == [True, False, True]
    with pytest.raises(ValueError, match="f does not have the content"):
        unpack(manifest, lambda pack: {"1": [b"tru"], "2": [b"edat"]}[pack.sha256], bad)
