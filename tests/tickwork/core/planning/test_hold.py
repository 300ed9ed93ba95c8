from tests.tickwork.core.support import at, claimed, define, history, outcome, plan, start
from tickwork.core.models import Event
from tickwork.core.planning import hold


def test_on_hold_nothing_starts_but_work_ends_and_due_times_are_recorded(node):
    attempt = start(node, define("running"))
    task = define(every=10)
    hold.hold(by="ann")
    plan(10, 20)
    node.finish(attempt, now=at(21))

    assert claimed(node) == []
    assert outcome(attempt.run) == ("succeeded", "exit_code")
    assert history(task) == [(10, "queued", 1), (20, "queued", 1)]
    hold.release(by="ann")
    assert [run.due_at for run in claimed(node)] == [at(10)]


def test_repeating_a_hold_or_a_release_changes_nothing(project):
    hold.hold(by="ann", reason="upgrade")
    assert hold.hold(by="bob").placed_by == "ann"
    hold.release(by="bob")
    hold.release(by="cat")
    assert hold.current() is None
    assert list(Event.objects.order_by("pk").values_list("kind", "message")) == [
        ("held", "ann put every node on hold: upgrade"),
        ("released", "bob released the hold"),
    ]
