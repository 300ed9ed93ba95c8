"""Who may do what: the least rank that each route, page and socket asks for, and `/metrics`.

Whatever is not listed here is refused. In a route, `P` stands for `/projects/{project}`.
"""

import hmac
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings

from tickwork.bundles import credentials
from tickwork.bundles.manifest import Entry
from tickwork.common import names
from tickwork.common.digests import digest
from tickwork.common.errors import Forbidden, Invalid
from tickwork.core.accounts import task_scope, tokens
from tickwork.core.accounts.actors import Actor, Rank
from tickwork.core.db.clock import database_now
from tickwork.core.models import Project, Run
from tickwork.core.monitoring.metrics.scrape import Scrape
from tickwork.core.projects import rates
from tickwork.core.sql import projects as project_sql
from tickwork.core.store.artifacts import File
from tickwork.core.submitting.requests import OneOffRun, TaskRun
from tickwork.spec.values import MAX_ID

_ROUTES = {
    Rank.VIEWER: """
        GET /projects, GET P, GET /nodes, GET /hold,
        GET P/tasks, GET P/tasks/{name}, GET P/tasks/{name}/backfill,
        GET P/tasks/{name}/versions, GET P/tasks/{name}/versions/{number},
        GET P/runs, GET /runs/{id}, GET /runs/{id}/log, GET P/logs,
        GET /runs/{id}/artifacts, GET /runs/{id}/artifacts/{artifact},
        GET P/tasks/{name}/artifacts/{artifact},
        GET P/scripts, GET P/scripts/{name},
        GET P/scripts/{name}/versions, GET P/scripts/{name}/versions/{number},
        GET P/bundles, GET P/bundles/{name}, GET P/bundles/{name}/files, GET P/bundles/{name}/file,
        GET P/bundles/{name}/versions, GET P/bundles/{name}/versions/{number},
        GET P/secrets, GET P/calendars, GET P/calendars/{name}, GET P/locks, GET P/locks/{name},
        GET P/variables, GET P/variables/{name},
        GET P/applies, GET P/applies/{number}, POST P/apply/preview,
        GET P/tasks/{name}/why, GET P/tasks/{name}/events, GET /runs/{id}/log/chunks,
        GET P/export, GET P/export/scripts/{name}, GET P/statistics, GET P/statistics/ranking,
        GET P/usage, GET P/quotas, GET P/alerts, GET P/alerts/{alert_id}, GET P/silences
    """,
    Rank.OPERATOR: """
        POST P/tasks/{name}/runs, POST P/tasks/{name}/backfill, POST P/task-actions,
        POST P/runs, POST P/runs/batch, POST P/tasks/{name}/pause, POST P/tasks/{name}/resume,
        POST /runs/{id}/pause, POST /runs/{id}/resume, POST /runs/{id}/stop,
        POST /runs/{id}/withdraw, POST /runs/{id}/rerun, POST P/runs/stop, POST P/runs/rerun,
        POST /runs/{id}/approve, POST /runs/{id}/reject,
        POST P/alerts/{alert_id}/acknowledge, POST P/silences, DELETE P/silences/{silence_id}
    """,
    Rank.EDITOR: """
        PUT P/tasks/{name}, DELETE P/tasks/{name}, POST P/tasks/{name}/versions/{number}/restore,
        POST P/tasks/{name}/ping-url, POST P/tasks/{name}/take-over,
        POST P/apply, POST P/uploads, POST P/crontab-imports,
        PUT P/scripts/{name}, POST P/scripts/{name}/versions/{number}/restore,
        DELETE P/scripts/{name}, DELETE P/scripts/{name}/versions/{number},
        PUT P/bundles/{name}, POST P/bundles/{name}/versions/{number}/restore,
        DELETE P/bundles/{name}, DELETE P/bundles/{name}/versions/{number}, POST P/bundle-uploads,
        PUT P/secrets/{name}, DELETE P/secrets/{name},
        PUT P/variables/{name}, DELETE P/variables/{name}, POST P/applies/{number}/restore,
        PUT P/calendars/{name}, DELETE P/calendars/{name},
        PUT P/locks/{name}, DELETE P/locks/{name}
    """,
    Rank.ADMIN: """
        GET P/tokens, POST P/tokens, DELETE P/tokens/{token_id}, GET P/audit,
        GET P/members, PUT P/members/{user}, DELETE P/members/{user},
        GET P/channels, GET P/channels/{name}, PUT P/channels/{name}, DELETE P/channels/{name},
        POST P/channels/{name}/test
    """,
    Rank.SUPERUSER: """
        PUT P, DELETE P, POST /hold, POST /release, GET /events, GET /audit, GET /usage,
        POST /nodes/{name}/drain, POST /nodes/{name}/undrain, POST /nodes/{name}/dismiss,
        PUT /nodes/{name}/groups, DELETE /nodes/{name}/groups, DELETE /nodes/{name},
        POST /nodes/{name}/revoke, POST /nodes/{name}/upgrade,
        GET /join-tokens, POST /join-tokens, DELETE /join-tokens/{token_id}
    """,
}

