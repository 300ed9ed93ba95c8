import pytest

from tests.support import migrated


@pytest.fixture(scope="session")
def blank_database(tmp_path_factory):
    home = tmp_path_factory.mktemp("blank")
    migrated.copy_sqlite(home)
    return home / "tickwork.sqlite3"


@pytest.fixture
def new_site(project, blank_database, tmp_path):
    # pytest may load this file before Django is set up.
    from tests.tickwork.core.maintenance.transfer.support import Site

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
