"""The builder's rules for logins, lock files and errors, without an installer at work."""

import netrc
import tomllib
from types import SimpleNamespace

import pytest

from trigger.runner.builder import locks, summaries
from trigger.runner.builder.errors import Failure
from trigger.runner.builder.logins import Logins


@pytest.mark.parametrize(
    ("login", "rest"),
    [
        ("me:plain", "pypi.example.com/simple"),
        ("me:p@ss/w0rd#1", "pypi.example.com/simple"),
        ("me:p@ss", "nexus/simple"),
        ("me:a/b", "nexus:8081"),
        ("me@example.com:plain", "pkgs.example.com/feed@Release/simple"),
        ("me:in @a.b/ variable", "nexus/simple"),
    ],
)
def test_a_login_is_taken_whole_out_of_a_url(login, rest, monkeypatch):
    monkeypatch.setenv("PASSWORD", "in @a.b/ variable")
    monkeypatch.setenv("NETRC", "/nonexistent")
    logins = Logins(str)

    assert logins.take(f"https://{login}@{rest}", is_expanded=True) == f"https://{rest}"
    [(user, _, password)] = netrc.netrc(logins.variables()["NETRC"]).hosts.values()
    assert f"{user}:{password}" == login


def test_git_gets_its_login_as_a_header_and_pip_one_for_each_host():
    logins = Logins(lambda text: text.replace("${TOKEN}", "t/0k"))
    line = logins.take("lib @ git+https://me:${TOKEN}@example.com/lib.git@v1.2")
    assert line == "lib @ git+https://example.com/lib.git@v1.2"
    assert logins.variables()["GIT_CONFIG_KEY_0"] == "http.https://example.com/lib.git.extraHeader"
    assert logins.take("https://example.com:8443/a@b.c") == "https://example.com:8443/a@b.c"

    logins.take("https://one:1@example.com/a")
    with pytest.raises(Failure, match=r"two logins for example\.com"):
        logins.take("https://two:2@example.com/b")


def test_pip_is_given_a_pylocks_packages_with_their_markers_and_hashes(tmp_path):
    (lock := tmp_path / "pylock.toml").write_text("""
        lock-version = "1.0"
        default-groups = ["default"]
        [[packages]]
        name = "apple"
        version = "1"
        marker = '"default" in dependency_groups and "fast" not in extras'
        index = "https://example.com/simple"
        wheels = [{hashes = {sha256 = "ab"}}]
        [[packages]]
        name = "lib"
        vcs = {url = "https://example.com/lib", commit-id = "c0"}
    """)
    indexes = []
    installer = SimpleNamespace(
        read_toml=tomllib.loads, indexes=SimpleNamespace(add_locked=indexes.append)
    )

    assert locks.of_pylock(installer, lock, "").lines == [
        'apple==1 ; python_version >= "0" and python_version >= "0" --hash=sha256:ab',
        "lib @ git+https://example.com/lib@c0",
    ]
    assert indexes == ["https://example.com/simple"]


@pytest.mark.parametrize(
    ("output", "summary"),
    [
        (
            "error: Failed to download `apple==1`\n  cause: Failed to extract archive\n"
            "  cause: failed to write to `/a/files/scratch/b/c.py`: No space left\n\nhint: more",
            "Failed to download `apple==1`: failed to write to `c.py`: No space left",
        ),
        (
            "Collecting apple\nERROR: Could not find a version that satisfies the requirement "
            "pear (from versions: 1, 2)\nERROR: No matching distribution found for pear\n",
            "Could not find a version that satisfies the requirement pear. "
            "No matching distribution found for pear",
        ),
        (
            "Collecting apple\nCollecting pear==1\n  error: subprocess-exited-with-error\n",
            "Failed to build pear==1",
        ),
    ],
)
def test_a_summary_names_the_package_and_the_cause(output, summary):
    assert summaries.of(output) == summary
