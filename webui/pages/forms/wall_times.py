"""The text of a date-and-time field, which is in the viewer's zone."""

from collections.abc import Mapping
from datetime import datetime

from django.utils import timezone

from tickwork.common.errors import Invalid
from webui.pages.forms.typed import LOCAL_TIME


def write(instant: datetime) -> str:
    return f"{timezone.localtime(instant):%Y-%m-%dT%H:%M}"


def read(texts: Mapping[str, str], field: str) -> object:
    try:
        return LOCAL_TIME.read(texts.get(field, ""))
    except ValueError as error:
        raise Invalid({field: str(error)}) from None
