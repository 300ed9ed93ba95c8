"""Why a call failed. Every message is written for the person who made it."""

from collections.abc import Mapping


class ClientError(Exception):
    """The base of the client's errors."""


class BadSetting(ClientError):
    """The address, the token or a name cannot be used. Nothing was sent."""


class Unreachable(ClientError):
    """Tickwork gave no answer that could be read."""


class ApiError(ClientError):
    """The server refused. `problems` maps each field at fault to what is wrong with it."""

    def __init__(
        self, status: int, message: str, problems: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, message, problems)
        self.status = status
        self.message = message
        self.problems = dict(problems or {})

    def __str__(self) -> str:
        return self.message
