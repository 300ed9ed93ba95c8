"""How a command ends with one line on stderr."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from tickwork.cli.terminal import harmless

# A name that does not exist, too much, or a wrong value.
_BAD_INPUT_STATUSES = (400, 404, 413, 422)


class Failure(Exception):
    """The command could not do its work."""

    exit_status = 1


class BadInput(Failure):
    """An argument or a setting is wrong, so trying again would not help."""

    exit_status = 2


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Exit with a line on stderr instead of a traceback."""
    try:
        yield
    except Failure as error:
        _exit(str(error), error.exit_status)
    except OSError as error:
        line = f"{error.strerror}: {error.filename}" if error.filename else str(error)
        _exit(line, Failure.exit_status)
    except Exception as error:
        if failure := _of_the_client(error):
            _exit(str(failure), failure.exit_status)
        if sys.flags.dev_mode:
            raise
        _exit(_describe_bug(error), Failure.exit_status)


def _of_the_client(error: Exception) -> Failure | None:
    # Only now, so that a role starts without the client.
    from tickwork.client import ApiError, BadSetting, ClientError

    if not isinstance(error, ClientError):
        return None
    status = error.status if isinstance(error, ApiError) else None
    if isinstance(error, BadSetting) or status in _BAD_INPUT_STATUSES:
        return BadInput(str(error))
    if status != 401:
        return Failure(str(error))
    if os.environ.get("TICKWORK_TOKEN", "").strip():
        return Failure(f"The token in TICKWORK_TOKEN was refused. {error}")
    return Failure(
        "The local token was refused. Restart `tickwork up`, which then makes a new one."
    )


def _describe_bug(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"Unexpected {type(error).__name__} at {place.filename}:{place.lineno}: {error} "
        "(PYTHONDEVMODE=1 shows more)"
    )


def _exit(message: str, status: int) -> NoReturn:
    print("Error:", *(harmless(line.strip()) for line in message.splitlines()), file=sys.stderr)
    sys.exit(status)
