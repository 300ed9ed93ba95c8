from django.urls import path

from webui.pages.admin import audit, members, projects, tokens, usage, users

urlpatterns = [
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
