import re

import pytest
from playwright.sync_api import expect

from tests.browser.steps import answer, check_page, define, follow, press
from tests.support.receivers import Receiver
from tests.support.up import Up


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    """Its own, because only this one may send to loopback."""
    settings = {"TICKWORK_ALERT_NETWORKS": "127.0.0.1/32"}
    with Up(tmp_path_factory.mktemp("up"), settings=settings) as up:
        yield up


@pytest.fixture
def cookies():
    return []


def test_a_channel_is_added_and_tested_and_an_alert_acknowledged_and_silenced(page):
    with Receiver() as receiver:
        page.goto("/alerts")
        follow(page, "Add a channel")
        page.get_by_label("Name", exact=True).fill("ops")
        page.get_by_label("URL").fill(receiver.url)
        check_page(page)
        press(page, "Save channel")
        expect(page.locator("#shown-once")).to_have_value(re.compile("^whsec_"))
        follow(page, "Done")
        press(page, "Send a test to ops")
        expect(page.get_by_text("Delivered", exact=True)).to_be_visible()
        assert receiver.events == ["test"]
        check_page(page)

        receiver.status = 503
        define(page, "backup", "exit 3")
        press(page, "Run now")
        page.wait_for_url(re.compile(r"/runs/\d+"))
        page.goto("/alerts")
        expect(page.locator(".alert .aside")).to_contain_text("503")
        press(page, "Acknowledge")
        expect(page.get_by_text("acknowledged by ada")).to_be_visible()
        follow(page, "Silence")
        press(page, "Start silence")
        expect(page.locator("#silences")).to_contain_text("failed alerts of backup")
        check_page(page)
        press(page, "End now")
        expect(page.locator("#silences")).to_have_count(0)

        follow(page, "Channels")
        answer(page, "Delete ops")
        expect(page.get_by_text("No channels yet")).to_be_visible()
