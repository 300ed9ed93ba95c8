"""Numbers, as the statistics show them."""

from django import template
from django.utils.html import format_html

from webui.templatetags.console import NOTHING

register = template.Library()


@register.filter
def grouped(count: int) -> str:
    return f"{count:,}"


@register.simple_tag
def counted(count: int, lists: str, *key: str) -> str:
    """A count that leads to what it counts. `lists` is a `counted.path`; `key` comes in parts."""
    if not count:
        return "0"
    return format_html('<a href="{}&amp;list={}">{}</a>', lists, "".join(key), grouped(count))


@register.filter
def percent(share: float | None) -> str:
    """Never 0% of something that happened, nor 100% of something that once did not."""
    if share is None:
        return NOTHING
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{round(share * 100, 1):g}%"
