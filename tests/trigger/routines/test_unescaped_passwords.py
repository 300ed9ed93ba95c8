"""A library cuts such a password in two, and its error would show a part that is not masked."""

import pytest

from tests.support.servers import HOST, free_port

SQL = {"sql": {"connection": "URL", "statements": "SELECT 1"}}
CELERY = {"celery": {"task": "echo", "broker": "URL"}}
HTTP = {"http": "${URL}"}


@pytest.mark.parametrize(
    ("definition", "start"),
    [
        (SQL, "postgresql://shop:hunter@horse"),
        (CELERY, "redis://:hunter/horse"),
        (CELERY, "amqp://shop:hunter#horse"),
        (HTTP, "http://shop:hunter?horse"),
    ],
)
def test_no_part_of_the_password_is_shown(routines, definition, start):
    secrets = {"URL": f"{start}@{HOST}:{free_port()}/0"}
    ended, log = routines.outcome(routines.start(definition, urls=secrets, secrets=secrets))
    assert ended.exit_code == 1
    assert "percent-encoded" in ended.error
    assert "hunter" not in log
    assert "horse" not in log
