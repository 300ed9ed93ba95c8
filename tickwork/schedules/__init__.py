"""When a task is due. Nothing here reads the current time or the database."""

from tickwork.schedules.base import Schedule, Span
from tickwork.schedules.cron import Cron
from tickwork.schedules.dialects import Dialect
from tickwork.schedules.durations import format_duration, parse_duration
from tickwork.schedules.errors import ScheduleError
from tickwork.schedules.simple import Every, Once, Window
from tickwork.schedules.zones import load_zone, zone_names

__all__ = [
    "Cron",
    "Dialect",
    "Every",
    "Once",
    "Schedule",
    "ScheduleError",
    "Span",
    "Window",
    "format_duration",
    "load_zone",
    "parse_duration",
    "zone_names",
]
