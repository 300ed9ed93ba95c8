"""The settings that only the web role uses."""

from settings import environment

WEB_APPS = ["webui", "django.contrib.sessions"]

ALLOWED_HOSTS = environment.allowed_hosts()
