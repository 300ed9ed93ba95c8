"""Archives as people make them, and as they should not."""

import gzip
import io
import os
import random
import struct
import subprocess
import tarfile
import tracemalloc
import zipfile
import zlib

import pytest

from tests.support.bundles import FOLDER, Special, link, tar_of, zip_of
from tickwork.bundles import archives, folders, rules
from tickwork.bundles.files import Files
from tickwork.common.errors import Invalid, TooLarge

APPLE_DOUBLE = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X"


def read(archive):
    with Files() as files:
        archives.read(io.BytesIO(archive), files)
        return shown(files)


def shown(files):
    return {
        entry.path: (entry.kind, b"".join(files.read(entry)) if entry.sha256 else entry.target)
        for entry in files.entries
    }


def refusal(archive, kind=Invalid):
    with pytest.raises(kind) as raised:
        read(archive)
    return str(raised.value)


@pytest.fixture
def etl(tmp_path):
    folder = tmp_path / "etl"
    (folder / "lib").mkdir(parents=True)
    (folder / "run").write_bytes(b"#!/bin/sh\r\necho hi\r\n")
    (folder / "tool").write_bytes(b"plain, with the run bit")
    (folder / "tool").chmod(0o755)
    (folder / "lib" / ("größe 日本" + "x" * 150 + ".csv")).write_bytes(b"\xef\xbb\xbfa,b\r\n")
    (folder / "lib" / "empty.py").touch()
    os.link(folder / "run", folder / "lib" / "again")
    (folder / "lib" / "up").symlink_to("../run")
    with (folder / "holes").open("wb") as file:
        file.seek(100_000)
        file.write(b"end")
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "zip -qry ../x .",
        "cd .. && zip -qry x etl",
        "zip -qry -fz ../x .",
        "tar czf ../x.tgz .",
        "tar czf ../x.tgz *",
        "cd .. && tar -S --format=posix -czf x.tgz ./etl",
        "cd .. && tar -S -cf x.tar etl",
        "{git} && git archive -o ../x.zip HEAD",
        "{git} && git archive --prefix=etl-main/ -o ../x.tar.gz HEAD",
        "{git} && cd .. && zip -qry x etl",
    ],
)
def test_each_tool_gives_the_folders_own_tree(etl, command):
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm a"
    subprocess.run(command.format(git=git), shell=True, cwd=etl, check=True)
    [archive] = etl.parent.glob("x.*")

    with Files() as files:
        folders.read(etl, files)
        expected = shown(files)

    assert read(archive.read_bytes()) == expected
    assert expected["run"] == expected["lib/again"] == ("program", b"#!/bin/sh\necho hi\n")
    assert (expected["tool"][0], expected["lib/up"]) == ("program", ("link", "../run"))


def test_what_a_mac_adds_is_left_out():
    files = {
        "._etl": APPLE_DOUBLE,
        ".DS_Store": "x",
        "__MACOSX/etl/._cafe\u0301.txt": APPLE_DOUBLE,
        "etl/._cafe\u0301.txt": APPLE_DOUBLE,
        "etl/cafe\u0301.txt": "a",
        "etl/._mine": "b",
    }
    expected = {"caf\u00e9.txt": ("file", b"a"), "._mine": ("file", b"b")}

    assert read(zip_of(files)) == read(tar_of(files)) == expected


def test_only_one_folder_that_encloses_everything_is_dropped():
    assert list(read(zip_of({"a/b/c": ""}))) == ["b/c"]
    assert list(read(zip_of({"a/c": "", "b/": ""}))) == ["a/c", "b"]
    assert list(read(zip_of({"alone": ""}))) == ["alone"]
    assert list(read(tar_of({".": FOLDER, "./src/c": ""}))) == ["src/c"]


def test_backslashes_separate_folders():
    found = read(zip_of({"etl\\lib\\a.py": "a", "etl\\out\\": ""}))

    assert found == {"lib/a.py": ("file", b"a"), "out": ("folder", "")}


