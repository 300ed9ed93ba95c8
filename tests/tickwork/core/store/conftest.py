from tests.support.s3 import bucket, place, s3_server
from tests.tickwork.core.maintenance.transfer.conftest import (
    blank_database,
    here,
    new_site,
    there,
)

__all__ = ["blank_database", "bucket", "here", "new_site", "place", "s3_server", "there"]
