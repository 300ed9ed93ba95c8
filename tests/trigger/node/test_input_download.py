from hashlib import sha256
from types import SimpleNamespace

import pytest

from tickwork.common.errors import Damaged, Outage
from tickwork.protocol import Assignment, Input, Label
from trigger.node.input_download import InputDownload

DATA = b"0123456789"


def download_of(folder, name, get_blob):
    inputs = [Input(name, len(DATA), sha256(DATA).hexdigest())]
    assignment = Assignment("token", Label(1, 1, "task"), inputs=inputs)
    return InputDownload(SimpleNamespace(get_blob=get_blob), "session", assignment, folder)


def test_after_an_outage_it_goes_on_from_the_byte_that_it_had_reached(tmp_path):
    def get_blob(session, token, checksum, offset):
        yield DATA[offset : offset + 6]
        if not offset:
            raise Outage("The line is down.")

    download = download_of(tmp_path, "step/file", get_blob)
    with pytest.raises(Outage):
        download.go_on()
    download.go_on()

    assert (download.folder / "step/file").read_bytes() == DATA


@pytest.mark.parametrize(("name", "data"), [("step/file", DATA[::-1]), ("../../file", DATA)])
def test_other_content_and_a_name_that_leads_out_are_refused(tmp_path, name, data):
    with pytest.raises(Damaged):
        download_of(tmp_path, name, lambda *_: [data]).go_on()
    assert not (tmp_path / "file").exists()
