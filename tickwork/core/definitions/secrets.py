"""A project's secrets: encrypted at rest, and revealed only to start a task that names them."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Annotated, Any, NamedTuple

from django.core.exceptions import ImproperlyConfigured
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from settings import environment
from tickwork.common import capabilities
from tickwork.common.errors import Conflict, NotFound, Unstartable
from tickwork.common.secret_text import MIN_CHARACTERS, is_maskable
from tickwork.core.audit import audit
from tickwork.core.db import encryption
from tickwork.core.db.database import retrying, transactional
from tickwork.core.db.encryption import label_of_secret
from tickwork.core.definitions import needs, unstarted_runs
from tickwork.core.models import Needed, Project, Secret
from tickwork.core.sql.needs import of_secret
from tickwork.spec.values import SecretName, validate

MAX_BYTES = 16 * 1024
_KEYS = "TICKWORK_SECRET_KEY or its fallbacks"


def _fitting(value: str) -> str:
    if not value:
        raise ValueError("The value is empty.")
    if "\0" in value:
        raise ValueError("A variable cannot hold a NUL character. Encode the value as Base64.")
    if not is_maskable(value):
        raise ValueError(
            f"The value is too short to be masked in logs: use at least {MIN_CHARACTERS} "
            "characters besides white space. Put a port, a flag or the like in the task's env."
        )
    if len(value.encode(errors="replace")) > MAX_BYTES:
        raise ValueError(f"Use at most {MAX_BYTES // 1024} KiB.")
    return value


class SecretValue(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    value: Annotated[str, AfterValidator(_fitting)] = Field(
        description=f"At least {MIN_CHARACTERS} characters besides white space, and up to "
        f"{MAX_BYTES // 1024} KiB as UTF-8. It is never read back.",
        repr=False,
    )


class _Named(BaseModel):
    name: SecretName


class Rotation(NamedTuple):
    total: int
    changed: int


def find(project: Project, name: str) -> Secret:
    rows = Secret.objects.filter(project=project, name=name).defer("ciphertext")
    if name.isascii() and name.isidentifier() and (secret := rows.first()):
        return secret
    raise NotFound(f"There is no secret named {name!r}.")


def save(
    project: Project,
    name: str,
    data: Mapping[str, Any],
    *,
    by: str,
    now: datetime,
    may_replace: bool = True,
) -> tuple[Secret, bool]:
    """Create the secret or replace its value; return it, and whether it is new."""
    validate(_Named, {"name": name})
    return _store(project, name, validate(SecretValue, data).value, by, now, may_replace)


@transactional
def _store(
    project: Project, name: str, value: str, by: str, now: datetime, may_replace: bool
) -> tuple[Secret, bool]:
    project.lock()
    if not may_replace and Secret.objects.filter(project=project, name=name).exists():
        raise Conflict(f"There is a secret named {name} already.")
    # The key is read under the lock, so a rotation of a generated one cannot come between.
    ciphertext = encryption.encrypt(
        value, environment.secret_key(), label_of_secret(project.pk, name)
    )
    fields = {"ciphertext": ciphertext, "updated_by": by, "updated_at": now}
    is_other_database = of_secret(project.pk, name) != capabilities.for_database(value)
    secret, is_new = Secret.objects.update_or_create(project=project, name=name, defaults=fields)
    if is_other_database:
        unstarted_runs.follow_secret(project, name)
    action = "secret.create" if is_new else "secret.update"
    audit.record(action, name, project=project, by=by, now=now)
    return secret, is_new


@transactional
def delete(project: Project, name: str) -> None:
    validate(_Named, {"name": name})
    project.lock()
    needs.refuse_removal(project, Needed.SECRET, name)
    find(project, name).delete()
    audit.record("secret.delete", name, project=project)


def reveal(project_id: int, names: Collection[str]) -> dict[str, str]:
    """The values of these secrets. May raise `Unstartable`."""
    if not names:
        return {}
    found = _find(project_id, names)
    try:
        # After the rows, which a rotation may just have put under a new key.
        keys = encryption.accepted_keys()
    except ImproperlyConfigured as error:
        raise Unstartable(str(error)) from None
    values = {}
    for name in names:
        if name not in found:
            raise Unstartable(f"there is no secret named {name}")
        if (value := decrypt(found[name], keys)) is None:
            raise Unstartable(f"the secret {name} cannot be decrypted with this node's {_KEYS}")
        values[name] = value
    return values


@retrying
def _find(project_id: int, names: Collection[str]) -> dict[str, Secret]:
    return {row.name: row for row in Secret.objects.filter(project=project_id, name__in=names)}


@transactional
def rotate() -> Rotation:
    """Put every secret under the current key, or none. A generated key is first replaced."""
    rows = list(Secret.objects.select_for_update().order_by("pk"))
    values = _decrypt_all(rows)
    if environment.has_generated_key():
        environment.replace_generated_key()
    key = environment.secret_key()
    outdated = [row for row in rows if decrypt(row, [key]) is None]
    for row in outdated:
        row.ciphertext = encryption.encrypt(
            values[row], key, label_of_secret(row.project_id, row.name)
        )
        row.save(update_fields=["ciphertext"])
    audit.record("key.rotate", after={"secrets": len(rows), "changed": len(outdated)})
    return Rotation(total=len(rows), changed=len(outdated))


def _decrypt_all(rows: list[Secret]) -> dict[Secret, str]:
    keys = encryption.accepted_keys()
    values = {row: value for row in rows if (value := decrypt(row, keys)) is not None}
    if lost := [row for row in rows if row not in values]:
        shown = ", ".join(f"{row.project.name}/{row.name}" for row in lost[: needs.NAMES_SHOWN])
        raise Conflict(
            f"Nothing was changed: {len(lost):,} of {len(rows):,} secrets cannot be decrypted with "
            f"{_KEYS}, such as {shown}. Add the key that they were set under to "
            "TICKWORK_SECRET_KEY_FALLBACKS, or set them again."
        )
    return values


def decrypt(secret: Secret, keys: list[str]) -> str | None:
    return encryption.decrypt(
        secret.ciphertext, keys, label_of_secret(secret.project_id, secret.name)
    )


def is_masked(secret: Secret) -> bool:
    """False for a short value from before those were refused. What no key opens reaches no log."""
    value = decrypt(secret, encryption.accepted_keys())
    return value is None or is_maskable(value)
