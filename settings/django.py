"""Django's settings, the same for every role."""

from settings import databases, environment, storage
from settings.alerts import *  # noqa: F403
from settings.journal import *  # noqa: F403
from settings.logs import *  # noqa: F403
from settings.web import *  # noqa: F403

TICKWORK_HOME = environment.home()
TICKWORK_REDIS_URL = environment.redis_url()
TICKWORK_SHARD = environment.shard()
TICKWORK_STORAGE = storage.location()
TICKWORK_TIMING = environment.timing()

DATABASES = {"default": databases.database()}
TICKWORK_REPLICA = databases.replica()
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

SECRET_KEY = environment.secret_key()
SECRET_KEY_FALLBACKS = environment.secret_key_fallbacks()

TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "tickwork.core",
    "trigger",
    "monitor",
    *WEB_APPS,  # noqa: F405
    "django.contrib.auth",
    "django.contrib.contenttypes",
]

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{validator}"}
    for validator in (
        "MinimumLengthValidator",
        "CommonPasswordValidator",
        "NumericPasswordValidator",
    )
]
