"""Old names of what is in `tickwork.core.sql`, until the last callers have changed."""

from tickwork.core.sql.attempts import Owners
from tickwork.core.sql.queue import Place

__all__ = ["Owners", "Place"]
