"""A project's secrets: encrypted at rest, and revealed only to start a task that names them."""

from collections.abc import Collection

from django.conf import settings

from tickwork.core import encryption
from tickwork.core.database import retrying
from tickwork.core.launch import Unstartable
from tickwork.core.models import Secret


def reveal(project_id: int, names: Collection[str]) -> dict[str, str]:
    """The values of these secrets. May raise `Unstartable`."""
    return _reveal(project_id, names) if names else {}


@retrying
def _reveal(project_id: int, names: Collection[str]) -> dict[str, str]:
    rows = {row.name: row for row in Secret.objects.filter(project=project_id, name__in=names)}
    keys = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    values = {}
    for name in names:
        if name not in rows:
            raise Unstartable(f"there is no secret named {name}")
        value = encryption.decrypt(rows[name].ciphertext, keys, f"secret/{project_id}/{name}")
        if value is None:
            raise Unstartable(
                f"the secret {name} cannot be decrypted with this node's TICKWORK_SECRET_KEY "
                "or its fallbacks"
            )
        values[name] = value
    return values
