"""Tickwork's settings, read from the environment. Importing this does not set Django up."""

import math
import os
import re
import secrets
import socket
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import SplitResult, parse_qsl, urlsplit

from django.core.exceptions import ImproperlyConfigured

from tickwork.common import atomic_file, data_folder
from tickwork.common.errors import Misconfigured

T = TypeVar("T")

DEFAULT_ADDRESS = "http://127.0.0.1:8000"
LOOPBACK_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
EVERY_INTERFACE = ("0.0.0.0", "[::]", "")
REDIS_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
LONGEST_TIMING = 7 * 24 * 3600
PATH_RULE = "Its path may have letters, digits and . _ ~ -, with one slash between the parts."
# A node answers these without the public path too, so it must be able to tell the two apart.
_ASKED_DIRECTLY = ("/api/v1/", "/gateway/v1/", "/healthz/", "/metrics/")
_CONTAINER_ID = re.compile("[0-9a-f]{12}")  # The host name that Docker and Podman make up.


@dataclass(frozen=True)
class Timing:
    """How quickly a node's silence is noticed, in seconds."""

    heartbeat: float
    lease: float
    max_silence: float


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def checked(read: Callable[[], T]) -> T:
    """For a setting that is read without Django, as an agent has it too."""
    try:
        return read()
    except Misconfigured as error:
        raise ImproperlyConfigured(str(error)) from None


def home() -> Path:
    return checked(data_folder.prepare)


def url_setting(
    name: str, schemes: tuple[str, ...], example: str, *, needs_host: bool = True
) -> SplitResult | None:
    if not (text := variable(name)):
        return None
    try:
        url = urlsplit(text)
        # A password with a bare '/', '?' or '#' spills into the parts that follow the host.
        spilled = url.fragment or "@" in url.path + url.query
        has_host = url.hostname or not needs_host
        if url.scheme in schemes and has_host and url.port != 0 and not spilled:
            return url
    except ValueError:
        pass
    # The value is left out because it may hold a password.
    raise ImproperlyConfigured(
        f"{name} must look like {example}, with any special character percent-encoded."
    )


def check_options(
    name: str, options: dict[str, str], known: tuple[str, ...], files: tuple[str, ...]
) -> None:
    """Refuse a URL's option that is not known, or that should name a file and does not."""
    for option, value in options.items():
        if option not in known:
            choice = f"it may have {', '.join(known)}" if known else "without TLS it takes none"
            raise ImproperlyConfigured(f"{name} has the unknown option {option!r}; {choice}.")
        # Not Path.is_file, which raises in a closed folder.
        if option in files and not os.path.isfile(value):  # noqa: PTH113
            raise ImproperlyConfigured(f"{name}: {option} {value!r} is not a file.")


def redis_url() -> str | None:
    name, example = "TICKWORK_REDIS_URL", "redis://host:6379/0"
    if not (url := url_setting(name, ("redis", "rediss"), example)):
        return None
    if not re.fullmatch(r"/?[0-9]*", url.path):
        raise ImproperlyConfigured(f"{name} must end in a database's number, as in {example}")
    known = REDIS_TLS_FILES if url.scheme == "rediss" else ()
    check_options(name, dict(parse_qsl(url.query, keep_blank_values=True)), known, files=known)
    return url.geturl()


def secret_key() -> str:
    if key := variable("TICKWORK_SECRET_KEY"):
        return key
    if variable("TICKWORK_DATABASE_URL"):
        raise ImproperlyConfigured(
            "TICKWORK_SECRET_KEY is required with MySQL, and must be the same on every node. "
            "Make one with: python3 -c 'import secrets; print(secrets.token_urlsafe(48))'"
        )
    path = _key_file()
    try:
        key = _kept_key(path)
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot keep the key in {path}: {error.strerror}.") from None
    if not key:
        raise ImproperlyConfigured(f"{path} is empty. Restore it, or delete it to get a new key.")
    return key


def _kept_key(path: Path) -> str:
    if not path.exists():
        # Roles that start together must agree, so the file appears whole, and only once.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(_new_key())
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()


def secret_key_fallbacks() -> list[str]:
    keys = variable("TICKWORK_SECRET_KEY_FALLBACKS").split(",")
    if has_generated_key():
        keys += _replaced_keys()
    return [key.strip() for key in keys if key.strip()]


def has_generated_key() -> bool:
    return not (variable("TICKWORK_SECRET_KEY") or variable("TICKWORK_DATABASE_URL"))


