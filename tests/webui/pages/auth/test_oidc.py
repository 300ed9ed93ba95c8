"""Single sign-on, against a real provider."""

from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone

from settings import sign_in
from tests.support.logins import audited, heard_signals, user_of
from tests.support.oidc import Provider
from tests.support.servers import free_port
from tests.support.teams import make_project
from tests.webui.pages.support import problems, words
from tickwork.core.accounts import access
from tickwork.core.models.access import Member

ROLES = "ops=superuser,readers=blue:viewer,devs=blue:editor,devs=red:operator,old=gone:admin"


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with Provider(tmp_path_factory.mktemp("provider"), "http://testserver") as provider:
        yield provider


@pytest.fixture(autouse=True)
def configure(provider, project, settings, monkeypatch):
    def configure(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"TICKWORK_OIDC_{name}", value)
        settings.TICKWORK_OIDC = sign_in.oidc()

    for name, value in provider.settings.items():
        monkeypatch.setenv(name, value)
    configure(ROLES=ROLES)
    make_project("blue")
    make_project("red")
    return configure


@pytest.fixture
def way_back(client, provider):
    def way_back(subject="u-1", start="/login/sso", **claims):
        provider.know(subject, **{"preferred_username": "grace", **claims})
        return provider.authorize(client.get(start).url, subject)

    return way_back


@pytest.fixture
def arrive(client, way_back):
    return lambda *arguments, **claims: client.get(way_back(*arguments, **claims))


def roles():
    return dict(Member.objects.values_list("project__name", "role"))


def test_the_button_and_its_routes_exist_only_with_a_provider(client, configure, settings):
    configure(LABEL="Sign in with <Acme>")
    page = client.get("/login?next=/runs%3Fa%3D1%26b%3D2")
    assert page.text.count("<form") == 1
    assert 'href="/login/sso?next=/runs%3Fa%3D1%26b%3D2">Sign in with &lt;Acme&gt;' in page.text
    assert "form-action 'self';" in page["Content-Security-Policy"] + ";"

    settings.TICKWORK_OIDC = None

    assert "/login/sso" not in client.get("/login").text
    assert {client.get(path).status_code for path in ("/login/sso", "/login/sso/callback")} == {404}


def test_a_newcomer_gets_the_best_roles_of_their_groups(client, arrive, caplog):
    with heard_signals() as heard:
        answer = arrive(start="/login/sso?next=/runs", groups=["devs", "readers", "old", "chess"])

    assert (answer.url, heard) == ("/runs", [("in", "grace")])
    assert roles() == {"blue": "editor", "red": "operator"}
    assert client.get("/projects/blue/tasks/new").status_code == 200
    assert client.get("/projects/default/tasks").status_code == 404
    assert "the project gone, which does not exist" in caplog.text


def test_each_sign_in_changes_and_withdraws_what_groups_gave(arrive):
    arrive(groups=["devs", "ops"])
    assert User.objects.get().is_superuser

    arrive(groups=["readers"], preferred_username="renamed")

    assert roles() == {"blue": "viewer"}
    assert list(User.objects.values_list("username", "is_superuser")) == [("grace", False)]
    assert audited("single sign-on") == [
        *("user.create", "user.update", "member.add", "member.add"),
        *("user.update", "member.update", "member.remove"),
    ]


def test_what_was_given_by_hand_stays(arrive):
    arrive(groups=["readers"])
    Member.objects.update(role="operator", is_from_groups=False)
    User.objects.update(is_superuser=True)

    for groups in (["devs", "ops"], []):
        assert arrive(groups=groups).status_code == 302

    assert roles() == {"blue": "operator"}
    assert User.objects.get().is_superuser


def test_a_stranger_is_told_why_and_gets_no_account(client, arrive):
    with heard_signals() as heard:
        page = arrive(groups=["<b>chess</b>", "OPS"])

    assert (page.status_code, heard) == (403, [("failed", "grace")])
    assert "Your groups: <b>chess</b>, OPS" in words(page)
    assert not User.objects.exists()


def test_someone_who_lost_every_group_loses_every_role(client, arrive):
    arrive(groups=["devs", "ops"])

    assert "sent no groups in the claim “groups”" in words(arrive())

    assert client.get("/projects/blue/tasks").status_code == 404


def test_a_deactivated_user_stays_out(client, arrive):
    arrive(groups=["ops"])
    User.objects.update(is_active=False)

    assert arrive(groups=["ops"]).status_code == 403


def test_a_namesake_never_takes_over_an_account(client, arrive, ada):
    User.objects.update(email="ada@example.com")
    claims = {"email": "ada@example.com", "email_verified": True, "groups": ["readers"]}

    for subject, wish, name in [("u-1", "ADA", "ADA-2"), ("U-1", "ada", "ada-3")]:
        arrive(subject, preferred_username=wish, **claims)

        assert (user_of(client).username, user_of(client).is_superuser) == (name, False)
    assert not ada.memberships.exists()


