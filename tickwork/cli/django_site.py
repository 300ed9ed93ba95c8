"""Loading Django for a command."""

import atexit
import getpass
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tickwork.cli.errors import BadInput, Failure
from tickwork.common import loading


@contextmanager
def django_site(before_apps: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Load Django with Tickwork's settings, and turn its errors into a command's."""
    # Not a default: the variable may be left over from the user's own Django project.
    os.environ["DJANGO_SETTINGS_MODULE"] = "settings.django"

    with loading.for_good():
        import django
        from django import db
        from django.core.exceptions import ImproperlyConfigured
        from django.core.management import CommandError

        from tickwork.common.errors import Invalid, TickworkError

    try:
        with loading.for_good():
            before_apps()
            django.setup()
        # Collecting Django's objects at exit would have done it. SQLite then empties its log.
        atexit.register(db.connections.close_all)
        with _at_the_command_line():
            yield
    except (ImproperlyConfigured, Invalid) as error:
        raise BadInput(str(error)) from error
    except (TickworkError, CommandError) as error:
        raise Failure(str(error)) from error
    except db.Error as error:
        from tickwork.core.db.database import explain

        raise Failure(explain(error)) from error


@contextmanager
def migrated_site() -> Iterator[None]:
    """The same, for a command that needs the tables."""
    with django_site():
        from tickwork.core.maintenance.schema import require_ready

        require_ready()
        yield


@contextmanager
def _at_the_command_line() -> Iterator[None]:
    """Have the audit log attribute changes to this machine, and to whoever is logged in to it."""
    from tickwork.core.audit import audit
    from tickwork.core.models import Via

    with audit.coming_from(audit.Origin(Via.COMMAND_LINE, socket.gethostname(), operator)):
        yield


def operator() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user that has no name.
        return f"uid {os.getuid()}"
