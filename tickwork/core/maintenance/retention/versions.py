"""What the expiry of scripts and of bundles share."""

from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce


def next_created_at(versions: QuerySet[Any], owner: str) -> Coalesce:
    """For each version of the outer query: when the next one of its owner was made."""
    own = versions.filter(**{owner: OuterRef(owner)}).order_by("number").values("created_at")
    # MariaDB gets to a later number through all earlier ones, so that is only for a gap.
    following = own.filter(number=OuterRef("number") + 1)
    later = own.filter(number__gt=OuterRef("number"))
    return Coalesce(Subquery(following[:1]), Subquery(later[:1]))
