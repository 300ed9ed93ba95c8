"""Tickwork's settings, read from the environment. Importing this does not set Django up."""

import math
import os
import secrets
import socket
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from django.core.exceptions import ImproperlyConfigured

DEFAULT_ADDRESS = "http://127.0.0.1:8000"
LOOPBACK_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
EVERY_INTERFACE = ("0.0.0.0", "[::]", "")


@dataclass(frozen=True)
class Timing:
    """How quickly a node's silence is noticed, in seconds."""

    heartbeat: float
    lease: float
    max_silence: float


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def home() -> Path:
    """This machine's data folder, made private on first use."""
    folder = Path(variable("TICKWORK_HOME") or "~/.local/share/tickwork").expanduser().absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot use {folder} as the data folder (TICKWORK_HOME): {error.strerror}."
        ) from None
    return folder


def url_setting(name: str, schemes: tuple[str, ...], example: str) -> SplitResult | None:
    if not (text := variable(name)):
        return None
    try:
        url = urlsplit(text)
        if url.scheme in schemes and url.hostname and url.port != 0 and not url.fragment:
            return url
    except ValueError:
        pass
    # The value is left out because it may hold a password.
    raise ImproperlyConfigured(
        f"{name} must look like {example}, with any special character percent-encoded."
    )


def redis_url() -> str | None:
    url = url_setting("TICKWORK_REDIS_URL", ("redis", "rediss"), "redis://host:6379/0")
    return url.geturl() if url else None


def secret_key() -> str:
    if key := variable("TICKWORK_SECRET_KEY"):
        return key
    if variable("TICKWORK_DATABASE_URL"):
        raise ImproperlyConfigured(
            "TICKWORK_SECRET_KEY is required with MySQL, and must be the same on every node. "
            "Make one with: python3 -c 'import secrets; print(secrets.token_urlsafe(48))'"
        )
    return _kept_key(home() / "secret_key")


def _kept_key(path: Path) -> str:
    if not path.exists():
        # Roles that start together must agree, so the file appears whole, and only once.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()


def secret_key_fallbacks() -> list[str]:
    keys = variable("TICKWORK_SECRET_KEY_FALLBACKS").split(",")
    return [key.strip() for key in keys if key.strip()]


def timing() -> Timing:
    heartbeat = _seconds("TICKWORK_HEARTBEAT", 2)
    lease = _seconds("TICKWORK_LEASE", 15)
    max_silence = _seconds("TICKWORK_MAX_SILENCE", max(300, lease))
    if lease < 2 * heartbeat:
        raise ImproperlyConfigured(
            f"TICKWORK_LEASE ({lease:g}) must be at least twice TICKWORK_HEARTBEAT "
            f"({heartbeat:g}), or one slow heartbeat would freeze every task."
        )
    if max_silence < lease:
        raise ImproperlyConfigured(
            f"TICKWORK_MAX_SILENCE ({max_silence:g}) must be at least TICKWORK_LEASE ({lease:g})."
        )
    return Timing(heartbeat, lease, max_silence)


def _seconds(name: str, default: float) -> float:
    text = variable(name)
    try:
        seconds = float(text or default)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise ImproperlyConfigured(f"{name} must be a number of seconds above 0, not {text!r}.")
    return seconds


def public_url() -> SplitResult | None:
    return url_setting("TICKWORK_PUBLIC_URL", ("http", "https"), "https://tickwork.example.com")


def remember_address(bind: str) -> None:
    """Record where the console listens, so that other commands can print links to it."""
    host, _, port = bind.rpartition(":")
    if host in EVERY_INTERFACE:
        host = socket.gethostname()
    (home() / "address").write_text(f"http://{host}:{port}")


def console_url() -> str:
    if url := public_url():
        return f"{url.scheme}://{url.netloc}"
    try:
        return (home() / "address").read_text() or DEFAULT_ADDRESS
    except FileNotFoundError:
        return DEFAULT_ADDRESS


def allowed_hosts(bind: str = "127.0.0.1:8000") -> list[str]:
    """The names that a console bound to this address answers to."""
    bound = bind.rpartition(":")[0]
    if url := public_url():
        public = f"[{url.hostname}]" if ":" in str(url.hostname) else str(url.hostname)
        return [public, bound, *LOOPBACK_HOSTS]
    return ["*"] if bound in EVERY_INTERFACE else [bound, *LOOPBACK_HOSTS]
