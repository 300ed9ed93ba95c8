"""Stale saves: what a form edits may have been changed by someone else since it was opened."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from django.core import signing

from tickwork.common import diffs
from tickwork.core.db.database import transactional
from tickwork.core.models import AuditEntry, Project
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import Control

T = TypeVar("T")
Texts = Mapping[str, str]

SAVES_NAMED = 10


@dataclass(frozen=True)
class Save:
    author: str
    at: datetime
    version: int | None = None


@dataclass(frozen=True)
class Change:
    label: str
    diff: diffs.Diff | None  # None for what no page shows, such as a secret's value.
    clashes: bool  # Whether the form holds another value than theirs.


@dataclass(frozen=True)
class Conflict:
    """What `parts/conflict.html` shows."""

    noun: str
    saves: list[Save]  # Newest first.
    changes: list[Change]


class Stale(Exception):
    """Nothing was saved, and the `Edit` has its `conflict`."""


def merge(
    controls: Sequence[Control], base: Texts, theirs: Texts, mine: Texts, kept: Collection[str]
) -> tuple[list[Change], dict[str, str]]:
    """Their changes, and the texts that the form takes over: all but those that are `kept`."""
    changed = differing(controls, base, theirs)
    changes = [
        Change(
            each.label,
            None if each.kind == "password" else diffs.compare(base[each.name], theirs[each.name]),
            clashes=each.name in kept and mine[each.name] != theirs[each.name],
        )
        for each in controls
        if each.name in changed
    ]
    return changes, {name: theirs[name] for name in changed if name not in kept}


def differing(controls: Sequence[Control], one: Texts, other: Texts) -> set[str]:
    return {each.name for each in controls if one[each.name] != other[each.name]}


def as_sent(controls: Sequence[Control], texts: Texts) -> dict[str, str]:
    return {each.name: each.as_sent(texts.get(each.name, "")) for each in controls}


@dataclass(frozen=True)
class Subject:
    """What is edited, as the audit log names it."""

    noun: str
    name: str
    project: Project | None

    def saves_since(self, instant: datetime) -> list[Save]:
        entries = AuditEntry.objects.filter(
            project=self.project,
            at__gte=instant,
            action__startswith=f"{self.noun}.",
            subject=self.name,
        )
        return [Save(entry.actor, entry.at) for entry in entries.order_by("-at")[:SAVES_NAMED]]


class Edit:
    """The form of something that has no versions. It carries the texts that it was opened with.

    `read` gives the present text of each control. `checkboxes` is the name of a group of them,
    whose text has a line for each that is ticked. The page includes `parts/edit.html`.
    """

    def __init__(
        self,
        request: PageRequest,
        subject: Subject,
        controls: Sequence[Control],
        read: Callable[[], Texts],
        *,
        checkboxes: str = "",
    ) -> None:
        self._subject, self._controls, self._read = subject, controls, read
        self._checkboxes, self._now = checkboxes, request.now
        self.conflict: Conflict | None = None
        if request.method == "POST":
            self.texts, self.opened = request.POST.dict(), request.POST.get("opened", "")
            if checkboxes:
                self.texts[checkboxes] = lines(request.POST.getlist(checkboxes))
            # Else the form would come back from a refusal with nothing to compare.
            self.opened = self.opened or self._opened_with(read())
        else:
            self.texts = dict(read())
            self.opened = self._opened_with(self.texts)

    @property
    def ticked(self) -> list[str]:
        return self.texts.get(self._checkboxes, "").splitlines()

    def save(self, change: Callable[[], T], *, lock: Callable[[], object]) -> T:
        """Make the change unless it is stale. `lock` takes the first lock that `change` takes."""

        @transactional
        def unless_stale() -> T:
            lock()
            self._require_fresh(self._read())
            return change()

        return unless_stale()

    def _opened_with(self, texts: Texts) -> str:
        return signing.dumps([self._now.isoformat(), texts], compress=True)

    def _require_fresh(self, present: Texts) -> None:
        try:
            since, first = signing.loads(self.opened)
        except signing.BadSignature:  # The key was replaced: all that is set counts as changed.
            since, first = self._now.isoformat(), {}
        controls = self._controls
        base, theirs, mine = (
            as_sent(controls, t) for t in (first, present, {**first, **self.texts})
        )
        if not differing(controls, base, theirs) & differing(controls, mine, theirs):
            return
        kept = differing(controls, base, mine) - {self._checkboxes}
        changes, taken = merge(controls, base, theirs, mine, kept)
        if (name := self._checkboxes) in taken:
            old, their, my = (set(texts[name].splitlines()) for texts in (base, theirs, mine))
            taken[name] = lines(their - (old - my) | (my - old))
        self.texts |= taken
        self.opened = self._opened_with(present)
        saves = self._subject.saves_since(datetime.fromisoformat(since))
        self.conflict = Conflict(self._subject.noun, saves, changes)
        raise Stale


def lines(ticked: Collection[str]) -> str:
    """The text of a group of checkboxes."""
    return "\n".join(sorted(ticked))
