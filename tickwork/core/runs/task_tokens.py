"""Whether tasks are given an API token, so that a request with it may come from one of them."""

import re
from collections.abc import Iterator

from tickwork.common.digests import digest
from tickwork.core.accounts.tokens import PREFIX
from tickwork.core.db import encryption
from tickwork.core.models import Approval, Project, Secret, Task, Token

_TOKEN = re.compile(rf"{PREFIX}[A-Za-z0-9_-]{{43}}")


def where_given(token: Token, approval: Approval) -> str:
    """In words; empty if Tickwork gives it to no task. It reads much, as approvals are rare."""
    if token.is_in_env_file:
        return "a node's --env-file"
    for place, text in _texts(approval):
        if token.digest in map(digest, _TOKEN.findall(text)):
            return place
    return ""


def _texts(approval: Approval) -> Iterator[tuple[str, str]]:
    """Of every project, as one's task may hold another's token."""
    keys = encryption.accepted_keys()
    for secret in Secret.objects.iterator():
        label = encryption.label_of_secret(secret.project_id, secret.name)
        yield "a secret", encryption.decrypt(secret.ciphertext, keys, label) or ""
    for project in Project.objects.only("variables").iterator():
        yield "a variable", " ".join(project.variable_values.values())
    tasks = Task.objects.existing().filter(definition__json__contains=PREFIX)
    texts = tasks.values_list("definition__json", flat=True)
    for text in (approval.outermost.definition.json, *texts):
        yield "a task's definition", text