def test_any_name_becomes_a_valid_one(client, arrive):
    for name, claims in {
        "g@example.com": {"preferred_username": None, "email": "g@example.com"},
        "token-ci": {"preferred_username": "token <ci>\0"},
        "user": {"preferred_username": "\u0430" * 3},
        "g" * 128: {"preferred_username": "g" * 500},
    }.items():
        arrive(name, groups=["readers"], **claims)

        assert user_of(client).username == name


def test_groups_are_found_in_each_usual_shape(arrive, configure):
    for name, claims in {
        "team": {"team": "readers"},
        "groups": {"groups": [None, 7, {}, "readers"]},
        "realm_access.roles": {"realm_access": {"roles": ["readers"]}},
        "https://example.com/groups": {"https://example.com/groups": ["readers"]},
    }.items():
        configure(GROUPS_CLAIM=name)

        assert arrive(**claims).status_code == 302, name


def test_a_session_has_a_fixed_end(client, arrive, configure):
    configure(MAX_SESSION="3600")
    before = timezone.now()
    arrive(groups=["ops"])
    end = Session.objects.get().expire_date
    assert before <= end - timedelta(hours=1) <= timezone.now()

    client.get("/login/sso")  # Writes to the session, which would renew an ordinary one.

    assert Session.objects.get().expire_date == end


def test_such_a_user_can_get_no_password_that_would_outlive_a_removal(client, arrive):
    arrive(groups=["ops"])
    link = urlsplit(access.create_admin_link()).path

    page = Client().post(link, {"username": "grace", "password": "a-new-long-password"})

    assert "single sign-on" in problems(page)["username"]
    assert "kept by your provider" in words(client.get("/account"))
    assert {client.post(f"/account/{form}").url for form in ("password", "two-step")} == {
        "/account"
    }
    assert not User.objects.get().has_usable_password()


def test_an_answer_works_once_and_only_in_the_browser_that_asked(client, way_back):
    url = way_back(groups=["ops"])

    assert "began in another browser" in words(Client().get(url))
    assert client.get(url).status_code == 302
    assert client.get(url).status_code == 400


def test_the_query_cannot_change_the_request_or_lead_elsewhere(client, arrive):
    start = "/login/sso?next=//example.com&scope=admin&auth_params=prompt%3Dnone&process=connect"

    asked = parse_qs(urlsplit(client.get(start).url).query)

    assert set(asked["scope"][0].split()) == {"openid", "profile", "email"}
    assert "prompt" not in asked
    assert arrive(start=start, groups=["ops"]).url == "/"


def test_the_way_back_is_at_the_public_address(client, monkeypatch):
    monkeypatch.setenv("TICKWORK_PUBLIC_URL", "https://cron.example.com/")

    asked = parse_qs(urlsplit(client.get("/login/sso").url).query)

    assert asked["redirect_uri"] == ["https://cron.example.com/login/sso/callback"]


def test_a_refusal_at_the_provider_is_explained(client):
    [state] = parse_qs(urlsplit(client.get("/login/sso").url).query)["state"]

    page = client.get("/login/sso/callback", {"state": state, "error": "access_denied"})

    assert "cancelled or refused" in words(page)


def test_a_wrong_client_secret_is_logged_without_the_secret(arrive, configure, caplog):
    configure(CLIENT_SECRET="a-mistake")

    assert arrive(groups=["ops"]).status_code == 502
    assert "invalid_client" in caplog.text
    assert "a-mistake" not in caplog.text


def test_a_token_of_another_issuer_is_refused(client, arrive, configure, provider, caplog):
    configure(ISSUER=provider.issuer.replace("localhost", "127.0.0.1"))

    assert arrive(groups=["ops"]).status_code == 502
    assert "which is not TICKWORK_OIDC_ISSUER" in caplog.text
    assert not User.objects.exists()


def test_a_provider_that_is_down_is_a_page_and_a_failed_login(client, configure):
    configure(ISSUER=f"http://127.0.0.1:{free_port()}")

    with heard_signals() as heard:
        page = client.get("/login/sso")

    assert (page.status_code, heard) == (502, [("failed", "")])
    assert "Single sign-on did not work" in words(page)


@pytest.mark.parametrize("client_id", ["urn:basic", "urn:post"])
def test_a_client_of_either_method_signs_in_with_any_secret(client, arrive, configure, client_id):
    configure(CLIENT_ID=client_id, CLIENT_SECRET="a+b %41:é/=&€")
    arrive(groups=["readers"])
    assert user_of(client).username == "grace"