@pytest.mark.parametrize("encoding", ["utf-8", "cp437", "cp850"])
def test_a_name_without_the_utf8_flag(encoding):
    raw = "größe.txt".encode(encoding)
    archive = zip_of({"?" * len(raw): "a"}).replace(b"?" * len(raw), raw)

    assert list(read(archive)) == ["größe.txt"]


def test_a_name_in_an_extra_field():
    raw, info, buffer = "файл".encode("cp866"), zipfile.ZipInfo("????"), io.BytesIO()
    info.extra = struct.pack("<HHBL", 0x7075, 13, 1, zlib.crc32(raw)) + "файл".encode()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(info, "a")

    assert list(read(buffer.getvalue().replace(b"????", raw))) == ["файл"]


@pytest.mark.parametrize(
    ("name", "saved", "kind", "stored"),
    [
        ("run", b"\xef\xbb\xbf#!/bin/sh\r\ntrue\r\n", "program", b"#!/bin/sh\ntrue\n"),
        ("a.py", b"#!/usr/bin/env python3\r\n", "program", b"#!/usr/bin/env python3\n"),
        ("lib.SH", b"a=1\r\n", "program", b"a=1\n"),
        ("run", "#!/bin/sh\r\né\r\n".encode("utf-16"), "program", "#!/bin/sh\né\n".encode()),
        ("a.py", "print(1)\r\n".encode("utf-16"), "file", b"print(1)\n"),
        ("tool", b"\x7fELF\r\n\0", "program", None),
        ("install.sh", b"#!/bin/sh\r\nexit\r\n\0\1", "program", None),
        ("a.py", b"\xef\xbb\xbfprint(1)\r\n", "file", None),
        ("a.csv", b"\xef\xbb\xbfa,b\r\n", "file", None),
        ("a.tsv", "a\tb\r\n".encode("utf-16"), "file", None),
        ("expected.txt", b"#!/bin/sh\r\n", "file", None),
        ("genes.gtf", b"#!genome-build 38\r\n", "file", None),
    ],
)
def test_scripts_are_mended_and_data_is_not(name, saved, kind, stored):
    assert read(zip_of({name: saved})) == {name: (kind, stored or saved)}


def test_links_that_stay_inside_are_kept():
    links = {"a/b/top": link("../.."), "c": link("a/b/top/a/../f"), "later": link("out/made")}

    assert read(tar_of({"f": "", **links}))["c"] == ("link", "a/b/top/a/../f")


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"../x": ""}, "'../x' leaves the bundle"),
        ({"a/../../x": ""}, "leaves the bundle"),
        ({"..\\x": ""}, "leaves the bundle"),
        ({"/etc/x": ""}, "leaves the bundle"),
        ({"C:\\x": ""}, "leaves the bundle"),
        ({"__MACOSX/../../x": ""}, "leaves the bundle"),
        ({"l": link("/etc/passwd")}, "The link 'l' leaves the bundle"),
        ({"a/l": link("../../x")}, "The link 'a/l' leaves the bundle"),
        ({"a/top": link(".."), "l": link("a/top/..")}, "The link 'l' leaves the bundle"),
        ({"here": link("."), "l": link("here/../x")}, "The link 'l' leaves the bundle"),
        ({"a": link("b"), "b": link("a")}, "in a circle"),
        ({"l": link("."), "l/x": ""}, "'l' is a link, and also a folder"),
        ({"f/x": ""}, "'f' is a file, and also a folder"),
        ({"l": Special(tarfile.LNKTYPE, "/etc/passwd")}, "leaves the bundle"),
        ({"l": Special(tarfile.LNKTYPE, "nowhere")}, "which is not there"),
        ({"a/b/l": link("../.."), "l": Special(tarfile.LNKTYPE, "a/b/l")}, "leaves the bundle"),
        ({"null": Special(tarfile.CHRTYPE)}, "'null' is a device"),
        ({"pipe": Special(tarfile.FIFOTYPE)}, "'pipe' is a device, a pipe"),
        ({"./f": "other"}, "'f' is there twice"),
        ({"e\u0301": "", "\u00e9": ""}, "is there twice"),
        ({"\udce9": ""}, "is not UTF-8"),
        ({"x" * 256: ""}, "more than 255 bytes"),
        ({"a/" * 64 + "x": ""}, "folders deep"),
    ],
)
def test_a_bad_member_is_named(files, problem):
    assert problem in refusal(tar_of({"f": "", **files}))


