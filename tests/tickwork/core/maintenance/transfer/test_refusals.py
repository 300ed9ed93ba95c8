import gzip

import pytest
from django.contrib.auth.models import User

from tests.support.databases import every_row
from tests.support.domain import PaperNode, define, request_run
from tests.support.teams import make_project
from tests.tickwork.core.maintenance.transfer.support import add_member, small_shop
from tickwork.common import release
from tickwork.common.errors import Conflict, Invalid, TickworkError
from tickwork.core.accounts import totp
from tickwork.core.cluster import forwarding
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import secrets
from tickwork.core.maintenance import projects
from tickwork.core.maintenance.backup import taking
from tickwork.core.maintenance.transfer import exporting, restoring
from tickwork.core.models import Member, Project, Run
from tickwork.core.models.access import Authenticator, Identity


def assert_refused(source, target, words, **options):
    with target:
        before = every_row()
    with pytest.raises(TickworkError, match=words):
        target.import_from(source, **options)
    with target:
        assert every_row() == before


def test_the_target_refuses_before_it_changes_anything(here, there, new_site, monkeypatch):
    small_shop()
    shop = projects.save("shop", {"groups": None})[0]
    PaperNode("db-1", groups=["db"])
    define("dump", project="shop", group="db")
    secrets.save(shop, "KEY", {"value": "another"}, by="ana", now=database_now())
    here.export()
    assert_refused(here, new_site(0), "comes from shard 0, and so is this installation")
    assert_refused(here, there, "key to 1 encrypted value of shop is missing", old_keys=[])
    assert_refused(here, there, "there is none in group db")
    with monkeypatch.context() as patch:
        patch.setattr(release, "version", lambda: "99.0")
        assert_refused(here, there, "and this is 99.0")
    with there:
        make_project("shop")
    assert_refused(here, there, "There is a project named shop here already")
    with there:
        projects.delete("shop")
        run = request_run(define())
    taken = Run.objects.earliest("pk").pk
    with there:
        Run.objects.filter(pk=run.pk).update(id=taken)
    assert_refused(here, there, f"Run {taken} of shop has the id of a run", may_lack_nodes=True)


def test_a_namesake_does_not_take_the_place_of_a_project_that_has_left(here, there):
    small_shop()
    here.export()
    with there:
        forwarding.record("shop", url="https://c.test", shard=2, identity="other", run_ids=[900])
    assert_refused(here, there, "tickwork forwards drop shop")
    with there:
        assert forwarding.of_run(900).url == "https://c.test"
        forwarding.drop("shop")
    assert there.import_from(here)


def test_a_damaged_or_foreign_file_is_refused(here, there):
    small_shop()
    here.export()
    whole = here.file.read_bytes()
    altered = gzip.decompress(whole).replace(b"succeeded", b"failed")
    for content, words in (
        (whole[:-30], "cut short"),
        (altered, "damaged"),
        (b"", "not a file as"),
    ):
        here.file.write_bytes(content)
        assert_refused(here, there, words)
    taking.take(here.file)
    assert_refused(here, there, "not a file as `tickwork move export` writes it")
    with pytest.raises(Invalid, match="is not a project's export, so it is not replaced"):
        here.export()


def test_the_project_default_stays(here):
    with pytest.raises(Conflict, match="every installation has its own"):
        exporting.export("default", here.file, wait=0)


def test_a_trial_meets_the_same_refusals_and_changes_neither_side(here, there, new_site):
    small_shop()
    before = every_row()
    exporting.export_trial("shop", here.file)
    assert every_row() == before
    assert_refused(here, new_site(0), "comes from shard 0")
    with there:
        before = every_row()
        assert restoring.import_(here.file).move is None
        assert every_row() == before


def test_a_role_goes_only_to_the_same_person(here, there):
    small_shop()
    shop, seed = Project.named("shop"), totp.new_secret()
    ana, *_, sso = (add_member(shop, name) for name in ("ana", "bob", "cy", "dee"))
    User.objects.filter(pk=ana.pk).update(is_superuser=True)
    Authenticator.objects.create(user=ana, ciphertext=totp.seal(seed, ana.pk), used_step=7)
    Identity.objects.create(user=sso, digest="d")
    with there:
        for name in ("bob", "Cy", "robert"):
            User.objects.create_user(name, password="analytical-engine")
        Identity.objects.create(user=User.objects.create_user("dee-2"), digest="d")
    here.export()
    assert_refused(here, there, "may be other people's: bob, cy")
    assert_refused(here, there, "no account named 'x'", choices={"bob": "x"})
    assert_refused(here, there, "no member named 'x'", choices={"x": "bob"})
    assert_refused(here, there, "share the account bob", choices={"bob": "bob", "cy": "bob"})
    there.import_from(here, choices={"bob": "robert", "cy": ""})
    with there:
        found = Member.objects.order_by("pk").values_list("user__username", "user__is_superuser")
        assert list(found) == [("ana", False), ("robert", False), ("dee-2", False)]
        assert totp.unseal(Authenticator.objects.get(), [there.key]) == seed
