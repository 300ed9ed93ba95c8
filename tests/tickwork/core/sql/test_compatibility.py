import pytest

from tests.support.domain import define, request_run
from tickwork.common.errors import TickworkError
from tickwork.core.maintenance import schema
from tickwork.core.models import Schema
from tickwork.core.sql import compatibility
from tickwork.core.sql.compatibility import VERSION


def test_old_code_works_on_a_newer_schema_and_leaves_its_version_alone(node):
    Schema.objects.update(version=VERSION + 1, oldest_served=VERSION)
    compatibility.record()
    schema.require_ready()
    request_run(define())
    assert node.claim()
    assert Schema.objects.get().version == VERSION + 1


@pytest.mark.parametrize(
    ("version", "oldest", "words"),
    [(VERSION + 2, VERSION + 1, "too old.*Upgrade it"), (VERSION - 1, 0, "too new.*migrate")],
)
def test_code_that_the_schema_does_not_serve_says_so_and_claims_nothing(
    node, version, oldest, words
):
    request_run(define())
    request_run(define("flow", command=None, steps=[{"name": "a", "command": "true"}]))
    Schema.objects.update(version=version, oldest_served=oldest)
    with pytest.raises(TickworkError, match=words):
        schema.require_ready()
    assert (node.claim(), node.open_parents()) == ([], [])

    Schema.objects.update(version=VERSION, oldest_served=VERSION)
    assert len(node.open_parents()) == 1
    assert len(node.claim()) == 2
