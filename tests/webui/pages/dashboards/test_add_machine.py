import re

from django.contrib.auth.models import User

from tests.support.agents import enrol, join_token
from tests.support.teams import make_project
from tests.webui.pages.support import form_values, problems, words
from tickwork.core.accounts import tokens
from tickwork.core.models import JoinToken


def test_the_page_shows_the_line_and_who_may_send_work_and_follows_its_token(console):
    make_project("shop", groups=["edge"])
    make_project("billing")
    assert problems(console.post("/nodes/~add", {"groups": " , "})).keys() == {"groups"}

    page = console.post("/nodes/~add", {"groups": "edge"})

    assert "Projects that may send it work: default, shop." in words(page)
    arrival = f"/nodes/~add/{JoinToken.objects.get().pk}"
    assert "Waiting for the machine" in words(console.get(arrival))
    enrol("far", re.search(r"twj_[\w-]+", page.text)[0])
    assert "far is starting" in words(console.get(arrival))
    console.post(f"{arrival}/withdraw")
    assert "was withdrawn" in words(console.get(arrival))


def test_a_departing_superusers_join_tokens_go_with_their_other_tokens(console):
    User.objects.create_superuser("bob")
    tokens.create_for_superuser("ci", by="bob")
    for maker in ("bob", "token ci", "ada"):
        join_token(by=maker)
    page = console.get("/settings/users/bob")

    assert words(page).count("join token") == 2
    form = form_values(page, after="/change") | {"change": "demote"}
    console.post("/settings/users/bob/change", form)
    assert JoinToken.objects.get().created_by == "ada"
