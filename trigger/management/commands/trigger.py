import gc
from typing import Any

from django.core.management import BaseCommand, CommandParser

from tickwork.core.db import database
from trigger.direct.link import DirectLink
from trigger.node.main import run_node
from trigger.options import from_flags


class Command(BaseCommand):
    help = "Plan due runs, and execute runs on this machine."
    requires_system_checks = []  # They would load the whole console.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--name")
        parser.add_argument("--group", dest="groups", action="append", default=[])
        parser.add_argument("--slots", type=int)
        parser.add_argument("--cpus", type=float)
        parser.add_argument("--memory")
        parser.add_argument("--allow-user", dest="allowed_users", action="append", default=[])
        parser.add_argument("--env-file")
        parser.add_argument("--unconfined", dest="is_unconfined", action="store_true")

    def handle(self, *args: Any, **flags: Any) -> None:
        options = from_flags(
            name=flags["name"],
            groups=flags["groups"],
            slots=flags["slots"],
            cpus=flags["cpus"],
            memory=flags["memory"],
            allowed_users=flags["allowed_users"],
            env_file=flags["env_file"],
            is_unconfined=flags["is_unconfined"],
        )
        database.use_deadlines()
        gc.freeze()  # Or each full collection would walk all of Django, and delay a start.
        run_node(options, DirectLink(options.name))
