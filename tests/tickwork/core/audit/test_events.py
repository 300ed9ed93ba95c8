from tests.tickwork.core.support import START
from tickwork.core.audit import events
from tickwork.core.models import Event, EventKind


def test_a_condition_is_recorded_once_for_each_time_it_holds(project):
    conditions = {"group:db": "db has no node"}
    rounds = [conditions, conditions, {}, conditions]
    news = [events.track(EventKind.NO_NODE, found, START) for found in rounds]
    assert news == [["db has no node"], [], [], ["db has no node"]]
    assert Event.objects.count() == 2
