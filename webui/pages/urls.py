from django.urls import include, path, register_converter

from tickwork.core.accounts.access import ADMIN_LINK_PATH
from webui.pages import layout
from webui.pages.admin import audit, members, projects, tokens, usage, users
from webui.pages.alerts import alerts, channels
from webui.pages.auth import accounts, links
from webui.pages.dashboards import forecast, nodes, overview, quick_search, statistics
from webui.pages.resources import calendars, locks, script_editor, scripts, secrets
from webui.pages.runs import log_search, run_list, runs
from webui.pages.tasks import (
    backfill_form,
    crontab_import,
    new_run,
    pause_form,
    run_form,
    schedule_preview,
    task_bulk,
    task_editor,
    task_list,
    task_versions,
    tasks,
    test_runs,
    workflow_preview,
)


class TaskName:
    """`/tasks/new` is the form, so a task named `new` is at `/tasks/~new`. No name has a `~`."""

    regex = "[^/]+"

    def to_python(self, segment: str) -> str:
        return "new" if segment == "~new" else segment

    def to_url(self, name: str) -> str:
        return "~new" if name == "new" else name


register_converter(TaskName, "task")

project_pages = [
    path("", overview.overview, name="overview"),
    path("overview/rerun/<int:run_id>", overview.retry, name="retry"),
    path("jump", quick_search.jump, name="jump"),
    path("banners", layout.banners, name="banners"),
    path("logout", accounts.sign_out, name="sign_out"),
    path("tasks", task_list.task_list, name="tasks"),
    path("tasks/~actions", task_bulk.act, name="task_actions"),
    path("tasks/~import", crontab_import.ask, name="import_crontab"),
    path("tasks/new", task_editor.edit, name="new_task"),
    path("tasks/<task:name>", tasks.task_page, name="task"),
    path("tasks/<task:name>/edit", task_editor.edit, name="edit_task"),
    path("tasks/<task:name>/delete", tasks.delete, name="delete_task"),
    path("tasks/<task:name>/pause", pause_form.pause, name="pause_task"),
    path("tasks/<task:name>/resume", tasks.resume, name="resume_task"),
    path("tasks/<task:name>/backfill", backfill_form.ask, name="backfill"),
    path("tasks/<task:name>/versions", task_versions.version_list, name="task_versions"),
    path(
        "tasks/<task:name>/versions/<int:number>", task_versions.version_page, name="task_version"
    ),
    path(
        "tasks/<task:name>/versions/<int:number>/restore",
        task_versions.restore,
        name="restore_task",
    ),
    path("tasks/<task:name>/run", tasks.run_now, name="run_task"),
    path("tasks/<task:name>/run-with", run_form.ask, name="run_task_with"),
    path("schedule-preview", schedule_preview.preview, name="schedule_preview"),
    path("workflow-preview", workflow_preview.preview, name="workflow_preview"),
    path("test-runs/<int:run_id>", test_runs.panel, name="test_run"),
    path("secrets", secrets.secret_list, name="secrets"),
    path("secrets/<name>", secrets.replace, name="replace_secret"),
    path("secrets/<name>/delete", secrets.delete, name="delete_secret"),
    path("alerts", alerts.alert_list, name="alerts"),
    path("alerts/<int:number>", alerts.alert_page, name="alert"),
    path("alerts/<int:number>/acknowledge", alerts.acknowledge, name="acknowledge"),
    path("alerts/silences/new", alerts.new_silence, name="new_silence"),
    path("alerts/silences/<int:number>/end", alerts.end_silence, name="end_silence"),
    path("locks", locks.lock_list, name="locks"),
    path("calendars", calendars.calendar_list, name="calendars"),
    path("calendars/new", calendars.edit, name="new_calendar"),
    path("calendars/<task:name>", calendars.calendar_page, name="calendar"),
    path("calendars/<task:name>/edit", calendars.edit, name="edit_calendar"),
    path("calendars/<task:name>/delete", calendars.delete, name="delete_calendar"),
    path("runs/logs", log_search.search, name="log_search"),
    path("runs/new", new_run.ask, name="new_run"),
    path("runs/export", run_list.export, name="export_runs"),
    path("runs/stop/review", run_list.review, {"verb": "stop"}, name="review_stops"),
    path("runs/stop", run_list.carry_out, {"verb": "stop"}, name="stop_runs"),
    path("runs/rerun/review", run_list.review, {"verb": "rerun"}, name="review_reruns"),
    path("runs/rerun", run_list.carry_out, {"verb": "rerun"}, name="rerun_runs"),
    path("runs", run_list.run_list, name="runs"),
    path("runs/<int:run_id>", runs.run_page, name="run"),
    path("runs/<int:run_id>/pause", runs.pause, name="pause_run"),
    path("runs/<int:run_id>/resume", runs.resume, name="resume_run"),
    path("runs/<int:run_id>/stop", runs.stop, name="stop_run"),
    path("runs/<int:run_id>/withdraw", runs.withdraw, name="withdraw_run"),
    path("runs/<int:run_id>/rerun", runs.rerun, name="rerun"),
    path("runs/<int:run_id>/attempts/<int:number>/log", runs.download_log, name="run_log"),
    path("nodes", nodes.node_list, name="nodes"),
    path("nodes/<name>", nodes.node_page, name="node"),
    path("nodes/<name>/reset-groups", nodes.reset_groups, name="reset_groups"),
    path("nodes/<name>/dismiss", nodes.dismiss_crash, name="dismiss_crash"),
    path("nodes/<name>/drain", nodes.set_drained, {"drained": True}, name="drain"),
    path("nodes/<name>/undrain", nodes.set_drained, {"drained": False}, name="undrain"),
    path("forecast", forecast.forecast, name="forecast"),
    path("statistics", statistics.statistics, name="statistics"),
    path("hold", nodes.place_hold, name="hold"),
    path("release", nodes.release_hold, name="release"),
    path("scripts", scripts.script_list, name="scripts"),
    path("scripts/new", script_editor.create, name="new_script"),
    path("scripts/<task:name>", script_editor.edit, name="script"),
    path("scripts/<task:name>/versions/<int:number>", scripts.version, name="script_version"),
    path("scripts/<task:name>/delete", scripts.delete, name="delete_script"),
    path(
        "scripts/<task:name>/versions/<int:number>/delete",
        scripts.delete,
        name="delete_script_version",
    ),
    path("scripts/<task:name>/versions/<int:number>/file", scripts.download, name="script_file"),
    path(
        "scripts/<task:name>/versions/<int:number>/restore", scripts.restore, name="restore_script"
    ),
    path("settings", members.settings, name="settings"),
    path("settings/members", members.member_list, name="members"),
    path("settings/members/<name>", members.change_role, name="member"),
    path("settings/members/<name>/remove", members.remove, name="remove_member"),
    path(
        "settings/invitations/<int:number>/revoke",
        members.revoke_invitation,
        name="revoke_invitation",
    ),
    path("settings/tokens", tokens.token_list, name="tokens"),
    path(
        "settings/tokens/<int:number>/revoke",
        tokens.revoke,
        {"of_project": True},
        name="revoke_token",
    ),
    path("settings/channels", channels.channel_list, name="channels"),
    path("settings/channels/new", channels.edit, name="new_channel"),
    path("settings/channels/<task:name>", channels.edit, name="edit_channel"),
    path("settings/channels/<task:name>/test", channels.send_test, name="test_channel"),
    path("settings/channels/<task:name>/delete", channels.delete, name="delete_channel"),
    path("settings/projects", projects.project_list, name="projects"),
    path("settings/projects/new", projects.edit, name="new_project"),
    path("settings/projects/<task:name>", projects.edit, name="project"),
    path("settings/projects/<task:name>/delete", projects.delete, name="delete_project"),
    path("settings/users", users.user_list, name="users"),
    path("settings/users/~tokens", tokens.superuser_token_list, name="superuser_tokens"),
    path(
        "settings/users/~tokens/<int:number>/revoke",
        tokens.revoke,
        {"of_project": False},
        name="revoke_superuser_token",
    ),
    path("settings/users/<name>", users.user_page, name="user"),
    path("settings/users/<name>/change", users.change, name="change_user"),
    path("settings/audit", audit.audit_log, name="audit_log"),
    path("settings/audit/export", audit.export_audit, name="export_audit"),
    path("settings/usage", usage.usage, name="usage"),
    path("settings/usage/export", usage.export_usage, name="export_usage"),
    path("settings/quotas", usage.quotas, name="quotas"),
]

urlpatterns = [
    path("login", accounts.SignIn.as_view(), name="sign_in"),
    path(f"{ADMIN_LINK_PATH}/<secret>", accounts.setup),
    *links.urlpatterns,
    path("", include(project_pages)),
    # In a namespace, so that `reverse` never picks these. The shell gives links their prefix.
    path("projects/<project>/", include((project_pages, "in_project"))),
]
