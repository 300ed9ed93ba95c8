"""No link, session or token outlives the access that it stood for, or comes back with it."""

from datetime import timedelta

import pyotp
import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.test import Client

from settings.sign_in import GroupRole
from tests.support.teams import api_as, console_as, make_project
from tests.webui.api.support import Api
from tests.webui.pages.support import problems, words
from tickwork.core.accounts import access, identities, invitations, tokens, totp, users
from tickwork.core.db.clock import database_now
from tickwork.core.models import AuditEntry, Invitation, Member

MEMBERS, ROUTE = "/projects/blue/settings/members", "/projects/blue/members"
OLD, NEW = "an old long password", "a long new password"
TOTP_SECRET = "JBSWY3DPEHPK3PXP" * 2


@pytest.fixture
def blue(project):
    return make_project("blue")


@pytest.fixture
def admin(blue):
    return console_as(blue, "admin")


@pytest.fixture
def bob(blue):
    user = User.objects.create_user("bob", password=OLD)
    Member.objects.create(project=blue, user=user, role="editor")
    return user


def browser_of(user):
    client = Client()
    client.force_login(user)
    return client


def is_signed_in(client):
    return client.get("/account").status_code == 200


def works(link):
    return Client().get(link).status_code == 200


def invite(project, name, by="blue-admin"):
    return "/join/" + invitations.create(project, name, "admin", by=by, now=database_now())[1]


def reset_link(name, by=""):
    return "/reset/" + users.create_reset_link(name, by=by, now=database_now())


def admin_link():
    return "/setup/" + access.create_admin_link().rpartition("/")[2]


def change(console, name, *wishes):
    for wish in wishes:
        console.post(f"/settings/users/{name}/change", {"change": wish})


def role_of(name):
    return Member.objects.filter(user__username=name).values_list("role", flat=True).first()


def sign_in_by_provider(*rules):
    return identities.admit(identities.Person("https://id.example", "1", "eve", ["g"]), rules)


@pytest.mark.parametrize("used", [0, 1])
@pytest.mark.parametrize("has_account", [False, True])
def test_the_other_invitation_does_not_let_a_removed_member_back_in(blue, admin, used, has_account):
    links, bystander = [invite(blue, "ana"), invite(blue, "ANA")], invite(blue, "zoe")
    ana = browser_of(User.objects.create_user("anastasia")) if has_account else Client()
    ana.post(links.pop(used), {"password": NEW})
    name = blue.members.latest("pk").user.username

    admin.post(f"{MEMBERS}/{name}/remove")

    assert ana.post(links[0]).status_code == 404
    assert Client().post(links[0], {"password": NEW}).status_code == 404
    assert blue.members.count() == 1
    assert works(bystander)
    assert AuditEntry.objects.filter(action="invitation.revoke").count() == 1


def test_a_removed_member_can_use_no_earlier_invitation_under_any_name(blue, admin, bob):
    earlier = invite(blue, "zoe")
    invite(blue, "bob")
    assert "invitations for zoe@blue stay open" in words(admin.get(f"{MEMBERS}/bob/remove"))

    admin.post(f"{MEMBERS}/bob/remove")

    assert "before your access ended" in words(browser_of(bob).post(earlier))
    assert role_of("bob") is None
    assert Client().post(earlier, {"password": NEW}).status_code == 302
    assert browser_of(bob).post(invite(blue, "bob")).status_code == 302


@pytest.mark.parametrize("loss", ["removed", "demoted", "deactivated"])
def test_an_invitation_in_a_members_name_ends_with_their_role(blue, admin, bob, console, loss):
    link = invite(blue, "bob")
    {
        "removed": lambda: api_as(blue, "admin").send("DELETE", f"{ROUTE}/bob"),
        "demoted": lambda: admin.post(f"{MEMBERS}/bob", {"role": "viewer"}),
        "deactivated": lambda: change(console, "bob", "deactivate"),
    }[loss]()

    assert not works(link)


