import codecs
import os

import pytest

from tickwork.common.errors import Invalid
from trigger.options import from_flags

CLEAN = '# Proxies\nA=1\n\nexport B="two words" # why\nC=\'$A "é"\'\nD=\nE=x=y#z\nF="one\ntwo"\n'
VARIABLES = {"A": "1", "B": "two words", "C": '$A "é"', "D": "", "E": "x=y#z", "F": "one\ntwo"}


def read(tmp_path, content):
    path = tmp_path / "tasks.env"
    path.write_bytes(content)
    return from_flags(env_file=str(path)).env


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.rstrip().encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-16"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    ],
    ids=["clean", "no last newline", "Notepad", "CR", "UTF-16", "UTF-16 BE"],
)
def test_an_env_file_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == VARIABLES


def test_an_env_file_has_the_quotes_and_comments_of_dotenv(tmp_path):
    lines = [r'A = "a\tb\"\d"#c', r"'B'='it\'s\n'", "C= # none", "D=#1 # one", "export=a 'b' "]
    assert read(tmp_path, "\n".join(lines).encode()) == (
        {"A": 'a\tb"\\d', "B": "it's\\n", "C": "", "D": "#1", "export": "a 'b'"}
    )


def test_an_env_file_can_extend_a_path(tmp_path):
    found = read(
        tmp_path, b"PATH=/opt/bin:$PATH\nLD_LIBRARY_PATH=${LD_LIBRARY_PATH}:/opt/lib\nA=$A"
    )
    assert found["PATH"].startswith("/opt/bin:/usr/local/sbin:")
    assert (found["LD_LIBRARY_PATH"], found["A"]) == ("/opt/lib", "$A")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"A=1\n\n\nhunter2\n", "line 4 is not NAME=value"),
        (b"A=1\nB='hunter2\n", "line 2 is not NAME=value"),
        (b"MY-NAME=hunter2", "line 1 is not NAME=value"),
        (b"A=hunter2\0", "line 1 is not NAME=value"),
        (b"A=1\nB=hunter2\xe9", "line 2 is not UTF-8"),
        (b"TICKWORK_SECRET_KEY=hunter2", "line 1 sets TICKWORK_SECRET_KEY"),
        (b"#" * 300_000, "at most 256 KiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_env_file_is_refused_by_line_and_shows_no_value(tmp_path, content, message):
    with pytest.raises(Invalid, match=message) as refusal:
        read(tmp_path, content)

    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("flags", "flag"),
    [
        ({"name": "../up"}, "--name"),
        ({"name": ""}, "--name"),
        ({"groups": ["a b"]}, "--group"),
        ({"slots": 0}, "--slots"),
        ({"allowed_users": ["no-such-user"]}, "--allow-user"),
        ({"env_file": "/no/such/file"}, "--env-file"),
    ],
)
def test_a_bad_flag_is_named(flags, flag):
    with pytest.raises(Invalid) as refusal:
        from_flags(**flags)

    assert list(refusal.value.problems) == [flag]


def test_only_root_can_allow_another_user(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1)

    with pytest.raises(Invalid, match="Only a node that root starts"):
        from_flags(allowed_users=["nobody"])


def test_the_defaults_never_allow_root():
    options = from_flags()

    assert options.groups == ["default"]
    assert "root" not in options.allowed_users
