import io
import random

from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts
from tickwork.core.store import blobs
from tickwork.protocol import PIECE_BYTES

LARGE = random.Random(1).randbytes(PIECE_BYTES + 700_000)


def put(project, data):
    return blobs.put(project, io.BytesIO(data), database_now())


def read(blob, *span):
    return b"".join(blobs.read(blob.pk, *span))


def script(project, data, name="job.sh"):
    return scripts.upload(project, name, io.BytesIO(data), by="ada", now=database_now())[0]
