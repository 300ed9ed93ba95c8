"""Every route, page and socket, with every role."""

import io
import re
from datetime import timedelta
from html.parser import HTMLParser
from urllib.parse import urljoin, urlsplit

import pytest
from django.db import transaction
from django.test import Client
from django.urls import get_resolver, resolve

from settings.asgi import SOCKETS
from tests.support.bundles import put_bundle
from tests.support.domain import PaperNode, request_run
from tests.support.teams import api_as, console_as, make_project
from tests.webui.pages.support import write_log
from tickwork.core.accounts.actors import Rank
from tickwork.core.alerts import channels, silences
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import calendars, scripts, secrets, tasks, variables
from tickwork.core.gateway import nodes
from tickwork.core.importing.files import applying
from tickwork.core.models import Node, Run
from tickwork.core.planning import hold
from tickwork.core.reports.statistics import rolling
from tickwork.spec.definition_file import Application
from webui import policy
from webui.api.v1 import api
from webui.pages.auth import account_urls, links
from webui.pages.urls import project_pages

ROLES = {rank.name.lower(): rank for rank in Rank if Rank.OUTSIDER < rank < Rank.SUPERUSER}
OPEN_TO_ALL = {
    "agent.pyz",
    "hooks/<project>/<task>",
    "login",
    "logout",
    "setup/<secret>",
    "api/v1/",
    "api/v1/openapi.json",
}
OPEN_TO_ALL |= {str(route.pattern) for route in (*account_urls.OPEN_TO_ALL, *links.urlpatterns)}
WITHOUT_PROJECT = {str(route.pattern) for route in account_urls.FOR_ANY_USER}
PAGES = [route for route in project_pages if str(route.pattern) not in OPEN_TO_ALL]
ROUTES = [
    f"{method.upper()} {path.removeprefix('/api/v1').replace('/projects/{project}', 'P')}"
    for path, operations in api.get_openapi_schema()["paths"].items()
    for method in operations
]


class Team:
    """A project with one of everything, each named `word`, and a run in each stage."""

    def __init__(self, project, word, node):
        self.project, self.word = project, word
        common = {"by": word, "now": database_now()}
        secrets.save(project, word, {"value": word * 2}, **common)
        variables.save(project, word, {"value": word}, **common)
        applying.apply(project, Application(files=[{"source": word}]), **common)
        calendars.save(project, {"name": word, "dates": ["2040-01-01"]}, **common)
        scripts.upload(project, word, io.BytesIO(word.encode()), **common)
        put_bundle(project, word, {word: word})
        job = {"name": word, "command": word, "cron": "@daily", "tags": [word], "locks": [word]}
        task, _ = tasks.save(project, job, **common)
        channels.save(project, word, {"url": "mailto:ops@example.com", "tags": [word]}, **common)
        silences.create(project, {"duration": "1h", "event": "slow", "reason": word}, **common)
        self.run = request_run(task)
        [attempt] = node.claim()
        write_log(attempt, f"said {word}\n")
        node.finish(attempt, exit_code=1, log_chunks=1)
        request_run(task)
        node.claim()
        homeless, _ = tasks.save(
            project, {"name": f"{word}2", "command": word, "group": word}, **common
        )
        request_run(homeless)
        rolling.roll_up(database_now())

    def route(self, route):
        method, path = route.replace(" P", " /projects/{project}").split()
        given = {"project": self.project.name, "name": self.word, "id": self.run.pk}
        return method, re.sub(r"{(\w+)}", lambda part: str(given.get(part[1], 1)), path)

    def page(self, route):
        given = {"name": "node-1" if "nodes" in str(route.pattern) else self.word}
        given["run_id"] = self.run.pk
        path = re.sub(r"<\w*?:?(\w+)>", lambda p: str(given.get(p[1], 1)), str(route.pattern))
        return f"/projects/{self.project.name}/{path}"


@pytest.fixture
def node(project):
    return PaperNode()


