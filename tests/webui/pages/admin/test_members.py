"""Members and invitations, by the pages and the API."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client

from tests.support.teams import api_as, console_as, make_project
from tests.webui.api.support import Api
from tests.webui.pages.support import count_queries, problems, shown_once, words
from tickwork.core.accounts import invitations, tokens
from tickwork.core.db.clock import database_now
from tickwork.core.models import AuditEntry, Invitation, Member

PAGE, ROUTE = "/projects/blue/settings/members", "/projects/blue/members"
PASSWORD = {"password": "a long new password"}


@pytest.fixture
def blue(project):
    return make_project("blue")


@pytest.fixture
def admin(blue):
    return console_as(blue, "admin")


def roles(project):
    return dict(project.members.values_list("user__username", "role"))


def invite(client, name="ana", role="editor"):
    link = shown_once(client.post(PAGE, {"name": name, "role": role}))
    return re.sub("^http://[^/]+", "", link)


def test_an_invitee_makes_an_account_and_the_link_is_used_up(blue, admin):
    link, invitee = invite(admin), Client()

    assert "blue-admin invites you, with the role editor" in words(invitee.get(link))
    assert "too common" in problems(invitee.post(link, {"password": "password"}))["password"]
    assert invitee.post(link, PASSWORD).url == "/projects/blue/"
    assert invitee.get("/projects/blue/tasks/new").status_code == 200
    assert Client().post(link, PASSWORD).status_code == 404
    assert roles(blue) == {"blue-admin": "admin", "ana@blue": "editor"}
    actions = set(AuditEntry.objects.filter(project=blue).values_list("action", flat=True))
    assert {"invitation.create", "invitation.accept", "member.add"} <= actions


def test_the_secret_of_a_link_is_kept_nowhere(admin):
    secret = invite(admin).rpartition("/")[2]

    stored = [*Invitation.objects.values(), *AuditEntry.objects.values(), dict(admin.session)]
    assert secret not in repr(stored) + admin.get(PAGE).text + str(admin.cookies)


def test_an_invitation_under_a_users_name_neither_reveals_nor_changes_them(blue, admin, ada):
    before = User.objects.values().get(pk=ada.pk)

    assert Client().post(invite(admin, "ada"), {"username": "ada", **PASSWORD}).status_code == 302
    assert User.objects.values().get(pk=ada.pk) == before
    assert set(roles(blue)) == {"blue-admin", "ada@blue"}


def test_an_invitation_does_not_take_over_an_account_that_was_made_since(admin):
    link = invite(admin, "ANA")
    User.objects.create_user("ana@blue", **PASSWORD)

    answer = Client().post(link, {"password": "another long password"})

    assert "cannot make an account" in words(answer)
    assert User.objects.get(username__iexact="ana@blue").check_password(PASSWORD["password"])


def test_a_user_of_another_project_accepts_while_signed_in(blue, admin):
    link, visitor = invite(admin), console_as(make_project("green"), "viewer")

    assert "Join as green-viewer" in words(visitor.get(link))
    assert "green-viewer" not in roles(blue)
    visitor.post(link, PASSWORD)

    assert roles(blue)["green-viewer"] == "editor"
    assert not User.objects.get(username="green-viewer").has_usable_password()


def test_a_member_who_follows_a_link_keeps_their_role_and_leaves_it_good(blue, admin):
    link = invite(admin, role="viewer")

    assert "not used up" in words(admin.post(link))
    assert roles(blue) == {"blue-admin": "admin"}
    assert Client().get(link).status_code == 200


@pytest.mark.parametrize("end", ["expired", "revoked", "demoted", "removed", "deactivated"])
def test_a_link_ends(admin, end):
    link, maker = invite(admin), Member.objects.all()
    {
        "expired": lambda: Invitation.objects.update(expires_at=database_now() - timedelta(0, 1)),
        "revoked": lambda: admin.post(
            f"/projects/blue/settings/invitations/{Invitation.objects.get().pk}/revoke"
        ),
        "demoted": lambda: maker.update(role="editor"),
        "removed": maker.delete,
        "deactivated": lambda: User.objects.update(is_active=False),
    }[end]()

    assert Client().post(link, PASSWORD).status_code == 404
    assert User.objects.count() == 1


def test_another_projects_admin_cannot_revoke_a_link(admin):
    link, other = invite(admin), console_as(make_project("green"), "admin")

    other.post(f"/projects/green/settings/invitations/{Invitation.objects.get().pk}/revoke")

    assert Client().get(link).status_code == 200


def test_bad_invitations_are_refused(admin, monkeypatch):
    for name in ("", "a b", "ana@green", "\0", "x" * 200):
        assert list(problems(admin.post(PAGE, {"name": name, "role": "viewer"}))) == ["name"]
    assert list(problems(admin.post(PAGE, {"name": "ana", "role": "superuser"}))) == ["role"]
    monkeypatch.setattr(invitations, "MOST_IN_A_PROJECT", 0)
    assert "Revoke one" in words(admin.post(PAGE, {"name": "ana", "role": "viewer"}))
    assert not Invitation.objects.exists()


def test_to_an_admin_a_user_outside_the_project_is_as_none(blue, admin, ada):
    caller = api_as(blue, "admin")

    def answers(name):
        sent = [
            caller.send("PUT", f"{ROUTE}/{name}", {"role": "viewer"}),
            caller.send("DELETE", f"{ROUTE}/{name}"),
            admin.post(f"{PAGE}/{name}", {"role": "viewer"}),
            admin.post(f"{PAGE}/{name}/remove"),
        ]
        return [(answer.status_code, words(answer).replace(name, "")) for answer in sent]

    assert answers("ada") == answers("zzz")
    assert {status for status, _ in answers("ada")} == {404}
    admin.post(PAGE, {"name": "ada", "role": "viewer", "add": "1"})
    assert set(roles(blue)) == {"blue-admin"}


def test_a_superuser_adds_a_user_and_invites_under_a_plain_name(blue, console):
    caller = Api(tokens.create_for_superuser("root"))
    User.objects.create_user("bob"), User.objects.create_user("eve")

    assert caller.send("PUT", f"{ROUTE}/bob", {"role": "viewer"}).status_code == 201
    assert caller.send("PUT", f"{ROUTE}/bob", {"role": "editor"}).status_code == 200
    assert caller.send("PUT", f"{ROUTE}/bob", {"role": "king"}).status_code == 422
    assert "Add them" in words(console.post(PAGE, {"name": "eve", "role": "admin"}))
    console.post(PAGE, {"name": "eve", "role": "admin", "add": "1"})
    Client().post(invite(console), PASSWORD)

    listed = {item["user"]: item["role"] for item in caller.send("GET", ROUTE).json()["items"]}
    assert listed == {"bob": "editor", "eve": "admin", "ana": "editor"}


def test_the_last_admin_goes_only_when_a_superuser_insists(blue, admin, console):
    own, root = api_as(blue, "admin"), Api(tokens.create_for_superuser("root"))
    dormant = User.objects.create_user("dormant", is_active=False)
    Member.objects.create(project=blue, user=dormant, role="admin")

    assert own.send("PUT", f"{ROUTE}/blue-admin", {"role": "editor"}).status_code == 409
    assert own.send("DELETE", f"{ROUTE}/blue-admin?force=true").status_code == 409
    assert root.send("DELETE", f"{ROUTE}/blue-admin").status_code == 409
    assert "last admin" in words(admin.post(f"{PAGE}/blue-admin", {"role": "viewer"}))
    assert "last admin" in words(admin.post(f"{PAGE}/blue-admin/remove", {"force": ""}))
    assert "last admin" in words(console.get(f"{PAGE}/blue-admin/remove"))
    assert roles(blue)["blue-admin"] == "admin"
    assert root.send("DELETE", f"{ROUTE}/blue-admin?force=true").status_code == 204


def test_an_admin_steps_down_once_there_is_another(blue, admin):
    console_as(blue, "viewer")
    Member.objects.update(is_from_groups=True)
    admin.post(f"{PAGE}/blue-viewer", {"role": "admin"})

    assert admin.post(f"{PAGE}/blue-admin", {"role": "viewer"}, follow=True).status_code == 200
    assert roles(blue) == {"blue-admin": "viewer", "blue-viewer": "admin"}
    assert not Member.objects.filter(is_from_groups=True).exists()


@pytest.mark.parametrize("revoke", [True, False])
def test_removal_offers_to_revoke_the_tokens_that_they_made(blue, project, admin, revoke):
    leaver = console_as(blue, "editor")
    for owner, name, maker in (
        (blue, "theirs", "blue-editor"),
        (blue, "offspring", "token theirs"),
        (blue, "unrelated", "blue-admin"),
        (project, "elsewhere", "blue-editor"),
    ):
        wish = tokens.TokenRequest(name=name, role="admin")
        tokens.create(owner, wish, by=maker, now=database_now())

    offer = words(admin.get(f"{PAGE}/blue-editor/remove"))
    admin.post(f"{PAGE}/blue-editor/remove", {"revoke_tokens": "on"} if revoke else {})

    assert re.findall(r"(\w+) · admin", offer) == ["theirs", "offspring"]
    assert (blue.tokens.count(), project.tokens.count()) == (1 if revoke else 3, 1)
    assert leaver.get("/projects/blue/tasks").status_code == 404


def test_the_page_makes_a_fixed_number_of_queries(blue, admin):
    invite(admin)
    few = count_queries(admin, PAGE)
    for role in ("viewer", "editor"):
        console_as(blue, role)
        invite(admin, role)

    assert count_queries(admin, PAGE) == few
