"""How much of its journal a node keeps once that has been shipped."""

from settings.environment import checked
from tickwork.common import node_settings

TICKWORK_JOURNAL_DAYS = checked(node_settings.journal_days)
TICKWORK_JOURNAL_MIB = checked(node_settings.journal_mib)
