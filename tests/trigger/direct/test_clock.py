from tickwork.core.db.clock import database_now
from trigger.direct.gateway import DirectGateway
from trigger.direct.notification_listener import NotificationListener


def test_a_gateway_knows_the_time_before_its_node_has_joined(project, settings):
    gateway = DirectGateway("node", settings.TICKWORK_TIMING, NotificationListener(None))

    assert abs((gateway.clock() - database_now()).total_seconds()) < 60
