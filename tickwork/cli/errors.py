"""How a command ends with one line on stderr."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from tickwork.cli.terminal import harmless
from tickwork.client import ApiError, BadSetting, ClientError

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
    except ClientError as error:
        _exit(_explain(error), (BadInput if _is_bad_input(error) else Failure).exit_status)
    except OSError as error:
        line = f"{error.strerror}: {error.filename}" if error.filename else str(error)
        _exit(line, Failure.exit_status)
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        _exit(_describe_bug(error), Failure.exit_status)


def _explain(error: ClientError) -> str:
    if not (isinstance(error, ApiError) and error.status == 401):
        return str(error)
    if os.environ.get("TICKWORK_TOKEN", "").strip():
        return f"The token in TICKWORK_TOKEN was refused. {error}"
    return "The local token was refused. Restart `tickwork up`, which then makes a new one."


def _is_bad_input(error: ClientError) -> bool:
    if isinstance(error, ApiError):
        return error.status in _BAD_INPUT_STATUSES
    return isinstance(error, BadSetting)


def _describe_bug(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"Unexpected {type(error).__name__} at {place.filename}:{place.lineno}: {error} "
        "(PYTHONDEVMODE=1 shows more)"
    )


def _exit(message: str, status: int) -> NoReturn:
    print("Error:", *(harmless(line.strip()) for line in message.splitlines()), file=sys.stderr)
    sys.exit(status)