@pytest.fixture
def ours(node):
    return Team(make_project("blue", groups=["default", "ours"]), "ours", node)


@pytest.fixture
def theirs(node):
    return Team(make_project("confidential", groups=None), "confidential", node)


def undone(request, *arguments, **options):
    """So that each request finds things as they were."""
    with transaction.atomic():
        response = request(*arguments, **options)
        transaction.set_rollback(True)
    return response


def patterns(routes, prefix=""):
    for route in routes:
        if hasattr(route, "url_patterns"):
            yield from patterns(route.url_patterns, prefix + str(route.pattern))
        else:
            yield prefix + str(route.pattern)


def test_every_route_page_and_socket_has_a_rule_and_every_rule_has_one():
    named = {route.name for route in [*PAGES, *SOCKETS]}
    guarded = {str(route.pattern) for route in PAGES} | WITHOUT_PROJECT
    served = {p.removeprefix("projects/<project>/") for p in patterns(get_resolver().url_patterns)}

    assert set(ROUTES) == set(policy.ROUTES)
    assert named == {entry.removeprefix("POST ") for entry in policy.PAGES}
    assert {path for path in served - OPEN_TO_ALL if not path.startswith("api/v1/")} == guarded


def test_the_rules_give_each_role_what_the_manual_says():
    def of(rank):
        return {route for route, needed in policy.ROUTES.items() if needed == rank}

    signals = "pause|resume|stop|withdraw|rerun|approve|reject|backfill|task-actions|runs|batch"
    assert all(route.startswith("GET") for route in of(Rank.VIEWER) - {"POST P/apply/preview"})
    quieting = {route for route in ROUTES if re.match("(?!GET).* P/(alerts|silences)", route)}
    assert quieting <= of(Rank.OPERATOR)
    assert all(re.fullmatch(f"POST .*/({signals})", r) for r in of(Rank.OPERATOR) - quieting)
    assert {"POST P/apply", "PUT P/secrets/{name}"} <= of(Rank.EDITOR)
    assert {
        route for route in ROUTES if re.search(" P/(tokens|members|audit|channels)", route)
    } <= of(Rank.ADMIN)
    assert {"PUT P", "POST /hold", "POST /nodes/{name}/drain"} <= of(Rank.SUPERUSER)


@pytest.mark.parametrize("role", ROLES)
def test_each_route_lets_in_exactly_the_roles_of_its_rule(ours, role):
    caller = api_as(ours.project, role)
    for route in ROUTES:
        status = undone(caller.send, *ours.route(route)).status_code

        assert (status == 403) == (ROLES[role] < policy.ROUTES[route]), (route, status)


@pytest.mark.parametrize("role", ROLES)
def test_each_page_lets_in_exactly_the_roles_of_its_rule(ours, role):
    console = console_as(ours.project, role)
    for route in PAGES:
        for method in ("GET", "POST"):
            status = undone(console.generic, method, ours.page(route)).status_code
            needed = policy.rank_for_page(method, route.name)

            assert status == 405 or (status == 403) == (ROLES[role] < needed), (route, method)
            assert status == 405 or method == "GET" or needed > Rank.VIEWER, route


def test_another_project_answers_as_one_that_does_not_exist(ours, theirs):
    caller, console = api_as(ours.project, "admin"), console_as(ours.project, "admin")
    routes = [theirs.route(route) for route in ROUTES if re.search(" P|{id}", route)]
    pages = [(method, theirs.page(route)) for route in PAGES for method in ("GET", "POST")]
    pages += [("GET", f"/runs/{theirs.run.pk}"), ("GET", f"/projects/blue/runs/{theirs.run.pk}")]

    for send, requests in ((caller.send, routes), (console.generic, pages)):
        for method, path in requests:
            response = send(method, path)

            assert response.status_code in (404, 405), path
            said = "There is no (project named|run)"
            assert response.status_code == 405 or re.search(said, response.text), path


