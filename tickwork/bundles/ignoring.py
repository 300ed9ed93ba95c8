"""Which paths `.gitignore` and `.tickworkignore` leave out."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import webencodings
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern


class _Rule(NamedTuple):
    regex: re.Pattern[str]
    ignores: bool
    start: int  # Where, in a whole path, the part below the rule's own folder begins.

    def matches(self, whole_path: str, is_folder: bool) -> bool:
        """Whether it names this very path.

        pathspec also matches all that is below a folder, and tells that by a group. Those do not
        count: an ignored folder is not entered, unless it is the bundle's own.
        """
        path = whole_path[self.start :]
        if (match := self.regex.search(path)) and not match.lastgroup:
            return True
        as_folder = self.regex.finditer(f"{path}/") if is_folder else ()
        return any(each.lastgroup and each.end() > len(path) for each in as_folder)


@dataclass(frozen=True)
class Ignored:
    """The rules that hold in one folder, the strongest first."""

    of_tickwork: tuple[_Rule, ...] = ()
    of_git: tuple[_Rule, ...] = ()

    @classmethod
    def above(cls, folder: Path, top: Path) -> "Ignored":
        """Those of the folders from `top` down to the parent of `folder`."""
        ignored = cls(of_git=_rules_in(top, ".git/info/exclude"))
        for parent in reversed(folder.parents):
            ignored = ignored.within(parent) if parent.is_relative_to(top) else ignored
        return ignored

    def within(self, folder: Path) -> "Ignored":
        return Ignored(
            _rules_in(folder, ".tickworkignore") + self.of_tickwork,
            _rules_in(folder, ".gitignore") + self.of_git,
        )

    def has(self, path: str, *, is_folder: bool) -> bool:
        path = _composed(path)
        rules = self.of_tickwork + self.of_git
        return next((rule.ignores for rule in rules if rule.matches(path, is_folder)), False)


def _rules_in(folder: Path, name: str) -> tuple[_Rule, ...]:
    if not (file := folder / name).is_file():
        return ()
    text, _ = webencodings.decode(file.read_bytes(), "utf-8")
    rules, start = [], len(_composed(folder.as_posix().rstrip("/"))) + 1
    for line in reversed(_composed(text).splitlines()):
        with suppress(ValueError, re.error):  # Git passes over a pattern that it cannot read.
            if (pattern := GitIgnoreSpecPattern(line)).regex:
                rules.append(_Rule(pattern.regex, bool(pattern.include), start))
    return tuple(rules)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
