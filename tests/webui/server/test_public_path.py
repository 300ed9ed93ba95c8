"""Nothing leads out of the path of `TICKWORK_PUBLIC_URL`."""

import re
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import pytest
from django.contrib.auth.models import User
from django.urls import resolve

import webui
from tests.support.domain import PaperNode
from tests.support.teams import make_project
from tests.webui.server.support import Web, with_token
from tests.webui.test_policy import PAGES, Team
from tickwork.core.cluster import forwarding
from tickwork.core.models import Project

# Its first part is also a route's, so taking it off twice, or by its letters alone, would show.
TOP = "/tasks/cron/"
PUBLIC = f"http://ops.invalid{TOP}"
ADDRESSES = {"href", "src", "action", "formaction", "hx-get", "hx-post"}
# By the end of a file's name: an address that is written from the top of the host.
WRITTEN_OUT = {
    "html": r"""\s(href|src|(form)?action|hx-\w+|data-[\w-]+)=["']/""",
    "js": r"""["'`]/[\w$]|path=/|((fetch|assign|open|URL)\(|(href|location) = )["'`]/""",
    "css": r"""(url\(|@import )["']?/""",
    "py": r"""([rR]edirect\w*\(|redirect_to_login\(|begin\(request, \w+, |"Location"\] = )f?"/""",
}


@pytest.mark.parametrize("kind", WRITTEN_OUT)
def test_no_source_has_an_address_from_the_top_of_the_host(kind):
    """The crawl below misses scripts, and what shows only after a form or in a rare state."""
    files = [f for f in Path(webui.__file__).parent.rglob(f"*.{kind}") if "vendor" not in f.parts]
    lines = [f"{file}: {line}" for file in files for line in file.read_text().splitlines()]
    assert lines
    assert [line for line in lines if re.search(WRITTEN_OUT[kind], line)] == []


class Addresses(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.found, self.to_get = set(), set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        for name, value in attributes:
            is_ours = name.startswith("data-") or ("name", "next") in attributes
            if value and (name in ADDRESSES or (is_ours and value.startswith("/"))):
                self.found.add(value)
                if name in ("href", "src", "hx-get"):
                    self.to_get.add(value)


@pytest.fixture
def site(project, tmp_path):
    User.objects.create_superuser("ada", password="analytical-engine")
    with Web(tmp_path, TICKWORK_PUBLIC_URL=PUBLIC) as web:
        web.http.event_hooks["response"] = [stays_inside]
        yield web
    assert "Traceback" not in web.output


def stays_inside(response):
    for header in ("Location", "HX-Redirect"):
        assert response.headers.get(header, TOP).startswith((TOP, "https://moved.")), response.url
    for cookie in response.headers.get_list("Set-Cookie"):
        assert f"; Path={TOP}" in cookie, response.url


def post(site, path, **fields):
    headers = {"X-CSRFToken": site.http.cookies["csrftoken.tasks.cron"]}
    return site.http.post(path, data=fields, headers=headers)


def sign_in(site, wish):
    site.http.get(f"{TOP}login")
    fields = {"username": "ada", "password": "analytical-engine", "next": wish}
    return post(site, f"{TOP}login", **fields).headers["Location"]


def crawl(site, paths):
    """One address of each kind. Returns the pages that were shown."""
    waiting, seen, shown = list(paths), set(), set()
    while waiting:
        parts = urlsplit(path := waiting.pop())
        is_static = parts.path.startswith(f"{TOP}static/")
        kind = path if is_static else resolve(parts.path.removeprefix(TOP[:-1])).route
        if kind in seen:
            continue
        seen.add(kind)
        response = site.http.get(path)
        assert response.status_code in ((200,) if is_static else (200, 302, 400, 404, 405)), path
        if response.is_redirect:
            waiting.append(response.headers["Location"])
        elif response.headers.get("Content-Type", "").startswith("text/html"):
            shown |= {kind} if response.is_success else set()
            addresses = Addresses(response.text)
            assert [a for a in addresses.found if not urljoin(path, a).startswith(TOP)] == [], path
            waiting += sorted(urljoin(path, each) for each in addresses.to_get)
    return shown


def test_every_page_form_and_route_stays_under_the_path(site):
    node = PaperNode()
    blue = Team(make_project("blue", groups=["default", "ours"]), "ours", node)
    default = Team(Project.objects.get(name="default"), "first", PaperNode("node-2"))
    pages = [TOP + default.page(route).removeprefix("/projects/default/") for route in PAGES]

    # Strangers, and programs that ask the node itself.
    assert crawl(site, [TOP, f"{TOP}join/x", f"{TOP}setup/x"]) == {"login"}
    for path in (f"{TOP}runs", "/runs"):
        assert site.http.get(path).headers["Location"] == f"{TOP}login?next={TOP}runs"
    assert site.http.get(f"{TOP[:-1]}?a=b").headers["Location"] == f"{TOP}?a=b"
    assert site.http.get(f"{TOP[:-1]}healthz").status_code != 200
    for path in ("healthz", "metrics", "api/v1/nodes"):
        for top in ("/", TOP):
            assert site.http.get(top + path, headers=with_token()).status_code == 200
    document = site.http.get(f"{TOP}api/v1/openapi.json").json()
    assert (document["servers"], "/api/v1/nodes" in document["paths"]) == (
        [{"url": PUBLIC[:-1]}],
        True,
    )
    assert f" {TOP}api/v1/openapi.json" in site.http.get(f"{TOP}api/v1/x").json()["detail"]
    forwarding.record("gone", url="https://moved.invalid/b/", shard=1, identity="g", run_ids=[])
    moved = site.http.get(f"{TOP}projects/gone/tasks").headers["Location"]
    assert moved == "https://moved.invalid/b/projects/gone/tasks?shard=1"

    assert sign_in(site, "/wiki") == TOP
    assert post(site, f"{TOP}logout", next="/wiki").headers["Location"] == f"{TOP}login"
    assert sign_in(site, f"{TOP}runs?task=a") == f"{TOP}runs?task=a"
    for wish in ("/tasks/cronies", f"{TOP}../wiki", f"{TOP}%2e%2E/wiki", rf"{TOP}..\wiki"):
        assert post(site, f"{TOP}tasks/first/resume", next=wish).headers["Location"] == TOP

    shown = crawl(site, [*pages, *(TOP + blue.page(route)[1:] for route in PAGES)])
    assert len(shown) > 100
    assert "account/two-step" in shown
    for path in pages:
        response = post(site, path)
        found = Addresses(response.text).found
        assert [each for each in found if not urljoin(path, each).startswith(TOP)] == [], path
