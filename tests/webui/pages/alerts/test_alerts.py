import re

import pytest

from tests.support.domain import PaperNode, define
from tests.tickwork.core.alerts.support import NOWHERE, add_channel, execute
from tests.webui.pages.support import count_queries, problems, words
from tickwork.core.alerts import destinations
from tickwork.core.db.clock import database_now
from tickwork.core.models import Alert, Channel, Delivery
from webui.pages.alerts import alerts as alert_pages


def test_the_pages_make_a_fixed_number_of_queries(console):
    node, counts = PaperNode(), []
    for name in ("first", "second", "third"):
        add_channel(name)
        execute(node, define(name), 1)
        paths = ("/alerts", f"/alerts/{Alert.objects.latest('pk').pk}", "/settings/channels")
        counts.append([count_queries(console, path) for path in paths])

    assert counts[1] == counts[2]


def test_the_list_shows_the_last_error_and_the_alerts_page_all(console):
    add_channel()
    execute(PaperNode(), define(), 1)
    errors = [{"at": "2030-01-01T00:00:00+00:00", "error": text} for text in ("<older>", "<newer>")]
    Delivery.objects.update(errors=errors, tries=2)

    listed = words(console.get("/alerts"))
    assert ("<older>" in listed, "<newer>" in listed) == (False, True)
    assert "<older>" in words(console.get(f"/alerts/{Alert.objects.get().pk}"))


def test_a_refused_channel_names_its_faults_and_does_not_show_its_url(console):
    form = {"name": "ops", "url": NOWHERE, "secret": "s" * 20, "tasks": "fine, not a name"}
    answer = console.post("/settings/channels/new", form)

    assert set(problems(answer)) == {"tasks", "url", "secret"}
    assert NOWHERE not in answer.text
    assert form["secret"] not in answer.text
    assert not Channel.objects.exists()


def test_an_edit_shows_the_routing_and_keeps_the_url(console):
    add_channel(tasks=["a", "b"], remind_every="4h")
    assert 'value="a, b"' in console.get("/settings/channels/ops").text
    assert "name" in problems(console.post("/settings/channels/new", {"name": "ops"}))

    console.post("/settings/channels/ops", {"events": ["failed", "late"], "tasks": "a"})

    channel = Channel.objects.get()
    assert (channel.events, channel.tasks) == (["failed", "late"], ["a"])
    assert destinations.unseal(channel).url == NOWHERE


@pytest.mark.parametrize("ongoing", [0, 2, 3, 4])
def test_the_list_goes_through_open_alerts_and_then_closed_ones(
    console, project, monkeypatch, ongoing
):
    monkeypatch.setattr(alert_pages, "ALERTS_IN_A_PAGE", 2)
    times = dict.fromkeys(("opened_at", "seen_at"), database_now())
    ids = [
        Alert.objects.create(
            project=project, event="late", subject=number, ongoing=number < ongoing or None, **times
        ).pk
        for number in range(6)
    ]

    pages, older = [], [""]
    while older:
        text = console.get(f"/alerts{older[0]}").text
        pages.append([int(pk) for pk in re.findall(r'id="alert-(\d+)"', text)])
        older = re.findall(r'href="([^"]+)">Older', text)

    expected = ids[:ongoing][::-1] + ids[ongoing:][::-1]
    assert pages == [expected[:2], expected[2:4], expected[4:]]
