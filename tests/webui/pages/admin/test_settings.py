"""Tokens, users and projects, and the sidebar that leads to them."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client

from tests.support.domain import define
from tests.support.teams import console_as, make_project
from tests.webui.api.support import Api
from tests.webui.pages.support import count_queries, problems, shown_once, words
from tickwork.core.db.clock import database_now
from tickwork.core.maintenance import projects
from tickwork.core.models import AuditEntry, Member, Project, ResetLink, Token
from tickwork.core.models.access import Authenticator, Identity

PASSWORD = {"password": "a long new password"}


def links_in(response, label):
    nav = re.search(rf'<nav[^>]* aria-label="{label}">(.*?)</nav>', response.text, re.S)[1]
    return re.findall(r"</svg>\s*([\w ]+)</a>", nav)


def test_a_lone_user_sees_one_quiet_entry_and_no_project(console):
    page = console.get("/tasks")

    assert links_in(page, "Resources") == [
        "Alerts",
        "Scripts",
        "Bundles",
        "Secrets",
        "Variables",
        "Calendars",
        "Settings",
    ]
    for path in ("/", "/tasks", "/runs", "/nodes", "/tasks/new", "/secrets"):
        assert not re.search(r"(?i)\bproject", words(console.get(path))), path
    assert 'id="switcher"' not in page.text


def test_the_switcher_lists_the_users_own_projects(project):
    member = console_as(make_project("blue"), "viewer")
    make_project("green")
    assert 'id="switcher"' not in member.get("/projects/blue/").text
    Member.objects.create(project=project, user=User.objects.get(), role="viewer")

    listed = re.findall(r'<li><a href="([^"]+)"', member.get("/projects/blue/tasks").text)

    assert listed == ["/projects/blue/", "/"]


def test_locks_are_in_the_sidebar_of_a_project_that_has_some(console):
    make_project("blue")
    define(locks=["db"])

    assert "Locks" in links_in(console.get("/"), "Resources")
    assert "Locks" not in links_in(console.get("/projects/blue/"), "Resources")


def test_settings_has_the_tabs_of_the_role(project, console):
    def tabs(client):
        return links_in(client.get("/settings", follow=True), "Settings")

    of_admin = ["Members", "Tokens", "Channels", "Audit log", "Usage", "Quotas"]
    assert tabs(console_as(project, "editor")) == ["Usage", "Quotas"]
    assert tabs(console_as(project, "admin")) == of_admin
    assert tabs(console) == [*of_admin, "Projects", "Users"]


@pytest.mark.parametrize(
    ("page", "status"), [("/settings/tokens", 403), ("/settings/users/~tokens", 200)]
)
def test_a_token_is_shown_once_works_and_is_revoked(console, page, status):
    made = console.post(page, {"name": "deploy", "role": "viewer", "life": "7 days"})
    secret, token = shown_once(made), Token.objects.get()

    assert "no-store" in made["Cache-Control"]
    assert token.expires_at - token.created_at == pytest.approx(
        timedelta(7), abs=timedelta(hours=1)
    )
    assert re.search("in 7 days Never Revoke", words(console.get(page)))
    assert Api(secret).send("GET", "/events").status_code == status
    later = console.get(page)
    assert "Never Revoke" not in words(later)
    assert secret not in later.text + str(console.cookies) + repr(dict(console.session))

    console.post(f"{page}/{token.pk}/revoke")
    assert Api(secret).send("GET", "/events").status_code == 401


def test_bad_tokens_are_refused(console):
    good = {"name": "deploy", "role": "viewer", "life": "Never"}
    for field in good:
        assert list(problems(console.post("/settings/tokens", good | {field: "?"}))) == [field]
    assert not Token.objects.exists()


def test_an_admin_cannot_revoke_a_superusers_token(project, console):
    console.post("/settings/users/~tokens", {"name": "root", "life": "Never"})

    console_as(project, "admin").post(f"/settings/tokens/{Token.objects.get().pk}/revoke")

    assert Token.objects.exists()


def change(client, name, wish, **more):
    return client.post(f"/settings/users/{name}/change", {"change": wish, **more}, follow=True)


@pytest.mark.parametrize("wish", ["demote", "deactivate"])
def test_the_last_superuser_stays(console, wish):
    User.objects.create_superuser("dormant", is_active=False)
    assert "last superuser" in words(change(console, "ada", wish))

    change(console, "dormant", "activate")
    change(console, "ada", wish)

    assert User.objects.get(is_superuser=True, is_active=True).username == "dormant"
    assert AuditEntry.objects.filter(action="user.update").count() == 2


def test_a_deactivated_user_is_signed_out_and_loses_their_tokens(project, console):
    member = console_as(project, "admin")
    member.post("/settings/tokens", {"name": "theirs", "role": "admin", "life": "Never"})
    assert "leaves no admin in default" in words(console.get("/settings/users/default-admin"))

    change(console, "default-admin", "promote", revoke_tokens="on")
    assert Token.objects.exists()
    change(console, "default-admin", "deactivate", revoke_tokens="on")

    assert member.get("/tasks").url.startswith("/login")
    assert not Token.objects.exists()


def reset_link(console, name):
    return re.sub("^http://[^/]+", "", shown_once(console.post(f"/settings/users/{name}")))


def test_a_reset_link_sets_a_password_once_and_ends_totp_and_sessions(project, console):
    old_session, owner = console_as(project, "viewer"), Client()
    user = User.objects.get(username="default-viewer")
    Authenticator.objects.create(user=user, ciphertext="", used_step=0)
    replaced, link = reset_link(console, user.username), reset_link(console, user.username)

    assert owner.get(replaced).status_code == 404
    assert list(problems(owner.post(link, {"password": "short"}))) == ["password"]
    assert Authenticator.objects.exists()
    assert owner.post(link, PASSWORD, follow=True).status_code == 200

    user.refresh_from_db()
    assert user.check_password(PASSWORD["password"])
    assert not user.is_superuser
    assert not Authenticator.objects.exists()
    assert old_session.get("/").url.startswith("/login")
    assert Client().post(link, PASSWORD).status_code == 404


@pytest.mark.parametrize("end", ["expired", "issuer demoted", "deactivate", "promote"])
def test_a_reset_link_ends(console, end):
    User.objects.create_user("bob")
    link = reset_link(console, "bob")
    if end == "expired":
        ResetLink.objects.update(expires_at=database_now() - timedelta(seconds=1))
    elif end == "issuer demoted":
        User.objects.update(is_superuser=False)
    else:
        change(console, "bob", end)

    assert Client().post(link, PASSWORD).status_code == 404


def test_a_user_of_single_sign_on_gets_no_password(console):
    Identity.objects.create(user=User.objects.create_user("bob"), digest="d")

    assert "has no password here" in words(console.post("/settings/users/bob"))
    assert not ResetLink.objects.exists()


def test_a_project_is_created_edited_and_deleted(console):
    form = {"name": "shop", "os_user": "shop", "groups": "web, db", "users": "*", "weight": "3"}
    form |= {"cpus": "1.5", "memory": "2GiB", "running": "0", "priority": "5", "rate": "10"}

    assert console.post("/settings/projects/new", form).url == "/projects/shop/settings/members"
    terms = projects.Terms.of(Project.named("shop"))
    assert (terms.groups, terms.users, terms.weight) == (["web", "db"], None, 3)
    assert (terms.quotas.cpus, terms.quotas.memory, terms.quotas.running) == (1.5, 2 * 1024**3, 0)

    page = console.get("/settings/projects/shop").text
    untouched = dict(re.findall(r'id="field-\w+" name="(\w+)"[^>]*? value="([^"]*)"', page))
    console.post("/settings/projects/shop", untouched)
    assert projects.Terms.of(Project.named("shop")) == terms
    console.post("/settings/projects/shop", untouched | {"memory": ""})
    assert Project.named("shop").max_memory is None

    gone = console.post("/projects/shop/settings/projects/shop/delete", follow=True)
    assert "Deleted the project shop" in words(gone)


@pytest.mark.parametrize(
    "bad",
    [{"name": "default"}, {"name": "a b"}, {"os_user": "root"}, {"cpus": "nan"}, {"rate": "0"}],
)
def test_a_bad_project_is_refused_at_its_field(console, bad):
    before = list(Project.objects.values())

    answer = console.post("/settings/projects/new", {"name": "shop", **bad})

    assert (problems(answer).keys(), list(Project.objects.values())) == (bad.keys(), before)


def test_the_list_says_which_projects_are_not_isolated(console):
    def says(name):
        return words(console.get(f"/settings/projects/{name}"))

    assert "Not isolated" not in words(console.get("/settings/projects"))
    projects.save("default", {"users": None})
    make_project("own", os_user="own")
    make_project("one", os_user="shared")
    make_project("two", os_user="two", users=["shared"])

    assert "Not isolated" not in says("default")
    assert "shares the OS user shared with two" in says("one")
    assert "shares the OS user shared with one" in says("two")
    assert "Tasks of default may name any OS user" in says("own")
    projects.save("default", {"users": []})
    assert words(console.get("/settings/projects")).count("Not isolated") == 2


def test_a_project_without_an_os_user_is_isolated_unless_it_shares_nobody(console):
    projects.save("default", {"users": None})
    make_project("shop")
    make_project("blog")
    assert "Not isolated" not in words(console.get("/settings/projects"))

    projects.save("shop", {"users": ["nobody"]})

    listed = words(console.get("/settings/projects"))
    assert "shares the OS user nobody with shop" in listed
    assert "shares the OS user nobody with default" in listed
    assert listed.count("Not isolated") == 2


@pytest.mark.parametrize("tab", ["projects", "users", "tokens"])
def test_a_list_makes_a_fixed_number_of_queries(console, tab):
    def grow(name):
        console_as(make_project(name), "admin")
        console.post("/settings/tokens", {"name": name, "role": "viewer", "life": "Never"})
        return count_queries(console, f"/settings/{tab}")

    assert grow("blue") == grow("green")


def test_a_refused_button_says_why(project):
    define()
    answer = console_as(project, "viewer").post("/tasks/job/run", headers={"HX-Request": "true"})

    assert answer.status_code == 403
    assert answer.text == "This needs the role operator, and yours is viewer."


def test_a_page_of_a_lost_project_is_not_filled_from_another(project):
    member = console_as(make_project("blue"), "viewer")

    assert member.get("/tasks", headers={"HX-Request": "true"}).status_code == 404
