"""How many waiting agents are woken, and which."""

from concurrent.futures import Future

from tickwork.core.sql.waiting import AgentState
from tickwork.spec.resources import NOTHING, Resources
from tickwork.wire import Wait, WaitReply
from webui.gateway.offers import Offers, Waiter

EDGE = ("group:edge", "", "")
PLAIN = frozenset([""])


class Fleet:
    def __init__(self, size, slots=4):
        self.waiters, self.used = [], {}
        self.offers = Offers(self.waiters)
        for _ in range(size):
            self.add(slots=slots)

    def add(self, claims=True, **fields):
        name = f"n{len(self.waiters)}"
        state = AgentState("", "", True, 4, Resources(1000, 1), PLAIN, name, ["edge"], PLAIN)
        wait = Wait("", claims=claims, opens=True)
        self.waiters.append(Waiter(len(self.waiters), "", wait, Future(), state._replace(**fields)))
        return self.waiters[-1]

    def look(self, ready, *, should_retry=False):
        self.offers.make(ready, self.used, should_retry=should_retry)
        return self.woken()

    def woken(self):
        """Their names. They wait again, at the end of the line."""
        woken = [each for each in self.waiters if each.answer.done()]
        self.waiters.sort(key=lambda each: each.answer.done())
        for each in woken:
            each.answer = Future()
        return [each.state.name for each in woken]


def runs(ids, amount=NOTHING):
    return dict.fromkeys(ids, amount)


def test_as_many_are_woken_as_the_runs_would_fill():
    fleet = Fleet(100)

    assert fleet.look({EDGE: runs([1])}) == ["n0"]
    assert fleet.look({EDGE: runs(range(1, 11))}) == ["n1", "n2", "n3"]
    assert fleet.look({EDGE: runs(range(1, 11))}) == []
    fleet.offers.announce(EDGE[:2], 5)
    assert fleet.woken() == ["n4", "n5"]


def test_a_run_that_needs_a_capability_wakes_an_agent_that_has_it():
    fleet = Fleet(3)
    fleet.add(capabilities=frozenset(["", "celery"]))

    assert fleet.look({("group:edge", "", "celery"): runs([1])}) == ["n3"]


def test_only_an_agent_that_could_take_the_run_is_woken():
    fleet = Fleet(3)
    large, as_ana = Resources(8000, 0), frozenset(["", "ana"])
    fleet.add(offer=large)
    fleet.add(users=as_ana, takes_work=False)
    fleet.add(offer=large, users=as_ana, claims=False)
    fleet.add(offer=large, users=as_ana, groups=["other"])
    fleet.add(offer=large, users=as_ana)

    assert fleet.look({("group:edge", "ana", ""): runs([1], large)}) == ["n7"]
    assert fleet.look({("node:n2", "", ""): runs([2]), ("group:none", "", ""): runs([3])}) == ["n2"]


def test_runs_that_nobody_takes_cost_one_agent_at_each_poll_until_some_are_taken():
    fleet = Fleet(100, slots=1)
    assert len(fleet.look({EDGE: runs(range(50))})) == 50

    assert fleet.look({EDGE: runs(range(50))}, should_retry=True) == ["n50"]
    assert fleet.look({EDGE: runs(range(50))}, should_retry=True) == ["n51"]
    assert len(fleet.look({EDGE: runs(range(3, 50))}, should_retry=True)) == 7


def test_a_run_that_was_refused_goes_to_the_one_agent_with_room_at_the_next_poll():
    fleet, ready = Fleet(100), {EDGE: runs([1], Resources(600, 0))}
    fleet.used = dict.fromkeys(range(100), Resources(500, 0)) | {77: Resources(400, 0)}

    assert fleet.look(ready) == ["n0"]
    assert fleet.look(ready, should_retry=True) == ["n1", "n77"]


def test_and_to_the_one_that_confines_its_tasks():
    fleet = Fleet(0)
    for number in range(100):
        fleet.add(is_unprotected=number != 77)

    assert fleet.look({EDGE: runs([1])}) == ["n0"]
    assert fleet.look({EDGE: runs([1])}, should_retry=True) == ["n1", "n77"]


def test_a_broadcast_that_must_wait_is_tried_by_a_few_nodes_at_a_time_and_by_all_in_turn():
    fleet = Fleet(12)
    ready = {(f"node:n{number}", "", ""): runs([number]) for number in range(12)}
    assert len(fleet.look(ready)) == 12

    rounds = [fleet.look(ready, should_retry=True) for _ in range(3)]

    assert [len(each) for each in rounds] == [4, 4, 4]
    assert len({name for each in rounds for name in each}) == 12


def test_a_wait_that_ends_tells_of_runs_that_others_have_refused():
    fleet = Fleet(3)
    outsider = fleet.add(groups=["other"])
    fleet.look({EDGE: runs([1]), ("all:edge", "", ""): runs([2])})
    waiter = fleet.waiters[0]

    fleet.offers.end(waiter)
    fleet.offers.end(outsider)

    assert waiter.answer.result() == WaitReply(claim=True, open=True)
    assert outsider.answer.result() == WaitReply()
