"""Whatever is cut short, repeated or mixed up, the project is active in one place at most."""

from contextlib import contextmanager, suppress
from itertools import count

import pytest
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from tests.support.domain import PaperNode, request_run
from tests.tickwork.core.maintenance.transfer.support import small_shop
from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.core.cluster import forwarding
from tickwork.core.maintenance.transfer import exporting, stages
from tickwork.core.models import Limit, Project, QueueEntry, Run, Task
from tickwork.core.runs import control


class Killed(BaseException):
    pass


@contextmanager
def killed_at_commit(number):
    """That commit fails, and so does each one of the clean-up after it."""
    commits, commit = count(1), BaseDatabaseWrapper.commit

    def commit_or_die(connection):
        if next(commits) >= number:
            connection.rollback()
            raise Killed
        commit(connection)

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        patch.setattr(BaseDatabaseWrapper, "commit", commit_or_die)
        yield
    connections["default"].close()


def is_active(site):
    with site:
        is_open = Project.objects.settled().filter(name="shop").exists()
        return is_open or QueueEntry.objects.exists() or Task.objects.exclude(next_at=None).exists()


def with_kills(command, after_each):
    """Kill the command later and later, until it gets through."""
    for number in range(1, 200):
        with killed_at_commit(number):
            result = command()
            assert number > 1
            return result
        after_each()
    raise AssertionError("It never got through.")


def assert_whole(site, queued):
    with site:
        assert Project.objects.settled().filter(name="shop").exists()
        assert (Run.objects.count(), Limit.objects.count()) == (2, 1)
        assert Task.objects.get().next_at
        assert [attempt.run_id for attempt in PaperNode().claim()] == [queued.pk]


def assert_gone(site):
    with site:
        assert not Project.objects.filter(name="shop").exists()
        assert (Run.objects.count(), Limit.objects.count()) == (0, 0)


def test_each_step_can_be_killed_and_repeated(here, there):
    queued = small_shop()

    def never_both():
        assert not (is_active(here) and is_active(there))

    def until_the_handover_it_is_whole():
        is_handed_over = stages.latest("shop").stage == "handed_over"
        assert is_handed_over or Run.objects.count() == 2
        if is_handed_over:  # So that a request for it is forwarded.
            with pytest.raises(NotFound):
                control.find(queued.pk)
            assert forwarding.of_run(queued.pk)

    with_kills(here.export, never_both)
    receipt = with_kills(lambda: there.import_from(here), never_both)
    assert there.import_from(here) == receipt
    code = with_kills(lambda: here.finish(receipt), until_the_handover_it_is_whole)
    with_kills(lambda: there.start(code), never_both)
    there.start(here.finish(receipt))
    assert_whole(there, queued)
    assert_gone(here)


def test_cancelling_can_be_killed_and_repeated(there, here):
    queued = small_shop()
    here.export()
    receipt = there.import_from(here)
    code = with_kills(here.cancel_export, lambda: None)
    with pytest.raises(Conflict, match="is cancelled"):
        here.finish(receipt)
    with_kills(lambda: there.discard(code), lambda: None)
    assert_whole(here, queued)
    assert_gone(there)


def test_half_an_import_is_hidden_and_needs_no_code_to_cancel(here, there):
    small_shop()
    here.export()
    with killed_at_commit(8):
        there.import_from(here)
    with there:
        assert stages.latest("shop").stage == "importing"
        with pytest.raises(NotFound):
            Project.named("shop")
    with pytest.raises(Conflict, match="import of shop is not done"):
        there.start("")
    there.discard()
    assert_gone(there)


def test_only_the_source_decides_and_for_one_target(here, there, new_site):
    queued, third = small_shop(), new_site(2)
    here.export()
    receipt, other_receipt = there.import_from(here), third.import_from(here)
    for command in (there.start, there.discard):
        with pytest.raises(Invalid, match="Give the code"):
            command(receipt)
    with pytest.raises(Invalid, match="not what `move import` printed"):
        here.finish(receipt.replace("-1-", "-2-"))
    code = here.finish(receipt)
    with pytest.raises(Conflict, match="too late"):
        here.cancel_export()
    with pytest.raises(Conflict, match="is handed over"):
        here.finish(other_receipt)
    with pytest.raises(Invalid, match="Give the code"):
        third.start(code)
    third.discard(force=True)
    there.start(code)
    with pytest.raises(Conflict, match="has moved here"):
        there.discard(force=True)
    there.move_to(third)
    with pytest.raises(Invalid, match="out of date"):
        there.import_from(here)
    assert_whole(third, queued)


def test_a_request_that_slipped_past_the_freeze_is_not_lost(here, there):
    queued = small_shop()
    here.export()
    receipt = there.import_from(here)
    late = request_run(queued.task)
    with pytest.raises(Conflict, match="was changed after its export"):
        here.finish(receipt)
    there.discard(here.cancel_export())
    assert forwarding.of_project("shop") is None
    here.move_to(there)
    with there:
        assert control.find(late.pk).state == "queued"


def test_a_change_while_the_file_is_written_leaves_no_file(here):
    task = small_shop().task
    with pytest.raises(Conflict, match="was changed while it was written"):
        exporting.export(
            "shop", here.file, wait=0, on_progress=lambda done, _: done or request_run(task)
        )
    assert is_active(here)
    assert not here.file.exists()
