from types import SimpleNamespace

import pytest

from tickwork.common.errors import Outage
from trigger.node.meter import Meter


def test_no_step_seems_to_work_while_the_gateway_is_away():
    def sync(_):
        raise Outage("The line is down.")

    shipper = SimpleNamespace(position=lambda: None, bytes_after=lambda _: 0)
    meter = Meter(SimpleNamespace(sync=sync), "session", shipper)

    for now in (0, 1):
        with pytest.raises(Outage):
            meter.step(now)
