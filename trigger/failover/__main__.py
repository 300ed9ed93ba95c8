"""It starts as its trigger dies, and exits as soon as another shows up."""

import sys
import time

from tickwork.common import trigger_presence
from trigger.runner.clock import lease_clock

# As shares of the lease, from the trigger's death. A supervisor's restart comes before the first,
# so it costs no second Django, and a busy machine has loaded that by the second.
LOAD_AT, ACT_AT = 1 / 6, 1 / 2
POLL_SECONDS = 0.1


def _stays_absent(node: str, until: float) -> bool:
    while trigger_presence.is_absent(node):
        if (left := until - lease_clock()) <= 0:
            return True
        time.sleep(min(left, POLL_SECONDS))
    return False


def main() -> None:
    died_at = lease_clock()
    node, pid, lease = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
    if not _stays_absent(node, died_at + lease * LOAD_AT):
        return

    from tickwork.cli.django_site import django_site
    from tickwork.cli.errors import one_line_errors

    sys.argv[1:] = ["trigger"]  # The settings tell the role by this word.
    with one_line_errors(), django_site():
        from trigger.failover.failover import Failover

        failover = Failover(node, pid, died_at)
        step_at = died_at + lease * ACT_AT
        while _stays_absent(node, step_at) and (wait := failover.step()) is not None:
            if (step_at := lease_clock() + wait) >= died_at + lease:
                return  # Once the lease is over, the rest is a monitor's.


if __name__ == "__main__":
    main()
