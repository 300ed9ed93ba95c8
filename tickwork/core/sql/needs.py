"""Which capability a run needs of its node. For `sql`, the URL in its secret decides."""

from django.core.exceptions import ImproperlyConfigured

from tickwork.common import capabilities
from tickwork.core.db import encryption
from tickwork.core.models import Secret
from tickwork.spec.task import TaskSpec


class Needs:
    """A snapshot. It reads each secret once, and none for other task types."""

    def __init__(self) -> None:
        self._by_secret: dict[tuple[int, str], str] = {}

    def of(self, spec: TaskSpec, project_id: int) -> str:
        """Empty if any node will do."""
        if spec.sql:
            if (secret := (project_id, spec.sql.connection)) not in self._by_secret:
                self._by_secret[secret] = of_secret(*secret)
            return self._by_secret[secret]
        if spec.image_name and spec.routines:  # Not a workflow, whose steps have their own.
            return capabilities.CONTAINERS
        return capabilities.CELERY if spec.celery else ""


def may_differ(old: TaskSpec, new: TaskSpec) -> bool:
    one, other = (
        (bool(s.celery), bool(s.image_name and s.routines), s.sql and s.sql.connection)
        for s in (old, new)
    )
    return one != other


def of_secret(project_id: int, name: str) -> str:
    """If it cannot be read, the run goes to any node with SQLAlchemy, and there fails with why."""
    rows = Secret.objects.filter(project=project_id, name=name)
    stored = rows.values_list("ciphertext", flat=True).first() or ""
    try:
        label = encryption.label_of_secret(project_id, name)
        url = stored and encryption.decrypt(stored, encryption.accepted_keys(), label)
    except ImproperlyConfigured:
        url = None
    return capabilities.for_database(url or "")