# All that is open to a token that is limited to some tasks, as far as its role goes. Each route
# here either filters what it lists, or names its tasks and runs where `Mentions` finds them.
_ROUTES_WITHIN_TASKS = """
    GET /projects, GET P, GET P/tasks, GET P/runs, GET P/logs,
    GET P/tasks/{name}, GET P/tasks/{name}/why, GET P/tasks/{name}/backfill,
    GET P/tasks/{name}/versions, GET P/tasks/{name}/versions/{number},
    GET /runs/{id}, GET /runs/{id}/log, GET /runs/{id}/log/chunks,
    GET /runs/{id}/artifacts, GET /runs/{id}/artifacts/{artifact},
    GET P/tasks/{name}/artifacts/{artifact}, GET P/tasks/{name}/events,
    POST P/tasks/{name}/runs, POST P/tasks/{name}/backfill, POST P/task-actions,
    POST P/runs, POST P/runs/batch, POST P/tasks/{name}/pause, POST P/tasks/{name}/resume,
    POST /runs/{id}/pause, POST /runs/{id}/resume, POST /runs/{id}/stop,
    POST /runs/{id}/withdraw, POST /runs/{id}/rerun, POST P/runs/stop, POST P/runs/rerun
"""

# By the name of their URL. "POST name" overrules "name", for a page that all may read.
_PAGES = {
    Rank.VIEWER: """
        overview, jump, banners, forecast, statistics, nodes, node, locks, secrets,
        variables, applies, apply,
        tasks, task, task_versions, task_version, task_links, calendars, calendar,
        scripts, script, script_version, script_file,
        bundles, bundle, bundle_version, bundle_file, download_bundle,
        runs, run, run_log, export_runs, log_search, test_run,
        settings, usage, export_usage, quotas, alerts, alert,
        artifact, view_artifact, latest_artifact,
        pulse_socket, log_socket
    """,
    Rank.OPERATOR: """
        run_task, run_task_with, backfill, pause_task, resume_task, task_actions, new_run,
        pause_run, resume_run, stop_run, withdraw_run, rerun, retry, approve_run, reject_run,
        POST overview,
        review_stops, stop_runs, review_reruns, rerun_runs, acknowledge, new_silence, end_silence
    """,
    Rank.EDITOR: """
        new_task, edit_task, delete_task, restore_task, schedule_preview, workflow_preview,
        events_preview,
        POST scripts, POST script, new_script, restore_script, delete_script, delete_script_version,
        POST bundles, POST bundle, restore_bundle, delete_bundle, delete_bundle_version,
        POST secrets, replace_secret, delete_secret,
        POST variables, edit_variable, delete_variable, restore_apply,
        import_crontab, read_crontabs, node_crontabs, replace_ping_url, take_over,
        new_calendar, edit_calendar, delete_calendar, POST locks
    """,
    Rank.ADMIN: """
        members, member, remove_member, revoke_invitation, tokens, revoke_token,
        audit_log, export_audit, channels, new_channel, edit_channel, test_channel, delete_channel
    """,
    Rank.SUPERUSER: """
        POST node, reset_groups, dismiss_crash, drain, undrain, hold, release,
        add_machine, machine_arrival, withdraw_join_token, upgrade_node, revoke_node, remove_node,
        projects, new_project, project, delete_project,
        users, user, change_user, superuser_tokens, revoke_superuser_token
    """,
}

# Of the actions on many tasks, this one changes their definitions.
_MOVING_TASKS = Rank.EDITOR
# Of the runs that can be asked for, these say themselves what executes.
_ONE_OFF_RUNS = Rank.EDITOR
_ONE_OFF_FIELDS = OneOffRun.model_fields.keys() - TaskRun.model_fields.keys()
# Whoever has a ping URL can make runs of its task.
_PING_URLS = Rank.OPERATOR
# Whoever may define a task can get at any of its project's secrets anyway.
_FILES_WITH_SECRETS = Rank.EDITOR
_PARTS = {"ping_urls": _PING_URLS, "move_tasks": _MOVING_TASKS, "one_off_runs": _ONE_OFF_RUNS}


@dataclass
class Mentions:
    """The tasks and runs that a request names."""

    tasks: list[object] = field(default_factory=list)  # None stands for a one-off run.
    runs: dict[int, str] = field(default_factory=dict)  # Each with its field; the path has none.


def _by_entry(table: Mapping[Rank, str]) -> dict[str, Rank]:
    return {entry.strip(): rank for rank, text in table.items() for entry in text.split(",")}


ROUTES, PAGES = _by_entry(_ROUTES), _by_entry(_PAGES)
ROUTES_WITHIN_TASKS = {entry.strip() for entry in _ROUTES_WITHIN_TASKS.split(",")}


def rank_for_page(method: str, name: str) -> Rank:
    return PAGES.get(f"{method} {name}") or PAGES[name]


def allows(rank: Rank, entry: str) -> bool:
    """Whether to offer a page, with "POST name" the form on it, or one of `_PARTS`."""
    if entry in _PARTS:
        return rank >= _PARTS[entry]
    method, _, name = entry.rpartition(" ")
    return rank >= rank_for_page(method, name)