@pytest.mark.parametrize("loss", ["removed", "demoted", "deactivated", "by an earlier release"])
def test_an_invitation_does_not_come_back_with_its_makers_role(blue, admin, bob, console, loss):
    console.post(f"{MEMBERS}/bob", {"role": "admin"})
    link, kept = invite(blue, "ana", by="bob"), invite(blue, "zoe")
    {
        "removed": lambda: console.post(f"{MEMBERS}/bob/remove"),
        "demoted": lambda: console.post(f"{MEMBERS}/bob", {"role": "editor"}),
        "deactivated": lambda: change(console, "bob", "deactivate", "activate"),
        "by an earlier release": lambda: bob.memberships.update(role="viewer"),
    }[loss]()

    Api(tokens.create_for_superuser("root")).send("PUT", f"{ROUTE}/bob", {"role": "admin"})

    assert role_of("bob") == "admin"
    assert (works(link), works(kept)) == (False, True)


def test_single_sign_on_ends_invitations_as_a_demotion_by_hand_does(blue, admin):
    as_admin, as_viewer = GroupRole("g", "blue", "admin"), GroupRole("g", "blue", "viewer")
    sign_in_by_provider(as_admin)
    links = [invite(blue, "ana", by="eve"), invite(blue, "eve")]
    sign_in_by_provider(as_admin)
    assert all(map(works, links))

    sign_in_by_provider(as_viewer)
    sign_in_by_provider(as_admin)

    assert not any(map(works, links))


@pytest.mark.parametrize("wishes", [("demote", "promote"), ("deactivate", "activate")])
def test_a_superusers_links_do_not_come_back(blue, bob, console, wishes):
    User.objects.create_superuser("root")
    links = [invite(blue, "ana", by="root"), reset_link("bob", by="root"), admin_link()]
    assert all(map(works, links))

    change(console, "root", *wishes)

    assert not any(map(works, links))


@pytest.mark.parametrize("by", ["ada", ""])
@pytest.mark.parametrize("way", ["account page", "changepassword", "admin link", "totp"])
def test_a_reset_link_ends_when_the_account_is_secured(bob, ada, monkeypatch, way, by):
    monkeypatch.setattr("getpass.getpass", lambda prompt: NEW)
    link, own, other = reset_link("bob", by), browser_of(bob), browser_of(bob)
    code = {"secret": TOTP_SECRET, "code": pyotp.TOTP(TOTP_SECRET).now()}
    assert works(link)
    {
        "account page": lambda: own.post(
            "/account/password", {"password": OLD, "new_password": NEW}
        ),
        "changepassword": lambda: call_command("changepassword", "bob"),
        "admin link": lambda: own.post(admin_link(), {"username": "bob", "password": NEW}),
        "totp": lambda: own.post("/account/two-step", {"password": OLD, **code}),
    }[way]()

    assert Client().post(link, {"password": "the thief's password"}).status_code == 404
    assert not is_signed_in(other)


@pytest.mark.parametrize("event", ["createsuperuser", "single sign-on", "changepassword"])
def test_an_admin_link_ends_when_a_superuser_comes_or_changes_password(ada, monkeypatch, event):
    monkeypatch.setattr("getpass.getpass", lambda prompt: NEW)
    link = admin_link()
    {
        "createsuperuser": lambda: call_command(
            "createsuperuser", "--no-input", username="root", email="root@example.com"
        ),
        "single sign-on": lambda: sign_in_by_provider(GroupRole("g", None, "superuser")),
        "changepassword": lambda: call_command("changepassword", "ada"),
    }[event]()

    assert not works(link)


def test_changepassword_gives_no_password_to_a_user_of_single_sign_on(blue):
    sign_in_by_provider(GroupRole("g", "blue", "viewer"))

    with pytest.raises(CommandError, match="single sign-on"):
        call_command("changepassword", "eve")


