"""Numbers, as the statistics show them."""

from django import template

from webui.templatetags.console import NOTHING

register = template.Library()


@register.filter
def grouped(count: int) -> str:
    return f"{count:,}"


@register.filter
def percent(share: float | None) -> str:
    """Never 0% of something that happened, nor 100% of something that once did not."""
    if share is None:
        return NOTHING
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{round(share * 100, 1):g}%"
