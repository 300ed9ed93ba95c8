from django.urls import path

from webui.pages.resources import (
    applies,
    bundles,
    calendars,
    locks,
    script_editor,
    scripts,
    secrets,
    variables,
)

_BUNDLE_VERSION = "bundles/<name>/versions/<int:number>"

urlpatterns = [
    path("secrets", secrets.secret_list, name="secrets"),
    path("secrets/<name>", secrets.replace, name="replace_secret"),
    path("secrets/<name>/delete", secrets.delete, name="delete_secret"),
    path("variables", variables.variable_list, name="variables"),
    path("variables/<name>", variables.edit, name="edit_variable"),
    path("variables/<name>/delete", variables.delete, name="delete_variable"),
    path("applies", applies.apply_list, name="applies"),
    path("applies/<int:number>", applies.apply_page, name="apply"),
    path("applies/<int:number>/restore", applies.restore, name="restore_apply"),
    path("locks", locks.lock_list, name="locks"),
    path("calendars", calendars.calendar_list, name="calendars"),
    path("calendars/new", calendars.edit, name="new_calendar"),
    path("calendars/<task:name>", calendars.calendar_page, name="calendar"),
    path("calendars/<task:name>/edit", calendars.edit, name="edit_calendar"),
    path("calendars/<task:name>/delete", calendars.delete, name="delete_calendar"),
    path("bundles", bundles.bundle_list, name="bundles"),
    path("bundles/<name>", bundles.bundle_page, name="bundle"),
    path("bundles/<name>/delete", bundles.delete, name="delete_bundle"),
    path(_BUNDLE_VERSION, bundles.version, name="bundle_version"),
    path(f"{_BUNDLE_VERSION}/file", bundles.file, name="bundle_file"),
    path(f"{_BUNDLE_VERSION}/download", bundles.download, name="download_bundle"),
    path(f"{_BUNDLE_VERSION}/restore", bundles.restore, name="restore_bundle"),
    path(f"{_BUNDLE_VERSION}/delete", bundles.delete, name="delete_bundle_version"),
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
]
