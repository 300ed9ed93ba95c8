"""How much of its journal a node keeps once that has been shipped."""

from django.core.exceptions import ImproperlyConfigured

from settings import environment


def _whole(name: str, default: int, unit: str) -> int:
    text = environment.variable(name) or str(default)
    if not (text.isascii() and text.isdigit() and len(text) <= 9):
        raise ImproperlyConfigured(f"{name} must be a whole number of {unit}, not {text[:40]!r}.")
    return int(text)


TICKWORK_JOURNAL_DAYS = _whole("TICKWORK_JOURNAL_DAYS", 14, "days")
TICKWORK_JOURNAL_MIB = _whole("TICKWORK_JOURNAL_MIB", 1024, "MiB")
