import gc
from argparse import Namespace
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandParser

from tickwork.common import allocator, node_flags
from tickwork.core.db import database
from trigger.direct.link import DirectLink
from trigger.failover.launch import failover_if_it_dies
from trigger.node.exits import ExitRequest
from trigger.node.main import run_node
from trigger.options import from_parsed


class Command(BaseCommand):
    help = "Plan due runs, and execute runs on this machine."
    requires_system_checks = []  # They would load the whole console.

    def add_arguments(self, parser: CommandParser) -> None:
        for flag in node_flags.ALL:
            flag.add_to(parser)

    def handle(self, *args: Any, **flags: Any) -> None:
        options = from_parsed(Namespace(**flags))
        database.use_deadlines()
        allocator.share_one_arena()
        gc.freeze()  # Or each full collection would walk all of Django, and delay a start.
        with failover_if_it_dies(options, settings.TICKWORK_TIMING.lease):
            run_node(options, DirectLink(options.name), ExitRequest())
