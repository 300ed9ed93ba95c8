"""The scripts of an apply. A Python file brings one for each of its tasks, so there can be many."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any

from tickwork.common.errors import Invalid
from tickwork.core.audit import audit
from tickwork.core.db.database import batches
from tickwork.core.definitions import script_text, scripts
from tickwork.core.importing.files.wanted import Item, Problems, Wanted
from tickwork.core.models import AuditEntry, Blob, Project, Script, ScriptVersion
from tickwork.core.projects import trust
from tickwork.core.sql import bulk
from tickwork.core.store.blobs import find as find_blobs
from tickwork.spec.definition_file import Application, Change, StoredScript

_SAVED_FIELDS = ("latest", "deleted_at", "source", "applied_checksum")


class ScriptChanges:
    """The caller holds the project's lock. Drift is not refreshed."""

    def __init__(
        self, project: Project, asked: Application, want: Wanted, *, by: str, now: datetime
    ) -> None:
        self._project, self._asked, self._want, self._by, self._now = project, asked, want, by, now
        self.changes: list[Change] = []
        self.missing: list[str] = []  # Checksums, in a dry run.
        self._replaced: list[tuple[Change, ScriptVersion]] = []
        self._scripts: list[Script] = []
        self._versions: list[ScriptVersion] = []
        self._entries: list[AuditEntry] = []

    def save(self, problems: Problems) -> None:
        items = self._want.scripts
        rows, latest = self._present(list(items))
        changed = [
            name
            for name, item in items.items()
            if name not in latest or latest[name].blob.checksum != item.value.sha256
        ]
        blobs = self._blobs(items[name].value.sha256 for name in changed)
        others = self._other_users([n for n in changed if n in latest and not self._owns(rows[n])])
        for name, item in items.items():
            with problems.at(item.place):
                if name in others:
                    problem = (
                        f"The task {others[name]}, which is not in these files, runs another "
                        f"script named {name}. Rename this one, or give --adopt to replace it "
                        "for every task."
                    )
                    raise Invalid({"name": problem})
                script = rows.get(name) or Script(project=self._project, name=name)
                self._define(item, script, latest.get(name), blobs)
        self._write()

    def show_replaced_content(self) -> None:
        """Call it after the transaction, as it reads each file."""
        contents: dict[int, dict[str, Any]] = {}
        for change, version in self._replaced:
            if version.blob_id not in contents:
                contents[version.blob_id] = _content_of(version)
            change.before = contents[version.blob_id]

    def show_restored_content(self) -> None:
        """Likewise. Whoever previews a restore has no files to compare that with."""
        restored = {version.script.name: version for version in self._versions}
        for change, _ in self._replaced:
            if change.after and change.after["sha256"] not in self.missing:
                change.after = _content_of(restored[change.name])

    def _present(self, names: list[str]) -> tuple[dict[str, Script], dict[str, ScriptVersion]]:
        """The rows, of deleted scripts too, and the latest versions."""
        rows = Script.with_deleted.filter(project=self._project)
        latest = ScriptVersion.objects.current().filter(script__project=self._project)
        return (
            {row.name: row for some in batches(names) for row in rows.filter(name__in=some)},
            {
                v.script.name: v
                for some in batches(names)
                for v in latest.filter(script__name__in=some)
            },
        )

    def _blobs(self, checksums: Iterable[str]) -> dict[str, Blob]:
        wanted = list(dict.fromkeys(checksums))
        found = find_blobs(self._project, wanted, self._now)
        if self._asked.dry_run:
            self.missing = [checksum for checksum in wanted if checksum not in found]
            # Stand-ins, until the rollback.
            found |= {c: Blob(project=self._project, created_at=self._now) for c in self.missing}
            bulk.insert([found[checksum] for checksum in self.missing])
        return found

    def _owns(self, script: Script) -> bool:
        return self._asked.adopt or script.source in self._want.sources

    def _other_users(self, names: Collection[str]) -> dict[str, str]:
        """Two people's `run.sh` are rarely the same job, and the other task would change unseen."""
        users = scripts.uses(self._project).exclude(task__source__in=self._want.sources)
        pairs = users.order_by("-task__name").values_list("name", "task__name")
        return {
            name: task
            for some in batches(list(names))
            for name, task in pairs.filter(name__in=some)
            if task not in self._want.tasks
        }

    def _define(
        self,
        item: Item[StoredScript],
        script: Script,
        latest: ScriptVersion | None,
        blobs: dict[str, Blob],
    ) -> None:
        checksum, old = item.value.sha256, _columns(script)
        change = Change(kind="script", name=script.name, action="unchanged")
        is_changed = not (latest and latest.blob.checksum == checksum)
        if is_changed or (latest and trust.is_gained_by_saving(latest)):
            if checksum not in blobs:
                raise Invalid({"sha256": "The server has no content with this checksum."})
            change.action, change.after = "update" if latest else "create", {"sha256": checksum}
            self._replaced += [(change, latest)] if latest else []
            self._add_version(script, blobs[checksum], latest)
        # A script is guarded by who uses it, and not by who brought it.
        if item.source and (is_changed or not script.source or self._owns(script)):
            if latest and script.source != item.source:
                self._record_adoption(script, item.source)
            script.source, script.applied_checksum = item.source, checksum
        if _columns(script) != old:
            self._scripts.append(script)
        self.changes.append(change)

    def _add_version(self, script: Script, blob: Blob, latest: ScriptVersion | None) -> None:
        project, by, now = self._project, self._by, self._now
        version, entry = scripts.next_version(project, script, blob, latest, by=by, now=now)
        self._versions.append(version)
        self._entries.append(entry)

    def _record_adoption(self, script: Script, source: str) -> None:
        project, by, now = self._project, self._by, self._now
        old, new = {"source": script.source}, {"source": source}
        self._entries.append(
            audit.entry(
                "script.adopt", script.name, project=project, by=by, now=now, before=old, after=new
            )
        )

    def _write(self) -> None:
        bulk.update([script for script in self._scripts if script.pk], _SAVED_FIELDS)
        bulk.insert([script for script in self._scripts if not script.pk])
        for version in self._versions:
            version.script = version.script  # It has its id now.
        bulk.insert(self._versions)
        bulk.insert(self._entries)


def _columns(script: Script) -> list[object]:
    return [getattr(script, field) for field in _SAVED_FIELDS]


def _content_of(version: ScriptVersion) -> dict[str, Any]:
    content = {"sha256": version.blob.checksum, "size": version.blob.size}
    with suppress(script_text.NotText):
        content["text"] = script_text.read(version).text
    return content
