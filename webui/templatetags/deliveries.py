"""What a page shows of an alert's delivery."""

from datetime import datetime

from django import template

from tickwork.core.models import Delivery

register = template.Library()


@register.filter
def errors_of(delivery: Delivery) -> list[tuple[datetime, str]]:
    """Newest first, each with its time."""
    return [(datetime.fromisoformat(e["at"]), e["error"]) for e in reversed(delivery.errors)]
