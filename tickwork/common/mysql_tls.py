"""The TLS options of a MySQL URL, for Tickwork's own database and for the `sql` routine.

mysqlclient is built on MySQL's client library or on MariaDB's, and they read a mode differently.
"""

from __future__ import annotations

import enum
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

FILES = ("ssl_ca", "ssl_cert", "ssl_key")
OPTIONS = ("ssl_mode", *FILES, "ssl_capath", "ssl_cipher")
TLS_ERROR = 2026
_ONLY_SECURE_TRANSPORT = 3159
_CLIENT_SSL = 0x800  # Among the capabilities with which a server greets.
# How MariaDB's library gives its version. Some old releases give their server's.
_MARIADB_BEFORE_3_4 = ("3.0.", "3.1.", "3.2.", "3.3.", "10.")
_MARIADB = ("3.", "4.", "10.")


class Mode(enum.IntEnum):
    DISABLED = DISABLE = 1
    PREFERRED = PREFER = 2
    REQUIRED = REQUIRE = 3
    VERIFY_CA = 4
    VERIFY_IDENTITY = VERIFY_FULL = 5


def option_name(written: str) -> str:
    """`ssl-mode`, `sslmode` and `sslMode` are all `ssl_mode`."""
    name = re.sub(r"^ssl[-_]?", "ssl_", written.lower())
    return name if name in OPTIONS else written


@dataclass
class Tls:
    mode: Mode
    settings: dict[str, str]  # Named as in mysqlclient's `ssl`: ca, cert, key and so on.
    _was_offered: bool = False  # By the server, to this process's last connection.

    @classmethod
    def from_options(cls, options: Mapping[str, str], *, is_socket: bool) -> Tls:
        """Raises ValueError for options that are wrong, or that contradict each other."""
        settings = {
            name.removeprefix("ssl_"): options[name] for name in OPTIONS[1:] if name in options
        }
        has_authority = "ca" in settings or "capath" in settings
        if "key" in settings and "cert" not in settings:
            raise ValueError("ssl_key needs ssl_cert")
        if "cert" in settings:
            settings.setdefault("key", settings["cert"])
        if "ssl_mode" in options:
            mode = _mode(options["ssl_mode"])
        elif has_authority:
            mode = Mode.VERIFY_IDENTITY
        else:
            mode = Mode.REQUIRED if settings else Mode.PREFERRED
        if mode < Mode.REQUIRED and settings:
            raise ValueError(
                f"ssl_{next(iter(settings))} needs an ssl_mode of REQUIRED or above, "
                f"not {mode.name}"
            )
        # As with MySQL's own clients: a socket is private without it.
        return cls(Mode.DISABLED if is_socket and mode == Mode.PREFERRED else mode, settings)

    @property
    def has_authority(self) -> bool:
        return "ca" in self.settings or "capath" in self.settings

    def connect(self, connect: Callable[..., Any]) -> Any:
        """Call mysqlclient's `connect`, which has all its other arguments, as the mode means."""
        import MySQLdb

        def attempt(mode: Mode) -> Any:
            return connect(ssl_mode=mode.name, **({"ssl": self.settings} if self.settings else {}))

        mode, library = self.mode, MySQLdb.get_client_info()
        # Only MariaDB's older library looks at the authority without a VERIFY mode.
        checks_anyway = library.startswith(_MARIADB_BEFORE_3_4)
        if mode == Mode.REQUIRED and self.has_authority and not checks_anyway:
            mode = Mode.VERIFY_CA
        if mode not in (Mode.PREFERRED, Mode.REQUIRED) or not library.startswith(_MARIADB):
            return attempt(mode)

        # MariaDB's PREFERRED never encrypts. Its REQUIRED goes on in plain text if the server
        # offers no TLS, and may then send the password as it is. So find that out first.
        if not self._was_offered and (connection := self._look_for_tls(attempt)):
            return connection
        try:
            connection = attempt(Mode.REQUIRED)
            self.check(connection)
        except Exception:
            self._was_offered = False  # Another server may have taken the address.
            raise
        self._was_offered = _offers_tls(connection)
        return connection

    def _look_for_tls(self, attempt: Callable[[Mode], Any]) -> Any:
        """A connection that is as the mode wants it; or None, if the server offers TLS."""
        import MySQLdb

        is_required = self.mode == Mode.REQUIRED
        try:
            # The VERIFY modes refuse a server without TLS before they log in.
            connection = attempt(Mode.VERIFY_CA if is_required else Mode.DISABLED)
        except MySQLdb.OperationalError as error:
            is_untrusted = error.args[0] == TLS_ERROR and "does not support" not in str(error)
            if is_untrusted or error.args[0] == _ONLY_SECURE_TRANSPORT:
                return None
            raise
        if is_required or not _offers_tls(connection):
            return connection
        connection.close()
        return None

    def check(self, connection: Any) -> None:
        """Close a new connection that has fallen back to plain text, and raise ConnectionError."""
        if self.mode >= Mode.REQUIRED and not _offers_tls(connection):
            connection.close()
            raise ConnectionError("TLS is required, but the server does not offer it")


def _offers_tls(connection: Any) -> bool:
    return bool(connection.server_capabilities & _CLIENT_SSL)


def _mode(written: str) -> Mode:
    try:
        return Mode[written.upper().replace("-", "_")]
    except KeyError:
        known = ", ".join(mode.name for mode in Mode)
        raise ValueError(f"ssl_mode must be one of {known}, not {written!r}") from None
