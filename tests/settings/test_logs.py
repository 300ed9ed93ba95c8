import pytest
from django.core.exceptions import ImproperlyConfigured

from settings import logs


def config(is_terminal=False):
    return logs.logging_config("trigger", is_terminal=is_terminal)


@pytest.mark.parametrize("name", ["LOG_FORMAT", "LOG_LEVEL"])
def test_an_unknown_choice_is_refused(env, name):
    env(**{name: "loud"})

    with pytest.raises(ImproperlyConfigured, match=f"TICKWORK_{name} must be one of"):
        config()


def test_debug_leaves_libraries_quiet(env):
    env(LOG_LEVEL="Debug")

    assert config()["loggers"]["trigger"]["level"] == "DEBUG"
    assert config()["root"]["level"] == "WARNING"


def test_a_terminal_gets_the_lines_of_runs_only_if_asked(env):
    assert config(is_terminal=True)["loggers"]["tickwork.activity"]["level"] == "WARNING"
    env(LOG_LEVEL="info")
    assert config(is_terminal=True)["loggers"]["tickwork.activity"]["level"] == "INFO"


def test_the_installations_secrets_are_masked(env):
    env(SECRET_KEY="k" * 50, SECRET_KEY_FALLBACKS=f"{'o' * 50},short", METRICS_TOKEN="m" * 30)

    assert set(config()["formatters"]["line"]["secrets"]) >= {"k" * 50, "o" * 50, "m" * 30}
    assert "short" not in config()["formatters"]["line"]["secrets"]


def test_the_metrics_token_has_no_default_and_must_be_long(env):
    assert logs.metrics_tokens() == []
    env(METRICS_TOKEN=f"{'a' * 24}, {'b' * 24},")
    assert logs.metrics_tokens() == ["a" * 24, "b" * 24]
    env(METRICS_TOKEN="hunter2")
    with pytest.raises(ImproperlyConfigured, match="at least 24") as refusal:
        logs.metrics_tokens()
    assert "hunter2" not in str(refusal.value)
