"""How the roles are watched: what they log, and the token that reads their metrics."""

import os
import sys

from django.core.exceptions import ImproperlyConfigured

from settings.environment import checked, variable
from tickwork.common import node_settings

_ROLES = ("trigger", "monitor", "web", "worker")
_SHORTEST_TOKEN = 24
_SHORTEST_MASKED = 12  # To mask a shorter one would blot out ordinary words.


def _listed(name: str) -> list[str]:
    return [part.strip() for part in variable(name).split(",") if part.strip()]


def metrics_tokens() -> list[str]:
    tokens = _listed("TICKWORK_METRICS_TOKEN")
    if any(len(token) < _SHORTEST_TOKEN or not token.isascii() for token in tokens):
        raise ImproperlyConfigured(
            f"TICKWORK_METRICS_TOKEN must have at least {_SHORTEST_TOKEN} ASCII characters. "
            "Make one with: python3 -c 'import secrets; print(secrets.token_urlsafe(32))'"
        )
    return tokens


def _own_secrets() -> list[str]:
    ours = [name for name in os.environ if name.startswith("TICKWORK_")]
    secret = [name for name in ours if "SECRET" in name or "TOKEN" in name]
    return [text for name in secret for text in _listed(name) if len(text) >= _SHORTEST_MASKED]


def logging_config(command: str, *, is_terminal: bool) -> dict[str, object]:
    level = checked(node_settings.log_level)
    # In a terminal, a line for every run would scroll away the link that `up` has printed.
    is_brief = is_terminal and not variable("TICKWORK_LOG_LEVEL")
    line = {
        "()": "tickwork.common.log_lines.Formatter",
        "role": command if command in _ROLES else "command",
        "as_json": checked(node_settings.logs_as_json),
        "secrets": _own_secrets(),
    }
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": line},
        "handlers": {"stderr": {"class": "tickwork.common.log_lines.Handler", "formatter": "line"}},
        # Libraries stay quiet even at `debug`, where they would print URLs and SQL with its values.
        "root": {"handlers": ["stderr"], "level": "ERROR" if level == "ERROR" else "WARNING"},
        "loggers": {
            "django": {"handlers": [], "level": "ERROR"},
            **{name: {"level": level} for name in ("tickwork", "trigger", "monitor", "webui")},
            "tickwork.activity": {"level": "WARNING" if is_brief else level},
        },
    }


LOGGING = logging_config("".join(sys.argv[1:2]), is_terminal=os.isatty(2))
TICKWORK_METRICS_TOKENS = metrics_tokens()