def test_a_link_is_judged_once_the_enclosing_folder_is_gone():
    assert "leaves the bundle" in refusal(tar_of({"etl/f": "", "etl/l": link("../etl/f")}))


def test_what_cannot_be_read_says_why(tmp_path):
    (tmp_path / "a").write_text("secret")
    subprocess.run(["zip", "-qP", "password", "x.zip", "a"], cwd=tmp_path, check=True)

    assert "encrypted" in refusal((tmp_path / "x.zip").read_bytes())
    assert "Deflate" in refusal(zip_of({"a": "b"}, zipfile.ZIP_LZMA))
    for other in (b"", b"echo 1", gzip.compress(b"a,b"), tar_of({"a": "b"}, "w:xz")):
        assert "not a zip or a tar.gz" in refusal(other)
    for empty in (zip_of({}), tar_of({}), tar_of({"etl": FOLDER})):
        assert "no file in it" in refusal(empty)


TWO = {"a": random.Random(1).randbytes(700), "b": "second"}


@pytest.mark.parametrize("whole", [zip_of(TWO), tar_of(TWO), tar_of(TWO, "w")[:3072]], ids=len)
def test_no_part_of_an_archive_passes_for_the_whole(whole):
    assert list(read(whole)) == ["a", "b"]
    for size in [*range(0, len(whole), 64), len(whole) - 1]:
        assert refusal(whole[:size])


def test_a_zip_that_is_cut_short_is_not_taken_for_the_jar_in_it():
    whole = zip_of({"app.jar": zip_of({"Main.class": ""}), "b": ""}, zipfile.ZIP_STORED)

    assert "cut short" in refusal(whole[:-30])


@pytest.mark.parametrize("whole", [zip_of(TWO), tar_of(TWO)], ids=["zip", "tgz"])
def test_a_damaged_byte_is_refused_or_harmless(whole):
    expected = sorted(read(whole).values())
    for place in [*range(60), *range(len(whole) - 170, len(whole))]:
        damaged = whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :]
        try:
            assert sorted(read(damaged).values()) == expected, place
        except (Invalid, TooLarge):
            continue


def test_too_much_is_refused_from_the_headers_in_flat_memory():
    def announcing(size, kind=tarfile.REGTYPE):
        info = tarfile.TarInfo("big")
        info.size, info.type = size, kind
        return gzip.compress(info.tobuf(tarfile.GNU_FORMAT) + bytes(10_000))

    small = zip_of({"big": "12345"}, zipfile.ZIP_STORED)
    tracemalloc.start()

    assert "2 GiB" in refusal(announcing(2**40), TooLarge)
    assert "attributes" in refusal(announcing(2**31, tarfile.XHDTYPE), TooLarge)
    assert "2 GiB" in refusal(small.replace(b"\5\0\0\0\3\0", b"\0\0\0\xf0\3\0"), TooLarge)

    assert tracemalloc.get_traced_memory()[1] < 2 * 1024**2
    tracemalloc.stop()


@pytest.mark.parametrize("make", [zip_of, tar_of])
def test_too_many_are_refused(make, monkeypatch):
    monkeypatch.setattr(rules, "MAX_FILES", 3)
    monkeypatch.setattr(rules, "MAX_MEMBERS", 6)

    assert len(read(make(dict.fromkeys("abc", "")))) == 3
    assert "at most 100,000 files" in refusal(make(dict.fromkeys("abcd", "")), TooLarge)
    assert refusal(make({f".git/{n}": "" for n in range(7)}), TooLarge)


def test_what_is_written_reads_back_the_same():
    tree = {".": FOLDER, "src/é.sh": "true", "src/l": link("é.sh"), "src/out": FOLDER}
    with Files() as files:
        archives.read(io.BytesIO(tar_of(tree)), files)

        assert read(b"".join(archives.write("etl", files.entries, files.read, 0))) == shown(files)
