import os
import subprocess
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from settings import sign_in
from settings.sign_in import GroupRole

OIDC = {
    "OIDC_ISSUER": "https://login.example.com/staff/",
    "OIDC_CLIENT_ID": "tickwork",
    "OIDC_CLIENT_SECRET": "hush",
    "OIDC_ROLES": "ops=superuser",
}


def test_by_default_there_is_no_provider_and_no_proxy():
    assert (sign_in.oidc(), sign_in.trusted_proxies()) == (None, [])


def test_a_group_may_have_any_name(env):
    env(**OIDC | {"OIDC_ROLES": "/Site Ops = superuser,\n cn=dev%2Cou=x=bill.ing:editor,"})

    oidc = sign_in.oidc()

    assert oidc.roles == [
        GroupRole("/Site Ops", None, "superuser"),
        GroupRole("cn=dev,ou=x", "bill.ing", "editor"),
    ]
    assert (oidc.issuer, oidc.max_session) == ("https://login.example.com/staff", 8 * 3600)
    assert "hush" not in repr(oidc)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CLIENT_SECRET", ""),
        ("ISSUER", "login.example.com"),
        ("ISSUER", "http://login.example.com"),
        ("ISSUER", "https://login.example.com/.well-known/openid-configuration"),
        ("ROLES", ","),
        ("ROLES", "ops"),
        ("ROLES", "=superuser"),
        ("ROLES", "ops=admin"),
        ("ROLES", "ops=billing:owner"),
        ("ROLES", "ops=billing:superuser"),
        ("ROLES", "cn=ops,ou=groups=superuser"),
        ("ROLES", "devs=billing:viewer;ops=superuser"),
        ("ROLES", "ops=superuser devs=billing:viewer"),
        ("MAX_SESSION", "forever"),
    ],
)
def test_a_bad_value_is_named(env, name, value):
    env(**OIDC | {f"OIDC_{name}": value})

    with pytest.raises(ImproperlyConfigured, match=f"TICKWORK_OIDC_{name}"):
        sign_in.oidc()


@pytest.mark.parametrize("value", ["proxy.example.com", "10.0.0.1/8"])
def test_a_proxy_is_an_address_or_a_range(env, value):
    env(TRUSTED_PROXIES=f"::1, {value}")

    with pytest.raises(ImproperlyConfigured, match=f"TICKWORK_TRUSTED_PROXIES.*{value}"):
        sign_in.trusted_proxies()


@pytest.mark.parametrize(("role", "settings"), [("trigger", OIDC), ("web", {})])
def test_a_role_that_has_no_use_for_allauth_does_not_load_it(env, role, settings):
    env(**settings)
    program = "import sys, django; django.setup(); print('allauth' in sys.modules)"
    environment = {**os.environ, "DJANGO_SETTINGS_MODULE": "settings.django"}

    said = subprocess.check_output([sys.executable, "-c", program, role], env=environment)

    assert said == b"False\n"
