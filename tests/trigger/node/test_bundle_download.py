"""A node fetching bundles from the real gateway."""

import os
import random
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest
from django.db import connections

from tests.support.bundles import put_bundle
from tests.support.domain import PaperNode, define, request_run
from tests.support.teams import make_project
from tests.support.waiting import wait_until
from tests.trigger.node.support import gateway_of
from tickwork.common.errors import NotFound, Unstartable
from tickwork.common.loops import Backoff
from tickwork.core.models import Project
from tickwork.protocol import Sync
from trigger.node import bundle_purge
from trigger.node.transfers import Transfers
from trigger.runner.bundles.cache import Cache

pytestmark = pytest.mark.django_db(transaction=True)

LARGE = random.Random(1).randbytes(9 * 2**20)


class Node:
    def __init__(self, folder):
        self.session = PaperNode(slots=30).session_id.incarnation
        self.real, self.cache = gateway_of(), Cache(folder / "cache", 2**30)
        self.fetched, self.may_fetch = [], threading.Event()
        self.may_fetch.set()
        self.meddle = lambda part: part
        link = SimpleNamespace(
            gateway=self,
            backoff=lambda name: Backoff(name, longest_wait=0),
            release=connections.close_all,
        )
        self.transfers = Transfers(link, folder, wake=lambda: None)
        self.transfers.begin_session(self.session, ())

    def get_blob(self, session, token, checksum):
        self.fetched.append(checksum)
        self.may_fetch.wait()
        return map(self.meddle, self.real.get_blob(session, token, checksum))

    def assigned(self, files, count=1, project="default"):
        put_bundle(Project.objects.get(name=project), "code", files)
        task = define(project=project, command="true", bundle="code", concurrency=None)
        for _ in range(count):
            request_run(task)
        return self.real.sync(Sync(self.session, room=count)).assignments

    def entry_of(self, assignment):
        return wait_until(lambda: self.transfers.bundle_of(assignment, self.cache), "the bundle")

    def entries(self):
        return {path.name for path in self.cache.folder.iterdir()}


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


def test_a_version_is_fetched_once_and_the_next_only_in_part(node):
    assignments = node.assigned({"large": LARGE, "main.py": "1"}, count=20)
    node.may_fetch.clear()
    assert not any(node.transfers.bundle_of(each, node.cache) for each in assignments)
    node.may_fetch.set()
    assert len(set(map(node.entry_of, assignments))) == 1
    first = set(node.fetched)
    assert len(node.fetched) == len(first) >= 3

    [changed] = node.assigned({"large": LARGE, "main.py": "2"})
    node.entry_of(changed)
    assert len(node.fetched) == len(first) + 2

    make_project("other")
    [foreign] = node.assigned({"main.py": "2"}, project="other")
    with pytest.raises(NotFound):
        node.real.get_blob(node.session, foreign.token, changed.bundle.manifest)


def test_another_attempt_goes_on_with_a_fetch_that_was_stopped(node):
    stopped, other = node.assigned({"large": LARGE}, count=2)
    node.may_fetch.clear()
    node.transfers.bundle_of(stopped, node.cache)
    wait_until(lambda: node.fetched, "the fetch to begin")
    node.transfers.drop_downloads(stopped.token)
    node.may_fetch.set()
    wait_until(lambda: not node.entries(), "what it fetched to be removed")

    assert len(node.fetched) == 1
    assert node.entry_of(other)


def test_what_cannot_be_fetched_whole_fails_the_run_and_is_not_kept(node):
    def on_a_full_disk(part):
        with open("/dev/full", "wb", buffering=0) as full:  # noqa: PTH123
            full.write(part)

    first, second, third = node.assigned({"main.py": "1"}, count=3)
    third = replace(third, bundle=replace(third.bundle, digest="0" * 64))
    for assignment, meddle, why in [
        (first, lambda part: part + b"!", "does not match its checksum"),
        (second, on_a_full_disk, "No space left on device"),
        (third, lambda part: part, "do not match its digest"),
    ]:
        node.meddle = meddle
        with pytest.raises(Unstartable, match=f"cannot fetch its bundle: .*{why}"):
            node.entry_of(assignment)
        node.transfers.drop_downloads(assignment.token)
        wait_until(lambda: not node.entries(), "what it fetched to be removed")


def test_deleted_versions_and_abandoned_caches_are_purged(node):
    [assignment] = node.assigned({"main.py": "1"})
    kept = node.entry_of(assignment)
    abandoned, recent = (Cache(node.cache.folder.with_name(f"node-{n * 16}"), 1) for n in "01")
    for cache in (node.cache, abandoned, recent):
        entry = cache.hold("setup-of-a-deleted-version")
        entry.complete({"size": 1, "bundle": "f" * 64})
        entry.release()
    os.utime(abandoned.folder, (0, 0))

    bundle_purge.purge(node.real, node.cache)

    assert node.entries() == {kept}
    assert (abandoned.folder.exists(), recent.bundles()) == (False, {"f" * 64})
