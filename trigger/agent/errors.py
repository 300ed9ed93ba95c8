"""How the agent ends with one line on stderr."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tickwork.common.errors import Forbidden, Invalid, Misconfigured, TickworkError

PREFIX = "Error: "
FINAL = 2  # The exit status for what another start would not mend.


def describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.strerror}: {error.filename}"
    is_explained = isinstance(error, (TickworkError, OSError))
    return " ".join((str(error) if is_explained else f"{type(error).__name__}: {error}").split())


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except (TickworkError, OSError) as error:
        print(PREFIX + describe(error), file=sys.stderr)
        sys.exit(FINAL if isinstance(error, (Invalid, Misconfigured, Forbidden)) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
