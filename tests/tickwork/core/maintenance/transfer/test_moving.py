import gzip
from datetime import timedelta

import pytest
from django.apps import apps
from django.contrib.auth import authenticate
from django.db import connection, models
from django.db.models import Max

from tests.support.bundles import content_of
from tests.support.databases import every_row
from tests.support.domain import PaperNode, define, request_run
from tests.support.teams import make_project
from tests.tickwork.core.maintenance.transfer.support import SECRET, URL, P, full_shop, small_shop
from tests.tickwork.core.runs.workflows.support import Crew, states
from tickwork.core.alerts import destinations, raising
from tickwork.core.cluster import forwarding, shards
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import bundles, scripts, secrets
from tickwork.core.logs import logs
from tickwork.core.maintenance.transfer import paging, parts
from tickwork.core.models import Attempt, AuditEntry, Channel, Node, Project, Run, Task, Watch
from tickwork.core.planning import planning
from tickwork.core.planning.watched_jobs import ping_keys
from tickwork.core.projects import storage
from tickwork.core.reports.statistics import rolling
from tickwork.core.store import blobs

# The tables that are not among `parts.MOVED`, and why.
NOT_MOVED = {
    "in the file's head": "Project Member User Identity Authenticator RecoveryCode",
    "made again in the target": "QueueEntry QueueTurn Storage Sweep SparedLog",
    "of no use without its sender": "BlobUpload",
    "the bucket's own": "LooseObject",
    "a link to the old address": "Invitation",
    "the installation's": """
        AdminLink ResetLink SentForm Guesses Event Hold JournalCursor RollupTurn Schema Service
        Node Node_groups NodeGroup NodeReading Shard Forward ForwardedRuns Move Agent JoinToken
        CachedFile CircleLock Uptime
    """,
    "django-allauth's, which stay empty": """
        EmailAddress EmailConfirmation SocialAccount SocialApp SocialToken
    """,
    "Django's": """
        ContentType Session Permission Group Group_permissions User_groups User_user_permissions
    """,
}


def test_every_table_is_moved_or_left_on_purpose():
    moved = {part.model.__name__ for part in parts.MOVED}
    left = {name for names in NOT_MOVED.values() for name in names.split()}
    every = {model.__name__ for model in apps.get_models(include_auto_created=True)}
    assert every - moved == left


def contents():
    """The project's rows, with each reference followed to its end in place of an id."""

    def plain(row):
        if row is None or isinstance(row, Run | Project | Node):
            return row and getattr(row, "name", row.pk)
        return values(row)

    def values(row):
        changing = {"ciphertext", "subject", "last_used_at", "times_out_at", "frozen_until"}
        return {
            field.name: (plain if field.is_relation else lambda value: value)(
                getattr(row, field.name)
            )
            for field in row._meta.concrete_fields
            if field.name not in changing and (field.name != "id" or isinstance(row, Run))
        }

    shop, found = Project.named("shop"), {}
    for part in parts.MOVED:
        ids = [pk for page in part.ids(shop.pk) for pk in page]
        rows = [values(row) for row in part.model.objects.filter(pk__in=ids)]
        rows = [row for row in rows if not row.get("action", "").startswith("move.")]
        found.setdefault(part.model.__name__, []).extend(sorted(map(str, rows)))
    return found | {"Project": [values(shop)]}


def add_a_neighbour(name):
    """It takes ids of most tables, so that those of the two sides differ."""
    make_project(name)
    request_run(define(project=name, tags=["a"], group="default"))
    node = PaperNode(f"{name}-node")
    node.finish(*node.claim(), exit_code=1)
    rolling.roll_up(database_now())


