import json
import subprocess
from pathlib import Path

from tests.support.cluster import tickwork
from tests.support.secrets import set_secret
from tests.support.up import Up
from tickwork.core.definitions import secrets

EXAMPLE = json.loads((Path(__file__).parents[3] / "examples/licence-check.json").read_text())


def rotate():
    return subprocess.run(tickwork("secrets", "rotate"), capture_output=True, text=True, timeout=60)


def test_a_generated_key_is_replaced_while_everything_runs(tmp_path):
    key, old_keys = tmp_path / "home/secret_key", tmp_path / "home/old_secret_keys"
    with Up(tmp_path) as up:
        up.api("PUT", "/projects/default/secrets/LICENCE_KEY", json={"value": "hunter2-horse"})
        first_key = key.read_text()

        said = up.command("secrets", "rotate").stdout

        assert "1 of 1 were changed" in said
        assert str(old_keys) in said
        assert old_keys.read_text().split() == [first_key] != key.read_text().split()
        assert key.stat().st_mode & 0o777 == old_keys.stat().st_mode & 0o777 == 0o600
        old_keys.unlink()
        up.await_output(up.start_run("check", **EXAMPLE), "The key *** has 13 characters")
        up.api("PUT", "/projects/default/secrets/LATER", json={"value": "hunter2-later"})
        assert "2 of 2 were changed" in up.command("secrets", "rotate").stdout

        key.write_text("wrong")
        old_keys.unlink()
        assert up.command("secrets", "rotate").returncode == 1
        assert key.read_text() == "wrong"
    for path in tmp_path.rglob("*"):
        assert not path.is_file() or b"hunter2" not in path.read_bytes(), path


def test_the_command_says_what_is_missing_and_when_the_old_key_can_go(project, monkeypatch):
    monkeypatch.setenv("TICKWORK_SECRET_KEY", "old")
    set_secret("A", "value")
    monkeypatch.setenv("TICKWORK_SECRET_KEY", "new")
    refused = rotate()
    assert refused.returncode == 1
    assert refused.stderr.startswith("Error: Nothing was changed")

    monkeypatch.setenv("TICKWORK_SECRET_KEY_FALLBACKS", "old")
    assert "The old key can go once" in rotate().stdout
    assert "no secret needs TICKWORK_SECRET_KEY_FALLBACKS" in rotate().stdout

    monkeypatch.delenv("TICKWORK_SECRET_KEY_FALLBACKS")
    assert secrets.reveal(project.pk, ["A"]) == {"A": "value"}