def test_nothing_that_a_member_can_read_names_another_projects_things(theirs, ours):
    caller, console = api_as(ours.project, "admin"), console_as(ours.project, "admin")
    reads = [(caller.send, *ours.route(route)) for route in ROUTES if route.startswith("GET")]
    reads += [(console.generic, "GET", ours.page(route)) for route in PAGES]
    for query in ("jump?to=conf", "runs/logs?text=said", "statistics?node=node-1"):
        reads.append((console.generic, "GET", f"/projects/blue/{query}"))

    for send, method, path in reads:
        response = send(method, path)

        assert response.streaming or "confidential" not in response.text, path


@pytest.fixture
def their_nodes(theirs):
    """One of their own, which has crashed, and one that they share."""
    PaperNode("confidential-node")
    nodes.move("confidential-node", ["confidential"], by="root")
    Node.objects.filter(name="confidential-node").update(state="crashed")
    nodes.move("node-1", ["default", "confidential"], by="confidential")
    nodes.set_drained("node-1", True, by="confidential")
    Node.objects.update(
        host="confidential-host",
        own_groups=["confidential"],
        allowed_users=["confidential"],
        drained_at=database_now() - timedelta(days=2),
    )


def test_a_member_sees_only_their_part_of_the_cluster(ours, their_nodes):
    caller, console = api_as(ours.project, "admin"), console_as(ours.project, "admin")
    pages = [ours.page(route) for route in PAGES]
    move = {"action": "move", "task": ours.word}

    for path in [*pages, "/projects/blue/jump?to=node"]:
        response = console.get(path)
        assert response.streaming or "confidential" not in response.text, path
    assert "confidential" not in console.post("/projects/blue/tasks/~actions", move).text
    assert console.get("/projects/blue/nodes/confidential-node").status_code == 404
    assert "1 run of other projects" in console.get("/projects/blue/nodes").text
    listed = caller.send("GET", "/nodes")
    assert [node["name"] for node in listed.json()["items"]] == ["node-1"]
    assert "confidential" not in listed.text


class Offers(HTMLParser):
    """The requests that a page's links, forms and buttons would send."""

    def __init__(self, text):
        super().__init__()
        self.requests = set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "a" or "hx-get" in given:
            self.requests.add(("GET", given.get("hx-get") or given.get("href", "")))
        if tag == "form" and given.get("method") == "post" and given.get("id") != "act":
            self.requests.add(("POST", given.get("action", "")))
        for attribute in given.keys() & {"formaction", "hx-post"}:
            self.requests.add(("POST", given[attribute]))


@pytest.mark.parametrize("role", ROLES)
def test_no_page_offers_what_the_role_may_not_do(ours, their_nodes, role):
    project, common = ours.project, {"by": "ada", "now": database_now()}
    job = {"name": ours.word, "command": "changed", "cron": "@daily", "paused": True}
    tasks.save(project, job, **common)
    scripts.upload(project, ours.word, io.BytesIO(b"changed"), **common)
    put_bundle(project, ours.word, {ours.word: "changed"})
    hold.hold(by="root", reason="")
    empty = make_project("empty")
    console = console_as(project, role)
    empty.members.create(user=project.members.get().user, role=role)
    pages = {ours.page(route) for route in PAGES}
    pages |= {path.replace("/blue/", "/empty/") for path in pages}
    pages |= {f"/projects/blue/runs/{run.pk}" for run in Run.objects.filter(project=project)}

    offered = set()
    for path in pages:
        if (response := console.get(path)).status_code == 200 and not response.streaming:
            for method, target in Offers(response.text).requests:
                match = resolve(urlsplit(urljoin(path, target)).path)
                offered.add((method, match.url_name, path))

    ruled = [(method, name, path) for method, name, path in offered if name in policy.PAGES]
    assert len(ruled) > 100
    assert [one for one in ruled if policy.rank_for_page(*one[:2]) > ROLES[role]] == []
    assert ('value="move"' in console.get("/projects/blue/tasks").text) == (
        ROLES[role] >= Rank.EDITOR
    )


