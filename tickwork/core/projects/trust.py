"""What may run on a node that cannot keep a task from the installation: a superuser's work alone.

That is a definition which a superuser saved, with a script and a bundle that one uploaded, in a
project whose variables one set: such as PATH or BASH_ENV decide what any task executes.
"""

from collections.abc import Collection

from django.contrib.auth.models import User

from tickwork.common.errors import Unstartable
from tickwork.core.audit import audit
from tickwork.core.models import (
    Attempt,
    BundleVersion,
    Definition,
    Node,
    Project,
    ScriptVersion,
    Token,
)
from tickwork.core.sql import bundles as bundle_sql
from tickwork.core.sql import rows as row_sql
from tickwork.core.sql.queue import Suspect


def objections(definition_ids: Collection[int]) -> dict[int, str]:
    """Why each of these is not a superuser's work; empty for one that is."""
    definitions = row_sql.load(Definition, definition_ids).values()
    versions = ScriptVersion.objects.current().filter(
        script__project__in={each.project_id for each in definitions},
        script__name__in={each.spec.script for each in definitions} - {None},
    )
    scripts = {(each.script.project_id, each.script.name): each for each in versions}
    latest = BundleVersion.objects.current().filter(
        bundle__project__in={each.project_id for each in definitions},
        bundle__name__in={each.spec.bundle_name for each in definitions} - {None},
    )
    bundles = {(each.bundle.project_id, each.bundle.name): each for each in latest}
    projects = row_sql.load(Project, {each.project_id for each in definitions})
    return {
        each.pk: objection_to(
            projects[each.project_id],
            each,
            scripts.get((each.project_id, each.spec.script or "")),
            bundles.get((each.project_id, each.spec.bundle_name or "")),
        )
        for each in definitions
    }


def objection_to(
    project: Project,
    definition: Definition,
    script: ScriptVersion | None,
    bundle: BundleVersion | None,
) -> str:
    if not definition.by_superuser:
        return f"{definition.author} defined it"
    if script and not script.by_superuser:
        return f"{script.author} uploaded its script"
    if bundle and not bundle.by_superuser:
        return f"{bundle.author} uploaded its bundle"
    for name, variable in project.variables.items():
        if not variable["by_superuser"]:
            done = "set" if "value" in variable else "deleted"
            return f"{variable['updated_by']} {done} the project's variable {name}"
    return ""


def is_gained_by_saving(present: Definition | ScriptVersion | BundleVersion) -> bool:
    """Whether saving it unchanged makes a version all the same, to record that a superuser did."""
    if present.by_superuser or not audit.origin().is_superuser():
        return False
    return Node.objects.unprotected().exists()


def claimable_definitions(found: Collection[Suspect]) -> list[int]:
    """Of `queue_sql.superusers_definitions`, those that run no file of someone else's."""
    refused = {
        each.pk
        for each, script, bundle in found
        if (script and each.spec.script == script) or (bundle and each.spec.bundle_name == bundle)
    }
    return sorted({each.pk for each, _, _ in found} - refused)


def explain(objection: str, node: str) -> str:
    return f"{node} cannot confine tasks, so it runs only a superuser's work, and {objection}"


def require(attempt: Attempt, project: Project) -> None:
    """Again at the start: its files may be an earlier version, or have just been replaced."""
    run = attempt.run
    script, bundle = attempt.script_version, bundle_sql.of_run(run)
    if objection := objection_to(project, run.definition, script, bundle):
        raise Unstartable(explain(objection, "this node"))


def mark_old_work() -> None:
    """Schema 1 recorded only names. A name counts if nobody but a superuser has it."""
    of_projects = Token.objects.exclude(project=None).values("name")
    tokens = Token.objects.filter(project=None).exclude(name__in=of_projects)
    authors = [f"token {name}" for name in tokens.values_list("name", flat=True)]
    authors += User.objects.filter(is_superuser=True).values_list("username", flat=True)
    for model in (Definition, ScriptVersion):
        model.objects.filter(author__in=authors).update(by_superuser=True)