def test_everything_goes_there_and_back_and_nothing_stays(here, there, monkeypatch):
    monkeypatch.setattr(paging, "BATCH_SIZE", 2)
    add_a_neighbour("bank")
    without_shop = every_row()
    api = full_shop()
    rolling.roll_up(database_now())
    before, run_ids = contents(), list(Run.objects.filter(project__name="shop").values_list("pk"))
    ping_key = ping_keys.unseal(Watch.objects.get())
    assert all(before.values())  # Or the comparison would prove nothing of that table.
    with there:
        add_a_neighbour("post")
        add_a_neighbour("press")

    here.move_to(there)

    assert SECRET.encode() not in gzip.decompress(here.file.read_bytes())
    assert ping_key.encode() not in gzip.decompress(here.file.read_bytes())
    assert b"receiver.invalid" not in gzip.decompress(here.file.read_bytes())
    changed = {name for name, rows in every_row().items() if rows != without_shop[name]}
    assert {name.removeprefix("tickwork_") for name in changed} == {
        *("auth_user", "node", "node_groups", "journalcursor"),
        *("auditentry", "move", "forward", "forwardedruns", "circlelock"),
    }
    assert {forwarding.of_run(pk).url for (pk,) in run_ids} == {URL}
    assert AuditEntry.objects.latest("pk").after == {"url": URL, "shard": 1}
    with there:
        assert contents() == before
        shop = Project.named("shop")
        assert secrets.reveal(shop.pk, ["KEY"]) == {"KEY": SECRET}
        assert ping_keys.unseal(Watch.objects.get()) == ping_key
        assert "receiver.invalid" in destinations.unseal(Channel.objects.get()).url
        assert authenticate(username="ana", password="analytical-engine").memberships.get()
        assert b"".join(blobs.read(scripts.find(shop, "bill.sh").blob_id)).endswith(b"\xa9")
        first = Attempt.objects.get(run=min(run_ids)[0])
        assert "".join(logs.pages(first.pk)) == "one\ntwo é\n"
        assert (first.node.name, first.node.status) == ("old-node", "stopped")
        billing = bundles.find(shop, "billing")
        assert content_of(billing) == {"lib/tax.py": b"RATE = 19"}
        assert storage.used(shop) == 45 + billing.size + billing.tree.manifest.size
        actions = AuditEntry.objects.filter(action__startswith="move").values_list("action")
        assert sorted(actions) == [("move.import",), ("move.start",)]
        again = api.post(f"{P}/tasks/bill/runs", {}, idempotency_key="december")
        assert (again["id"],) in run_ids

    there.move_to(here)

    assert contents() == before
    assert forwarding.of_project("shop") is None
    assert api.get(f"{P}/tasks/bill")["version"] == 2


def test_the_work_goes_on_in_the_target(here, there):
    api = full_shop()
    fence = Attempt.objects.aggregate(last=Max("pk"))["last"]
    due_at = Task.objects.get(name="bill").next_at
    here.move_to(there)
    with there:
        flow, crew = Run.objects.get(task__name="flow"), Crew()
        assert sorted(crew.play()) == ["", "b", "c"]
        api.post(f"/runs/{flow.children.get(step='ask').pk}/approve")
        assert set(states(flow).values()) == {"succeeded"}
        assert Attempt.objects.filter(node__name="node-1").earliest("pk").pk > fence
        left = sorted(Run.objects.unfinished().values_list("state", "reason"))
        assert left == [("paused", "paused by ana"), ("queued", "")]

        assert raising.ongoing().count() == 1  # The task has recovered, and the one-off run not.
        api.post(f"{P}/runs", {"command": "false"}, status=201)
        crew.finish(*crew.claim(), exit_code=1)
        assert raising.ongoing().get().count == 2

        planning.plan_due(due_at + timedelta(seconds=1))
        planned = Run.objects.get(planned_at__isnull=False)
        assert (planned.planned_at, shards.of(planned.pk)) == (due_at, 1)


@pytest.mark.parametrize("numbers", [(2, 1), (1, 2)])
def test_ids_and_fences_keep_growing_in_either_direction(new_site, numbers):
    sites, seen = [new_site(number) for number in numbers], []
    with sites[0]:
        small_shop()
    for source, target in (sites, sites[::-1], sites):
        with source:
            node = PaperNode(f"node-{len(seen)}")
            for _ in range(2):
                run = request_run(Task.objects.get())
                node.finish(attempt := node.claim()[0])
                seen.append((run.pk, attempt.pk))
        source.move_to(target)
    run_ids, fences = map(list, zip(*seen, strict=True))
    assert (run_ids, fences) == (sorted(set(run_ids)), sorted(set(fences)))
    assert [shards.of(pk) for pk in run_ids[::2]] == [*numbers, numbers[0]]


def test_the_source_gives_out_no_moved_id_again_after_a_migration_rebuilds_its_tables(new_site):
    source = new_site(2)
    with source:
        last_run, last_fence = small_shop().pk, Attempt.objects.get().pk
    source.move_to(new_site(1))
    with source:
        novelty = models.BooleanField(db_default=False)
        novelty.set_attributes_from_name("novelty")
        with connection.schema_editor() as editor:
            for model in (Run, Attempt):
                editor.add_field(model, novelty)
        assert request_run(define()).pk == last_run + 1
        assert PaperNode().claim()[0].pk > last_fence
