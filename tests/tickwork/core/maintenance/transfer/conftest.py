import pytest


@pytest.fixture(scope="session")
def blank_database(tmp_path_factory, django_db_blocker):
    """A migrated SQLite file, as a copy is much quicker than a migration."""
    # pytest may load this file before Django is set up.
    from tests.support.databases import installation
    from tickwork.core.maintenance import schema

    home = tmp_path_factory.mktemp("blank")
    with django_db_blocker.unblock(), installation(home):
        schema.migrate()
    return home / "tickwork.sqlite3"


@pytest.fixture
def new_site(project, blank_database, tmp_path, settings):
    from tests.tickwork.core.maintenance.transfer.support import Site

    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return lambda shard: Site.embedded(blank_database, tmp_path, shard)


@pytest.fixture
def here(project, tmp_path):
    """The tests' own database, as shard 0. Afterwards its counter is wound back."""
    from tests.tickwork.core.maintenance.transfer.support import Site
    from tickwork.core.maintenance.backup.tables import Table
    from tickwork.core.models import Run

    yield Site(tmp_path)
    Table(Run).empty()
    Table(Run).give_ids_after(0)


@pytest.fixture
def there(new_site):
    return new_site(1)
