"""The agent's command line: a trigger's flags, and those that say how to join."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import NoReturn

from tickwork.common import node_flags, release
from tickwork.common.node_flags import Flag
from trigger.agent.errors import FINAL, PREFIX

INSTALL = "install-service"
TOKEN_VARIABLE = "TICKWORK_JOIN_TOKEN"

_CONNECTION = [
    Flag("--url", "url", "URL", "The console's address. By default, the one that it joined."),
    Flag("--ca-file", "ca_file", "FILE", "A private authority's certificate.", node_flags.path),
    Flag("--allow-http", "allow_http", "", "Allow plain HTTP beyond this machine."),
]
_TOKEN = Flag(
    "--join-token", "join_token", "TOKEN", f"Needed until it has joined. Or set {TOKEN_VARIABLE}."
)
_TOKEN_FILE = Flag(
    "--join-token-file", "join_token_file", "FILE", "A file with the token.", node_flags.path
)
_NODE = [
    flag._replace(help="It has no effect: the join token fixes an agent's groups.")
    if flag is node_flags.GROUP
    else flag
    for flag in node_flags.ALL
]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(FINAL, f"{PREFIX}{message}\n")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="agent.pyz", description="Execute Tickwork's runs on this machine.", allow_abbrev=False
    )
    parser.add_argument(
        "command",
        nargs="?",
        choices=[INSTALL],
        help="Join, and from then on run as a systemd service with these flags.",
    )
    for flag in _CONNECTION:
        flag.add_to(parser)
    one_of = parser.add_mutually_exclusive_group()
    _TOKEN.add_to(one_of)
    _TOKEN_FILE.add_to(one_of)
    for flag in _NODE:
        flag.add_to(parser)
    parser.add_argument("--version", action="version", version=release.version())
    return parser.parse_args(arguments)


def without_token(flags: argparse.Namespace) -> list[str]:
    """The arguments that start this agent again, once it has joined."""
    return [word for flag in (*_CONNECTION, *_NODE) for word in flag.words(flags)]
