from typing import Any

from django.core.management import BaseCommand, CommandParser

from monitor.rounds import run_monitor
from tickwork.common import allocator, names
from tickwork.core.cluster import services
from tickwork.core.db import database


class Command(BaseCommand):
    help = "Watch for dead nodes and late work."
    requires_system_checks = []  # They would load the whole console.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--name")

    def handle(self, *args: Any, name: str | None, **flags: Any) -> None:
        database.use_deadlines()
        allocator.share_one_arena()
        run_monitor(services.default_name() if name is None else names.require_name(name, "--name"))
