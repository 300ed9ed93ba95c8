"""A superuser approves work by saving it, for nodes that run only a superuser's work."""

from tickwork.core.audit import audit
from tickwork.core.models import BundleVersion, Definition, Node, ScriptVersion


def is_given_by_saving(present: Definition | ScriptVersion | BundleVersion) -> bool:
    """Whether saving it unchanged makes a version all the same, so as to record who did."""
    if present.by_superuser or not audit.origin().is_superuser():
        return False
    return Node.objects.unprotected().exists()
