"""A node's crash: one message to each channel, which lists that channel's own runs."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from tickwork.common import names
from tickwork.core.alerts import cases, endings, outbox, raising
from tickwork.core.alerts.outbox import Audience
from tickwork.core.alerts.raising import Trouble
from tickwork.core.db.database import transactional
from tickwork.core.models import AlertEvent, Node, NodeState, Project, Run, RunState


def announce(node: Node, why: str, run_ids: Collection[int], now: datetime) -> None:
    """Call it in the transaction of the crash, once these runs' attempts have been given up."""
    subject, summary = f"node:{node.name}", f"Node {node.name} crashed"
    lost: dict[int, list[Run]] = defaultdict(list, {Project.named(names.DEFAULT).pk: []})
    runs = Run.objects.filter(pk__in=run_ids).select_related("definition", "parent__definition")
    for run in runs.order_by("pk"):
        lost[run.project_id].append(run)
    # Another crash has other runs to tell of.
    raising.close(raising.ongoing().filter(subject=subject, event=AlertEvent.NODE_CRASHED), now)
    for project_id, its_runs in sorted(lost.items()):
        listed = [
            cases.of_run(run, why if run.is_finished else f"{why}; it will be retried")
            for run in its_runs
        ]
        trouble = Trouble(project_id, subject, summary, listed)
        audience = Audience(project_id, now)
        audience.tell(raising.note(AlertEvent.NODE_CRASHED, [trouble], now))
        _tell_of_the_runs_alone(audience, its_runs, summary)


def _tell_of_the_runs_alone(audience: Audience, runs: Sequence[Run], summary: str) -> None:
    """For the channels that ask for `crashed`, and not for `node_crashed`."""
    crashed = [run for run in runs if run.state == RunState.CRASHED and endings.can_alert(run)]
    about = [(endings.subject_of(run), cases.of_run(run)) for run in crashed]
    rows = raising.ongoing().filter(event=AlertEvent.CRASHED, subject__in=dict(about))
    alerts = {alert.subject: alert for alert in rows}
    for channel in audience.channels:
        if channel.wants(AlertEvent.CRASHED) and not channel.wants(AlertEvent.NODE_CRASHED):
            own = [(subject, case) for subject, case in about if cases.is_routed(case, channel)]
            if own and (alert := alerts.get(own[0][0])):
                listed = [case for _, case in own]
                outbox.post([audience.message(alert, channel, listed, summary=summary)])


def note_returns(now: datetime) -> None:
    """A crash is over when its node has joined again, or an operator has dismissed it."""
    crashes = raising.ongoing().filter(event=AlertEvent.NODE_CRASHED)
    for alert_id, subject in crashes.values_list("pk", "subject"):
        node = Node.objects.filter(name=subject.removeprefix("node:")).first()
        if node is None or node.state != NodeState.CRASHED:
            _end(alert_id, is_back=bool(node and node.state == NodeState.ALIVE), now=now)


@transactional
def _end(alert_id: int, *, is_back: bool, now: datetime) -> None:
    (raising.recover if is_back else raising.close)(raising.ongoing().filter(pk=alert_id), now)