def require_route(rank: Rank, route: str, read_fields: Callable[[], Mapping[str, Any]]) -> None:
    require(rank, ROUTES[route])
    if route == "POST P/task-actions":
        _require_task_action(rank, read_fields())
    elif route in ("POST P/runs", "POST P/runs/batch"):
        require_runs(rank, read_fields)


def require_within_tasks(
    tasks: Sequence[str], project_id: int, route: str, read_mentions: Callable[[], Mentions]
) -> None:
    """No refusal tells whether the task or the run exists."""
    if route not in ROUTES_WITHIN_TASKS:
        raise _beyond(tasks)
    mentions = read_mentions()
    if any(name not in tasks for name in mentions.tasks):
        raise _beyond(tasks)
    if others := mentions.runs.keys() - task_scope.runs_within(project_id, tasks, mentions.runs):
        missing, field = Run.not_found(min(others)), mentions.runs[min(others)]
        raise Invalid({field: str(missing)}) if field else missing


def _beyond(tasks: Sequence[str]) -> Forbidden:
    return Forbidden(f"This token reaches only these tasks and their runs: {', '.join(tasks)}.")


def require_page(
    rank: Rank, method: str, name: str, read_form: Callable[[], Mapping[str, Any]]
) -> None:
    require(rank, rank_for_page(method, name))
    if name == "task_actions":
        _require_task_action(rank, read_form())


def _require_task_action(rank: Rank, fields: Mapping[str, Any]) -> None:
    if fields.get("action") == "move":
        require(rank, _MOVING_TASKS)


def require_runs(rank: Rank, read_fields: Callable[[], Mapping[str, Any]]) -> None:
    """The fields are those of one run, or of a batch."""
    if rank >= _ONE_OFF_RUNS:
        return
    _refuse_one_off(rank, fields := read_fields())
    runs = fields.get("runs")
    for number, run in enumerate(runs if isinstance(runs, list) else [], 1):
        _refuse_one_off(rank, run, f"Item {number}: ")


def _refuse_one_off(rank: Rank, run: object, place: str = "") -> None:
    if isinstance(run, Mapping) and (fields := _ONE_OFF_FIELDS & run.keys()):
        why = f"{place}`{min(fields)}` is a field of a one-off run."
        raise Forbidden(f"{why} {_lacking(rank, _ONE_OFF_RUNS)}")


def may_change_channels(rank: Rank) -> bool:
    """The import of a crontab changes them too, for its MAILTO."""
    return rank >= ROUTES["PUT P/channels/{name}"]


def why_withheld(rank: Rank, file: File) -> str:
    """Empty if this rank may have the artifact, and its checksum, which would confirm a guess."""
    return _why_withheld(rank, [file.name] if file.holds_secret else [])


def why_withheld_of_bundle(rank: Rank, entries: Iterable[Entry]) -> str:
    """Empty if this rank may have the content of all these files."""
    paths = (entry.path for entry in entries if entry.size and credentials.may_be_in(entry.path))
    return _why_withheld(rank, paths)


def _why_withheld(rank: Rank, suspects: Iterable[str]) -> str:
    if rank >= _FILES_WITH_SECRETS or not (name := next(iter(suspects), "")):
        return ""
    return f"{name} may hold a secret. {_lacking(rank, _FILES_WITH_SECRETS)}"


def metrics_for(secret: str) -> Scrape | None:
    """What the bearer of a secret may read of `/metrics`: all, a project's, or nothing."""
    given = digest(secret)
    if any(hmac.compare_digest(given, digest(own)) for own in settings.TICKWORK_METRICS_TOKENS):
        return Scrape(None, database_now())
    if not (token := tokens.find(secret)):
        return None
    if token.tasks:
        raise _beyond(token.tasks)
    if token.project:
        rates.count_request(token.project)
    now = database_now()
    tokens.note_use(token, now)
    return Scrape(token.project_id, now)


def find_project(actor: Actor, arguments: Mapping[str, Any]) -> Project:
    """The project that a path is about. Another's, and its runs, are as if they did not exist."""
    if (run_id := arguments.get("run_id")) is not None:
        project = project_sql.project_of_run(run_id) if 0 < run_id <= MAX_ID else None
        if not project or project.is_hidden or not actor.rank_in(project):
            raise Run.not_found(run_id)
        return project
    name = arguments.get("project", names.DEFAULT)
    named = project_sql.project_by_name(name) if names.is_name(name) else None
    return require_visible(actor, name, named)


def require_visible(actor: Actor, name: str, named: Project | None) -> Project:
    """`named` is the project of that name, if there is one."""
    if not named or named.is_hidden or not actor.rank_in(named):
        raise Project.not_found(name)
    return named


def require(rank: Rank, needed: Rank) -> None:
    if rank >= needed:
        return
    if needed == Rank.SUPERUSER:
        raise Forbidden("Only a superuser may do this.")
    raise Forbidden(_lacking(rank, needed))


def _lacking(rank: Rank, needed: Rank) -> str:
    return f"This needs the role {needed.name.lower()}, and yours is {rank.name.lower()}."
