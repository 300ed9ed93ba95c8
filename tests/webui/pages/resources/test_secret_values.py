"""Which values the console takes for a secret, and what it says of short ones that are stored."""

import pytest

from tests.support.secrets import set_secret
from tests.webui.pages.support import words
from tickwork.core.definitions import secrets
from tickwork.core.models import Secret


@pytest.mark.parametrize("value", ["1", "5432", "false", " 1 2 3 4 5 \n", " " * 10])
def test_a_short_value_is_refused_and_replaces_nothing(console, project, value):
    set_secret("KEY", "hunter2")
    for path in ("/secrets", "/secrets/KEY"):
        shown = words(console.post(path, {"name": "PORT", "value": value}))
        assert "too short to be masked" in shown
        assert "env" in shown
    assert Secret.objects.count() == 1
    assert secrets.reveal(project.pk, ["KEY"]) == {"KEY": "hunter2"}


def test_a_stored_one_is_marked_until_it_is_replaced(console):
    set_secret("LONG", "hunter2")
    set_secret("SHORT", "1")
    assert words(console.get("/secrets")).count("Not masked") == 1
    assert "Not masked" not in words(
        console.post("/secrets/SHORT", {"value": "123456"}, follow=True)
    )


@pytest.mark.parametrize(
    ("pasted", "stored"), [("hunter2 \r\n", "hunter2 "), ("first\r\nsecond\r\n", "first\nsecond\n")]
)
def test_only_a_value_of_one_line_loses_its_line_break(console, project, pasted, stored):
    console.post("/secrets", {"name": "KEY", "value": pasted})
    assert secrets.reveal(project.pk, ["KEY"]) == {"KEY": stored}
