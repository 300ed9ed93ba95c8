"""The quotas that are checked when a run is claimed: running runs, CPUs and memory."""

from tickwork.core.models import Project


def changed(project: Project) -> None:
    """Call in the transaction that has saved the project's quotas or weight."""
