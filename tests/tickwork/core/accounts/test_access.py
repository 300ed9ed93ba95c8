import pytest
from django.contrib.auth.models import User

from tickwork.common.errors import Invalid, NotFound
from tickwork.core.accounts import access
from tickwork.core.db.clock import database_now
from tickwork.core.models import AdminLink

PASSWORD = "a long and odd phrase"


@pytest.fixture(autouse=True)
def quick_hashing(project, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


def new_link():
    return access.create_admin_link().rpartition("/")[2]


def test_a_link_makes_an_admin_and_uses_up_every_link():
    older, link = new_link(), new_link()
    assert not access.has_admin()
    user = access.redeem_admin_link(link, username="ann", password=PASSWORD)
    assert access.has_admin()
    assert user.check_password(PASSWORD)
    for used in (older, link):
        with pytest.raises(NotFound):
            access.redeem_admin_link(used, username="bob", password=PASSWORD)
    assert User.objects.count() == 1


def test_a_link_resets_an_existing_user():
    User.objects.create_user("ann", password="forgotten", is_active=False)
    access.redeem_admin_link(new_link(), username="ann", password=PASSWORD)
    assert User.objects.get(is_active=True, is_superuser=True).check_password(PASSWORD)


@pytest.mark.parametrize(
    "bad", [{"username": ""}, {"username": "a b"}, {"password": ""}, {"password": "password"}]
)
def test_bad_input_does_not_use_the_link_up(bad):
    link = new_link()
    with pytest.raises(Invalid) as refusal:
        access.redeem_admin_link(link, **{"username": "ann", "password": PASSWORD, **bad})
    assert refusal.value.problems.keys() == bad.keys()
    assert access.is_admin_link(link)


def test_an_expired_link_is_refused():
    link = new_link()
    AdminLink.objects.update(expires_at=database_now())
    assert not access.is_admin_link(link)
    with pytest.raises(NotFound, match="expired"):
        access.redeem_admin_link(link, username="ann", password=PASSWORD)
