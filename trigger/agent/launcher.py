"""What runs from inside `agent.pyz`: it unpacks the code, and becomes `trigger.agent.main`."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path

from tickwork.common import data_folder, node_flags
from trigger.agent import code_cache, credentials, flags
from trigger.agent.errors import one_line_errors
from trigger.agent.handover import Handover
from trigger.runner.interpreter import PACKAGES


def main() -> None:
    given = flags.parse(sys.argv[1:])
    from_variable = os.environ.pop(flags.TOKEN_VARIABLE, "")
    token = "" if given.join_token_file else (given.join_token or from_variable).strip()
    with one_line_errors():
        program, home = PACKAGES.read_bytes(), data_folder.prepare()
        if given.name is None:
            given.name = credentials.only_name(home, may_join=bool(token or given.join_token_file))
        given.name = node_flags.node_name(given.name)
        handover = Handover(
            file=str(PACKAGES),
            file_digest=code_cache.digest_of(program),
            import_path=[path for path in sys.path[1:] if Path(path).is_absolute()],
            join_token=token[: credentials.LONGEST_TOKEN],
            join_token_file=given.join_token_file or "",
        )
        with suppress(FileNotFoundError):
            folder = data_folder.of_node(home, given.name)
            program = code_cache.upgrade_of(folder, handover.file_digest).read_bytes()
        command = [given.command] if given.command else []
        handover.become(code_cache.unpack(home, program), [*command, *flags.without_token(given)])
