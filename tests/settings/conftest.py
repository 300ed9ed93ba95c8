import os

import pytest


@pytest.fixture(autouse=True)
def env(monkeypatch, tmp_path):
    """Starts with only a data folder set; call it with more, as in `env(LEASE="5")`."""

    def env(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"TICKWORK_{name}", str(value))

    for name in list(os.environ):
        if name.startswith("TICKWORK_") and not name.startswith("TICKWORK_TEST_"):
            monkeypatch.delenv(name)
    env(HOME=tmp_path / "home")
    return env
