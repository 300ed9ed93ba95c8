"""Which version a run gets, how versions share the store, and when they expire."""

import random
from datetime import timedelta

import pytest

from tests.support.bundles import content_of, put_bundle
from tests.support.domain import PaperNode, define, request_run
from tickwork.common.errors import Conflict, Invalid, Unstartable
from tickwork.core.audit import audit
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import trees
from tickwork.core.maintenance import projects
from tickwork.core.maintenance.retention import bundle_versions
from tickwork.core.models import Blob, BundleVersion, Node, Project, Run, Tree, Via
from tickwork.core.projects import trust
from tickwork.core.sql import bundles as bundle_sql
from tickwork.core.submitting import requests


def number_for(attempt):
    version = bundle_sql.of_run(attempt.run)
    return version and version.number


def test_retries_keep_the_version_and_a_rerun_takes_the_latest(project):
    node = PaperNode()
    put_bundle(project, "etl", {"a": "1"})
    run = request_run(define(bundle="etl", retries=1, retry_delay=0))
    put_bundle(project, "etl", {"a": "2"})
    [first] = node.claim()
    put_bundle(project, "etl", {"a": "3"})
    node.finish(first, exit_code=1)
    [second] = node.claim()
    node.finish(second, exit_code=1)
    requests.rerun(run.pk, by="tester", now=database_now())

    assert [number_for(each) for each in (first, second, *node.claim())] == [2, 2, 3]


def test_every_step_gets_the_version_that_stood_at_the_start(project):
    node = PaperNode()
    for name in ("etl", "own", "called"):
        put_bundle(project, name, {"a": "1"})
    define("other", bundle="called")
    steps = [
        {"name": "inherits", "command": "true"},
        {"name": "own", "command": "true", "bundle": "own"},
        {"name": "none", "command": "true", "bundle": None},
        {"name": "request", "http": "http://example.com"},
        {"name": "task", "task": "other"},
    ]
    request_run(define(command=None, bundle="etl", steps=steps))
    node.open_parents()
    for name in ("etl", "own", "called"):
        put_bundle(project, name, {"a": "2"})

    found = {each.run.step: bundle_sql.of_run(each.run) for each in node.claim()}

    assert {step: v and (v.bundle.name, v.number) for step, v in found.items()} == {
        "inherits": ("etl", 1),
        "own": ("own", 1),
        "none": None,
        "request": None,
        "task": ("called", 1),
    }


def test_a_built_in_routine_takes_no_bundle_of_its_own(project):
    put_bundle(project, "etl", {"a": ""})

    with pytest.raises(Invalid, match="bundle: This has no effect on http"):
        define(command=None, http="http://example.com", bundle="etl")


def test_a_node_that_cannot_confine_runs_only_a_superusers_bundle(project):
    node = PaperNode()
    Node.objects.update(isolates_tasks=False)
    with audit.coming_from(audit.Origin(Via.API, is_superuser=lambda: False)):
        put_bundle(project, "etl", {"a": "1"}, by="token ci")
    run = request_run(define(bundle="etl"))

    assert node.claim() == []
    assert trust.objections([run.definition_id]) == {
        run.definition_id: "token ci uploaded its bundle"
    }

    assert put_bundle(project, "etl", {"a": "1"}).number == 2  # To save it is to approve it.
    [attempt] = node.claim()
    BundleVersion.objects.update(by_superuser=False)
    with pytest.raises(Unstartable, match="uploaded its bundle"):
        trust.require(attempt, project)


def test_a_change_stores_only_the_packs_around_it(project, monkeypatch):
    monkeypatch.setattr(trees, "USUAL_PACK_BYTES", 64 * 1024)
    monkeypatch.setattr(trees, "MAX_PACK_BYTES", 100_000)
    dice = random.Random(1)
    files = {f"lib/{n}.dat": dice.randbytes(dice.randrange(2000)) for n in range(300)}
    files["large"] = dice.randbytes(250_000)
    first = put_bundle(project, "etl", files)
    count = Blob.objects.count()

    changed = files | {"lib/150.dat": b"changed", "lib/0 new": b"new"}
    second = put_bundle(project, "etl", changed)

    assert 10 < count < 50
    assert Blob.objects.count() - count <= 4
    assert (content_of(first), content_of(second)) == (files, changed)


def expire(days):
    list(bundle_versions.expire(Project.named("default"), database_now() + timedelta(days=days)))
    return list(BundleVersion.with_deleted.order_by("number").values_list("number", flat=True))


def test_a_replaced_version_expires_unless_a_run_used_it(project):
    node = PaperNode()
    put_bundle(project, "etl", {"a": "1"})
    request_run(define(bundle="etl"))
    node.finish(node.claim()[0])
    for text in "23":
        put_bundle(project, "etl", {"a": text})

    assert expire(89) == [1, 2, 3]
    assert expire(91) == [1, 3]
    assert (Tree.objects.count(), Blob.objects.count(), Run.objects.count()) == (2, 4, 1)


def test_what_versions_share_counts_once_towards_their_size(project, monkeypatch):
    monkeypatch.setattr(trees, "USUAL_PACK_BYTES", 100)
    projects.save("default", {"retention": {"script_bytes": 250}})
    for text in "1234":
        put_bundle(project, "etl", {"large": "x" * 1000, "own": text * 100})

    assert expire(2) == [2, 3, 4]


def test_a_project_with_a_bundle_is_not_deleted(project):
    put_bundle(projects.save("shop", {})[0], "etl", {"a": ""})

    with pytest.raises(Conflict, match="has tasks, history or files"):
        projects.delete("shop")
