from django.urls import path

from webui.pages.alerts import alerts, channels

urlpatterns = [
    path("alerts", alerts.alert_list, name="alerts"),
    path("alerts/<int:number>", alerts.alert_page, name="alert"),
    path("alerts/<int:number>/acknowledge", alerts.acknowledge, name="acknowledge"),
    path("alerts/silences/new", alerts.new_silence, name="new_silence"),
    path("alerts/silences/<int:number>/end", alerts.end_silence, name="end_silence"),
    path("settings/channels", channels.channel_list, name="channels"),
    path("settings/channels/new", channels.edit, name="new_channel"),
    path("settings/channels/<task:name>", channels.edit, name="edit_channel"),
    path("settings/channels/<task:name>/test", channels.send_test, name="test_channel"),
    path("settings/channels/<task:name>/delete", channels.delete, name="delete_channel"),
]
