from datetime import UTC, datetime
from functools import partial

import pytest

from tickwork.core.accounts.tokens import TokenRequest
from tickwork.core.reports.run_search import Scope
from tickwork.core.submitting.requests import OneOffRun
from tickwork.core.submitting.submissions import RunRequest


@pytest.mark.parametrize("text", ["2040-01-01T09:00", "2040-01-01T10:00+01:00"])
@pytest.mark.parametrize(
    ("model", "field"),
    [
        (RunRequest, "not_before"),
        (OneOffRun, "not_before"),
        (Scope, "since"),
        (partial(TokenRequest, name="ci", role="viewer"), "expires_at"),
    ],
)
def test_an_instant_of_no_task_is_in_utc_unless_it_has_an_offset(model, field, text):
    assert getattr(model(**{field: text}), field) == datetime(2040, 1, 1, 9, tzinfo=UTC)