def replace_generated_key() -> None:
    """The old key becomes a fallback first, so that a crash at any point loses nothing."""
    _write_keys(replaced_keys_file(), [secret_key(), *_replaced_keys()])
    _write_keys(_key_file(), [_new_key()])


def replaced_keys_file() -> Path:
    return home() / "old_secret_keys"


def _key_file() -> Path:
    return home() / "secret_key"


def _new_key() -> str:
    return secrets.token_urlsafe(48)


def _replaced_keys() -> list[str]:
    path = replaced_keys_file()
    try:
        return path.read_text().splitlines()
    except FileNotFoundError:
        return []
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot read the keys in {path}: {error.strerror}.") from None


def _write_keys(path: Path, keys: list[str]) -> None:
    """Replace the file whole, and have it on disk before anything is encrypted with it."""
    with atomic_file.replacing(path) as draft:
        draft.write("".join(f"{key}\n" for key in keys).encode())
        if os.geteuid() == 0:  # Or `sudo` would lock the roles out of their own key.
            owner = _key_file().stat()
            os.fchown(draft.fileno(), owner.st_uid, owner.st_gid)


def shard() -> int | None:
    """None leaves it to the database, which is shard 0 until it is given a number."""
    if not (text := variable("TICKWORK_SHARD")):
        return None
    if not re.fullmatch(r"[0-9]{1,2}", text):
        raise ImproperlyConfigured(
            f"TICKWORK_SHARD must be a whole number from 0 to 99, not {text!r}."
        )
    return int(text)


def timing() -> Timing:
    heartbeat = seconds("TICKWORK_HEARTBEAT", 2)
    lease = seconds("TICKWORK_LEASE", 15)
    max_silence = seconds("TICKWORK_MAX_SILENCE", max(300, lease))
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


def agent_timing() -> Timing:
    """An agent has no second heartbeat, so nothing extends its lease."""
    lease = seconds("TICKWORK_AGENT_LEASE", 30)
    if lease < 1:
        raise ImproperlyConfigured(f"TICKWORK_AGENT_LEASE ({lease:g}) must be at least 1.")
    return Timing(heartbeat=min(lease / 6, 10), lease=lease, max_silence=lease)


def seconds(name: str, default: float) -> float:
    text = variable(name)
    try:
        number = float(text or default)
    except ValueError:
        number = math.nan
    if not 0 < number <= LONGEST_TIMING:
        raise ImproperlyConfigured(
            f"{name} must be a number of seconds above 0 and up to {LONGEST_TIMING}, not {text!r}."
        )
    return number


def public_url() -> SplitResult | None:
    """Its path has no slash at the end."""
    name, example = "TICKWORK_PUBLIC_URL", "https://ops.example.com/tickwork/"
    if not (url := url_setting(name, ("http", "https"), example)):
        return None
    if url.query or "@" in url.netloc:
        raise ImproperlyConfigured(f"{name} may have no login and no query, as in {example}")
    if not is_plain_path(path := url.path.rstrip("/")):
        raise ImproperlyConfigured(f"{name} has the path {url.path!r}. {PATH_RULE}")
    for route in _ASKED_DIRECTLY if path else ():
        if route.startswith(f"{path}/") or path.startswith(route):
            raise ImproperlyConfigured(
                f"{name} has the path {url.path!r}, which Tickwork's own {route.rstrip('/')} "
                f"could be mistaken for. Choose another, as in {example}"
            )
    return url._replace(path=path)


def is_plain_path(path: str) -> bool:
    """Whether every browser, proxy and shell leaves it as it is."""
    return bool(re.fullmatch(r"(/(?!\.\.?(/|$))[\w.~-]+)*", path, re.ASCII))


def public_path() -> str:
    """Such as `/tickwork`. It is empty where the console has its host to itself."""
    return url.path if (url := public_url()) else ""


def cookie_name(usual: str) -> str:
    """A browser also sends the cookies of every path above ours, and Django would prefer those."""
    return usual + public_path().replace("/", ".")


def remember_address(bind: str) -> None:
    """Record where the console listens, so that other commands can print links to it."""
    host, _, port = bind.rpartition(":")
    if host in EVERY_INTERFACE:
        host = socket.gethostname()
        if _CONTAINER_ID.fullmatch(host):  # Nothing outside knows it, and the next has another.
            host = "127.0.0.1"
    (home() / "address").write_text(f"http://{host}:{port}")


def console_url() -> str:
    if url := public_url():
        return f"{url.scheme}://{url.netloc}{url.path}"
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