@pytest.mark.parametrize("by_an_earlier_release", [False, True])
def test_activation_signs_no_old_browser_in(bob, console, by_an_earlier_release):
    old, half_way = browser_of(bob), Client()
    then = database_now() - timedelta(hours=1)
    [code, *_] = totp.turn_on(bob, TOTP_SECRET, pyotp.TOTP(TOTP_SECRET).at(then), then)
    assert half_way.post("/login", {"username": "bob", "password": OLD}).url == "/login/code"
    if by_an_earlier_release:
        User.objects.filter(pk=bob.pk).update(is_active=False)
    else:
        change(console, "bob", "deactivate")

    change(console, "bob", "activate")

    assert half_way.post("/login/code", {"code": code}).url == "/login"
    assert [is_signed_in(each) for each in (old, half_way, console)] == [False, False, True]
    half_way.post("/login", {"username": "bob", "password": OLD})
    half_way.post("/login/code", {"code": code})
    assert is_signed_in(half_way)


@pytest.mark.parametrize("way", ["page", "api", "api, keeping them"])
def test_a_demotion_offers_to_revoke_the_tokens_above_the_new_role(blue, admin, bob, way):
    for role in ("operator", "admin"):
        tokens.create(blue, tokens.TokenRequest(name=role, role=role), by="bob", now=database_now())
    root = Api(tokens.create_for_superuser("root"))

    if way == "page":
        assert 'name="revoke_tokens" checked' in admin.get(f"{MEMBERS}/bob").text
        admin.post(f"{MEMBERS}/bob", {"role": "operator", "revoke_tokens": "on"})
    else:
        query = "?revoke_tokens=true" if way == "api" else ""
        root.send("PUT", f"{ROUTE}/bob{query}", {"role": "operator"})

    left = {token.role for token in blue.tokens.all()}
    assert left == ({"operator", "admin"} if "keeping" in way else {"operator"})


def test_a_reset_link_from_the_server_grants_nothing(bob):
    browser = Client()

    browser.post(reset_link("bob"), {"password": NEW})

    bob.refresh_from_db()
    assert is_signed_in(browser)
    assert (bob.check_password(NEW), bob.is_superuser, role_of("bob")) == (True, False, "editor")


def test_the_sign_in_page_advises_admin_link_only_for_the_first_superuser(project):
    assert "admin-link" in words(Client().get("/login"))

    User.objects.create_superuser("root")

    advice = words(Client().get("/login"))
    assert "tickwork reset-link USER" in advice
    assert "admin-link" not in advice


def test_adding_or_inviting_a_member_again_changes_nothing_and_says_so(blue, admin, bob, console):
    Client().post(invite(blue, "ana"), {"password": NEW})

    added = console.post(MEMBERS, {"name": "bob", "role": "viewer", "add": "1"})
    invited = admin.post(MEMBERS, {"name": "Ana", "role": "viewer"})

    assert "bob is a member already, with the role editor" in problems(added)["name"]
    assert "ana@blue is a member already, with the role admin" in problems(invited)["name"]
    assert (role_of("bob"), role_of("ana@blue")) == ("editor", "admin")
    assert not Invitation.objects.exists()


def test_a_put_that_may_only_add_leaves_a_members_role(blue, bob):
    User.objects.create_user("zoe")
    root, own = Api(tokens.create_for_superuser("root")), api_as(blue, "admin")

    def add(caller, name, tag="*"):
        headers = {"If-None-Match": tag}
        return caller.send("PUT", f"{ROUTE}/{name}", {"role": "viewer"}, **headers)

    assert add(root, "bob").status_code == 412
    assert "with the role editor" in add(own, "bob").json()["detail"]
    assert add(root, "bob", '"1"').status_code == 422
    assert [add(caller, "zoe").status_code for caller in (own, root)] == [404, 201]
    assert (role_of("bob"), role_of("zoe")) == ("editor", "viewer")
