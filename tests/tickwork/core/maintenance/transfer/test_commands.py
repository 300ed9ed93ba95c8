import re
import signal

import pytest

from tests.tickwork.core.maintenance.transfer.support import URL, add_member, small_shop
from tickwork.cli import completion, main
from tickwork.common.errors import Conflict
from tickwork.core.maintenance.transfer import exporting, stages
from tickwork.core.models import Project, Run


@pytest.fixture
def move(monkeypatch, capsys):
    """Runs `tickwork move` in this process; returns the exit status and all that it printed."""
    monkeypatch.setattr("django.setup", lambda: None)
    handler = signal.getsignal(signal.SIGTERM)

    def run(site, *arguments):
        monkeypatch.setattr("sys.argv", ["tickwork", "move", *map(str, arguments)])
        with site, pytest.raises(SystemExit) as ending:
            main.main()
        return ending.value.code or 0, "".join(capsys.readouterr())

    yield run
    signal.signal(signal.SIGTERM, handler)


def next_command(answer):
    status, text = answer
    assert status == 0, text
    return re.findall(r"tickwork move (.*)", text)[-1].replace("URL", URL).split()


def test_each_command_prints_the_next(move, here, there):
    small_shop()
    add_member(Project.named("shop"), "ana")
    assert completion.project_names("s") == ["shop"]
    assert "frozen and exported" in move(here, "export", "shop", here.file)[1]
    imported = move(there, "import", here.file)
    assert "Member ana (editor): a new account" in imported[1]
    start = next_command(move(here, *next_command(imported)))
    assert next_command(move(here, "status")) == start
    assert move(there, *start) == (0, "shop has moved here, and is started.\n")

    assert move(there, "export", "shop", there.file)[0] == 0
    assert "Member ana (editor): the account ana" in move(here, "import", there.file)[1]
    discard = next_command(move(there, "cancel", "shop"))
    assert move(here, *discard) == (0, "The imported copy of shop is discarded.\n")
    assert not Run.objects.exists()


def test_bad_input_is_named_and_freezes_nothing(move, here):
    small_shop()
    for arguments, words in (
        (["export", "shop", here.file, "--wait", "soon"], "--wait: cannot read"),
        (["export", "shop", "-"], "Name a file"),
        (["export", "shop", here.folder / "no" / "file"], "There is no folder"),
        (["export", "shoq", here.file], "no project named 'shoq'"),
        (["import", here.file, "--member", "ana"], "Write OLD=NEW"),
        (["import", here.file], "There is no"),
        (["start", "shop", "x"], "No move of a project named 'shop'"),
    ):
        status, text = move(here, *arguments)
        assert status != 0
        assert words in text
    Project.named("shop").require_settled()


def test_one_command_works_on_a_database_at_a_time(there):
    with there, stages.alone(), pytest.raises(Conflict, match="Another `tickwork move` is at work"):
        exporting.export("shop", there.file, wait=0)
