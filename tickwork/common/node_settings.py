"""The settings that an agent shares with a trigger. It reads them without Django."""

from __future__ import annotations

import os
from pathlib import Path

from tickwork.common.errors import Misconfigured


def logs_as_json() -> bool:
    return _choice("TICKWORK_LOG_FORMAT", ("text", "json"), "text") == "json"


def log_level() -> str:
    return _choice("TICKWORK_LOG_LEVEL", ("debug", "info", "warning", "error"), "info").upper()


def journal_days() -> int:
    return _whole("TICKWORK_JOURNAL_DAYS", 14, "days")


def journal_mib() -> int:
    return _whole("TICKWORK_JOURNAL_MIB", 1024, "MiB")


def caches() -> Path:
    return Path(os.environ.get("TICKWORK_CACHE_DIR", "").strip() or "/var/cache/tickwork")


def cache_mib() -> int:
    return _whole("TICKWORK_CACHE_MIB", 10240, "MiB")


def build_seconds() -> int:
    if not (seconds := _whole("TICKWORK_BUILD_SECONDS", 1800, "seconds")):
        raise Misconfigured("TICKWORK_BUILD_SECONDS must be above 0.")
    return seconds


def drain_seconds() -> int | None:
    name = "TICKWORK_DRAIN_SECONDS"
    return _whole(name, 0, "seconds") if os.environ.get(name, "").strip() else None


def _choice(name: str, choices: tuple[str, ...], default: str) -> str:
    if (text := os.environ.get(name, "").strip().lower() or default) not in choices:
        raise Misconfigured(f"{name} must be one of {', '.join(choices)}, not {text!r}.")
    return text


def _whole(name: str, default: int, unit: str) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not (text.isascii() and text.isdigit() and len(text) <= 9):
        raise Misconfigured(f"{name} must be a whole number of {unit}, not {text[:40]!r}.")
    return int(text)
