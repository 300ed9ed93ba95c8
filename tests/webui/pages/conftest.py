import pytest


@pytest.fixture(autouse=True)
def quick_passwords(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def ada(project, django_user_model):
    return django_user_model.objects.create_superuser("ada", password="analytical-engine")


@pytest.fixture
def console(client, ada):
    """A client that is signed in."""
    client.force_login(ada)
    return client
