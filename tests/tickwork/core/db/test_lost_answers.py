"""A connection that ends between the answers to statements that were sent together."""

import pytest
from django.db import OperationalError, connection, transaction

from tickwork.core.models import Project


@pytest.mark.mysql
@pytest.mark.django_db(transaction=True)
def test_it_is_an_outage_like_any_other(monkeypatch):
    connection.close()
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "read_timeout", 1)
    try:
        with pytest.raises(OperationalError, match="Lost connection"), transaction.atomic():
            list(Project.objects.extra(select={"slept": "SLEEP(2)"}))
    finally:
        connection.close()
