"""The bundles of an apply. The caller holds the project's lock, and refreshes drift."""

from dataclasses import dataclass, field
from datetime import datetime

from tickwork.common.errors import Conflict, Invalid
from tickwork.core.audit import audit
from tickwork.core.definitions import bundle_deletion, bundles, trees
from tickwork.core.importing.files.pruning import NOT_OWNED, NOT_PRUNED
from tickwork.core.importing.files.wanted import Item, Problems, Wanted
from tickwork.core.models import Blob, Bundle, BundleVersion, Project, Tree
from tickwork.spec.definition_file import Application, Change, StoredBundle


@dataclass
class BundleChanges:
    project: Project
    asked: Application
    want: Wanted
    by: str
    now: datetime
    changes: list[Change] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # Digests, in a dry run.

    def save(self, problems: Problems) -> None:
        if not self.want.bundles:
            return
        latest = {each.bundle.name: each for each in bundles.listed(self.project)}
        for name, item in self.want.bundles.items():
            with problems.at(item.place):
                self._define(item, latest.get(name))

    def _define(self, item: Item[StoredBundle], latest: BundleVersion | None) -> None:
        name, digest = item.value.name, item.value.digest
        change, version = Change(kind="bundle", name=name, action="unchanged"), latest
        is_changed = not latest or latest.digest != digest
        if latest and is_changed and not self._manages(latest.bundle):
            self._require_no_other_user(name)
        if not version or bundles.needs_version(version, digest):
            tree, by, now = self._tree(digest), self.by, self.now
            version = bundles.save_version(self.project, name, tree, latest, by=by, now=now)
            change.action, change.after = "update" if latest else "create", {"digest": digest}
            change.before = {"digest": latest.digest, "version": latest.number} if latest else None
        bundle = version.bundle
        # A bundle is guarded by who uses it, and not by who brought it.
        if item.source and (is_changed or not bundle.source or self._manages(bundle)):
            is_owned = bundle.is_owned or not latest or self.asked.adopt
            if latest and bundle.source != item.source:
                self._audit("bundle.adopt", bundle, {"source": item.source})
            _mark(bundle, source=item.source, is_owned=is_owned, applied_digest=digest)
        self.changes.append(change)

    def _manages(self, bundle: Bundle) -> bool:
        return self.asked.adopt or bundle.source in self.want.sources

    def _require_no_other_user(self, name: str) -> None:
        """Two teams' `etl` are rarely the same code, and the other task would change unseen."""
        users = bundles.uses(self.project).filter(name=name).order_by("task__name")
        others = users.exclude(task__source__in=self.want.sources)
        for task in others.values_list("task__name", flat=True):
            if task not in self.want.tasks:
                problem = (
                    f"The task {task}, which is not in these files, uses another bundle named "
                    f"{name}. Give this one a name under `bundles:`, or give --adopt to replace "
                    "it for every task."
                )
                raise Invalid({"name": problem})

    def _tree(self, digest: str) -> Tree:
        if tree := trees.renewed(self.project, digest, self.now):
            return tree
        if not self.asked.dry_run:
            raise Invalid({"digest": "The server has no files with this digest."})
        self.missing.append(digest)
        project, now = self.project, self.now
        stand_in = Blob.objects.create(project=project, created_at=now)  # Until the rollback.
        return Tree.objects.create(
            project=project, digest=digest, manifest=stand_in, files=0, size=0, renewed_at=now
        )

    def settle_left_over(self) -> list[Change]:
        """Call it once the tasks are saved and pruned. A bundle that is in use is not left over."""
        used = bundles.uses(self.project).values("name")
        rows = bundles.listed(self.project).filter(bundle__source__in=self.want.sources)
        return [
            self._settle(latest)
            for latest in rows.exclude(bundle__name__in=used).order_by("bundle__name")
            if latest.bundle.name not in self.want.bundles
            if self.want.may_prune("bundle", latest.bundle.name)
        ]

    def _settle(self, latest: BundleVersion) -> Change:
        bundle, name = latest.bundle, latest.bundle.name
        if not self.asked.prune:
            return Change(kind="bundle", name=name, action="keep", note=NOT_PRUNED)
        if not bundle.is_owned:
            self._audit("bundle.release", bundle, None)
            _mark(bundle, source="", applied_digest="")
            return Change(kind="bundle", name=name, action="release", note=NOT_OWNED)
        try:
            bundle_deletion.require_unneeded(self.project, name, None)
        except Conflict as need:
            return Change(kind="bundle", name=name, action="keep", note=str(need))
        bundle_deletion.hide(latest, by=self.by, now=self.now)
        return Change(kind="bundle", name=name, action="delete")

    def _audit(self, action: str, bundle: Bundle, after: dict[str, str] | None) -> None:
        project, by, now, old = self.project, self.by, self.now, {"source": bundle.source}
        audit.record(action, bundle.name, project=project, by=by, now=now, before=old, after=after)


def _mark(bundle: Bundle, **marks: object) -> None:
    if any(getattr(bundle, name) != value for name, value in marks.items()):
        Bundle.objects.filter(pk=bundle.pk).update(**marks)
