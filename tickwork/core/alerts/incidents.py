"""The key under which a service such as PagerDuty keeps an alert's incident, and resolves it."""

from settings.environment import console_url
from tickwork.common.digests import digest
from tickwork.core.models import Alert, AlertEvent, Project

# No recovery ends these. An incident of theirs, once acknowledged, would swallow a later failure.
_APART = (AlertEvent.LATE, AlertEvent.SLOW)


def new_key(project: Project, subject: str, event: str) -> str:
    """It is stored with the alert, as a move or a restore may change what it is made of.

    The console's address tells a second installation that was restored from the first's backup.
    """
    parts = (project.identity, console_url(), subject, event if event in _APART else "")
    return f"tickwork/{digest(' '.join(parts))[:40]}"


def key_of(alert: Alert) -> str:
    return alert.incident_key or first_release_key(alert.project_id, alert.subject)


def first_release_key(project_id: int, subject: str) -> str:
    """What 1.0.0 sent. It stored no key, and its incidents must still be resolved."""
    return f"tickwork/{project_id}/{subject}"[:255]
