"""The parts of a node, in the test's process and with the real gateway."""

from django.conf import settings

from tickwork.common.synced_clock import SyncedClock
from tickwork.core.gateway.service import NodeGateway
from trigger.node.shipper import Shipper
from trigger.runner.clock import lease_clock


def gateway_of(name="node-1"):
    return NodeGateway(name, settings.TICKWORK_TIMING)


def synced_clock():
    clock = SyncedClock(lease_clock)
    clock.sync(gateway_of().now)
    return clock


def shipper_of(folder):
    return Shipper(gateway_of(), folder, synced_clock())
