"""The switch that keeps anything from starting anywhere. Due times are still recorded."""

from tickwork.core.audit import audit, events
from tickwork.core.cluster.notifications import Notification, wake_triggers
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import transactional
from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import Attempt, EventKind, Hold
from tickwork.core.planning import planning
from tickwork.core.sql.batch import Query

_ONLY_ROW = 1


def current() -> Hold | None:
    return next(iter(query().fetch()), None)


def query() -> Query[Hold]:
    """It finds the hold, if there is one."""
    shape = shape_of(Hold)
    return Query(shape.columns_of("h"), f"tickwork_hold h WHERE h.id = {_ONLY_ROW}", shape.read)


@transactional
def hold(*, by: str, reason: str = "") -> Hold:
    now = database_now()
    fields = {"placed_by": by, "placed_at": now, "reason": reason}
    row, is_new = Hold.objects.get_or_create(pk=_ONLY_ROW, defaults=fields)
    if is_new:
        # Now, as no monitor may be up during the hold. One starts these clocks again afterwards.
        Attempt.objects.open().filter(times_out_at__gt=now, paused_at=None).update(paused_at=now)
        message = f"{by} put every node on hold" + (f": {reason}" if reason else "")
        events.record(EventKind.HELD, "cluster", message, now)
        audit.record("cluster.hold", by=by, now=now, after={"reason": reason} if reason else {})
    return row


@planning.may_end_a_stall
@transactional
def release(*, by: str) -> None:
    removed, _ = Hold.objects.filter(pk=_ONLY_ROW).delete()
    if removed:
        events.record(EventKind.RELEASED, "cluster", f"{by} released the hold", database_now())
        audit.record("cluster.release", by=by)
        wake_triggers(Notification.CHANGE)