def test_the_pages_of_no_project_need_a_user(db):
    for path in WITHOUT_PROJECT:
        assert Client().get(f"/{path}").url.startswith("/login")


def test_a_definition_cannot_reach_into_another_project(ours, theirs):
    caller = api_as(ours.project, "editor")
    for reference in (
        {"command": "true", "after": [theirs.run.pk]},
        {"task": theirs.word},
        {"script": theirs.word},
        {"command": "true", "bundle": theirs.word},
        {"command": "true", "secrets": [theirs.word]},
        {"steps": [{"name": "borrowed", "task": theirs.word}]},
    ):
        response = caller.send("POST", "/projects/blue/runs", reference)

        assert response.status_code in (404, 422), reference
        assert "There is no" in response.json()["detail"]


def test_an_operator_runs_tasks_by_any_route_and_no_one_off_work(ours):
    caller, task = api_as(ours.project, "operator"), {"task": ours.word, "priority": 3}
    caller.post("/projects/blue/runs", task, status=201)
    caller.post("/projects/blue/runs/batch", {"runs": [task, task]}, status=201)
    before = Run.objects.count()

    for run in (
        {"command": "id"},
        {"steps": [{"name": "a", "task": ours.word}]},
        task | {"env": {"LD_PRELOAD": "x.so"}},
        {"task": None, "script": ours.word},
    ):
        alone = caller.post("/projects/blue/runs", run, status=403)
        batch = caller.post("/projects/blue/runs/batch", {"runs": [task, run]}, status=403)

        assert "one-off run. This needs the role editor" in alone["detail"]
        assert batch["detail"] == f"Item 2: {alone['detail']}"
    for runs in ([task, {"task": ours.word, "parms": {}}], [task, 7], [{}], {"command": "id"}):
        caller.post("/projects/blue/runs/batch", {"runs": runs}, status=422)
    assert Run.objects.count() == before


def test_an_operator_may_paste_the_same_into_the_console(ours):
    console, before = console_as(ours.project, "operator"), Run.objects.count()

    def paste(text, **fields):
        return console.post("/projects/blue/runs/new", {"kind": "json", "json": text, **fields})

    assert "needs the role editor" in paste('[{"task": "ours"}, {"command": "id"}]').text
    assert paste("", kind="command", command="id").status_code == 200
    assert Run.objects.count() == before
    assert paste('[{"task": "ours"}, {"task": "ours"}]').status_code == 302
    assert Run.objects.count() == before + 2


def test_moving_tasks_takes_an_editor(ours):
    move = {"action": "move", "tasks": [ours.word], "group": "ours"}
    form = {"action": "move", "task": ours.word, "group": "ours", "confirmed": "1"}
    for role, status in (("operator", 403), ("editor", 200)):
        answer = api_as(ours.project, role).send("POST", "/projects/blue/task-actions", move)
        page = console_as(ours.project, role).post("/projects/blue/tasks/~actions", form)

        assert (answer.status_code, page.status_code == 403) == (status, status == 403)


def test_a_member_lands_in_their_project_and_its_links_stay_there(ours):
    console = console_as(ours.project, "viewer")

    landing = console.get("/tasks?q=ours", follow=True)
    links = re.findall(r'(?:href|action|hx-get)="(/[^"]*)"', landing.text)

    assert landing.redirect_chain == [("/projects/blue/tasks?q=ours", 302)]
    assert {link for link in links if not link.startswith(("/projects/blue/", "/static/"))} == {
        "/account"
    }
    assert "/projects/blue/tasks/ours" in console.get(f"/runs/{ours.run.pk}").text


def test_a_user_in_no_project_is_told_so(project, django_user_model):
    console = Client()
    console.force_login(django_user_model.objects.create_user("newcomer"))

    assert "You are in no project yet" in console.get("/").text
    assert console.get("/tasks/job").status_code == 404
