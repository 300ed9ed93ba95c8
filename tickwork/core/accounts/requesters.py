"""Whether an actor is the one who asked for a run, if either of them acts through a token."""

from collections.abc import Collection, Mapping

from django.db.models import Q

from tickwork.core.accounts.actors import TOKEN, Actor
from tickwork.core.models import AuditEntry, Token


def identify(names: Collection[str], project_id: int) -> dict[str, list[str]]:
    """What `includes` needs. It is kept, as tokens may be revoked while an approval waits."""
    return {"names": sorted(names), "makers": sorted(_makers(names, project_id))}


def includes(requesters: Mapping[str, list[str]], actor: Actor, project_id: int) -> bool:
    """Two tokens of one person are one. Two that a program has handed out are not."""
    if not requesters:
        return False
    names, makers = set(requesters["names"]), set(requesters["makers"])
    own_makers = {actor.maker, *_makers([actor.maker], project_id)} if actor.maker else set()
    people = {name for name in makers if not name.startswith(TOKEN)}
    return actor.name in names | makers or bool(own_makers & (names | people))


def _makers(names: Collection[str], project_id: int) -> set[str]:
    """Whoever made the tokens among these, at any remove."""
    found: set[str] = set()
    while new := {maker for name in names for maker in _makers_of(name, project_id)} - found:
        found |= new
        names = new
    return found


def _makers_of(name: str, project_id: int) -> set[str]:
    if not name.startswith(TOKEN):
        return set()
    name, reach = name.removeprefix(TOKEN), Q(project=project_id) | Q(project=None)
    makers = set(Token.objects.filter(reach, name=name).values_list("created_by", flat=True))
    if not makers:  # It has been revoked.
        made = AuditEntry.objects.filter(reach, action="token.create", subject=name)
        makers = set(made.values_list("actor", flat=True))
    return makers - {""}
