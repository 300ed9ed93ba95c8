"""Reads crontabs as Debian's cron and cronie do."""

from tickwork.schedules.crontab.entries import REBOOT, Crontab, Job, Note, Variable
from tickwork.schedules.crontab.reader import read_crontab
from tickwork.schedules.crontab.text import decode

__all__ = ["REBOOT", "Crontab", "Job", "Note", "Variable", "decode", "read_crontab"]
