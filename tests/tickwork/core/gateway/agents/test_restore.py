import pytest

from tests.support.agents import enrol, join_token
from tests.support.databases import installation
from tickwork.core.gateway.agents import credentials, join_tokens
from tickwork.core.maintenance import schema
from tickwork.core.maintenance.backup import restoring, taking


def test_under_a_new_key_an_agent_is_known_and_a_token_does_not_serve_again(
    tmp_path, django_db_blocker
):
    file = tmp_path / "backup.gz"
    with django_db_blocker.unblock():
        with installation(tmp_path / "old"):
            schema.migrate()
            credential, token = enrol("far"), join_token()
            taking.take(file)
            enrol("later", token)
        with installation(tmp_path / "new"):
            restoring.restore(file, by="root")

            assert credentials.authenticate_all([credential])[credential].name == "far"
            with pytest.raises(join_tokens.Refused):
                enrol("again", token)
