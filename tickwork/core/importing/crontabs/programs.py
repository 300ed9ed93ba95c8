"""Which program does the work of a shell command. It only names a task, so a guess will do."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

MOST_NESTING = 8
# Steps of a command that only prepare for its work, or guard it.
PRELUDES = {"cd", "test", "[", "[[", "sleep", "source", ".", "export", "umask", "set", "command"}
_NO_WORK = PRELUDES | {"for", "case", "fi", "done", "esac", "}", "exit", "true", ":", "ulimit"}
# These name a task only if nothing else in its command does.
_MINOR = re.compile(r"mkdir|cat|echo|printf|date|which|type|pgrep|pidof|mountpoint|on_ac_power")
# Options, numbers, variables set for one command, and the shell's keywords.
_NO_PROGRAM = re.compile(r"-.*|\d+|\w+=.*|if|then|elif|else|while|until|do|[!{]")


class _Launcher(NamedTuple):
    """A program that runs another, whose name says more."""

    valued: str = ""  # Its options that take the next word.
    operands: int = 0  # Words of its own before the program, such as a lock file.
    shell_option: str = ""  # The letter of the option that takes a shell command.
    code_option: str = ""  # Likewise for code in another language.


_LAUNCHERS = {
    r"(ba|da|z|k)?sh": _Launcher("-o -O", shell_option="c"),
    r"python[0-9.]*": _Launcher("-W -X", code_option="c"),
    r"php[0-9.]*": _Launcher("-c -d", code_option="r"),
    r"perl|ruby|node": _Launcher("-I -r", code_option="e"),
    r"java": _Launcher("-cp -classpath"),
    r"env": _Launcher("-u -C --unset --chdir"),
    r"nice|ionice|stdbuf": _Launcher("-n -c -i -o -e --class --adjustment"),
    r"timeout": _Launcher("-s -k --signal --kill-after", operands=1),
    r"flock": _Launcher("-w -E --wait --timeout", operands=1, shell_option="c"),
    r"setlock|chrt|taskset|chroot|envdir|setuidgid": _Launcher(operands=1),
    r"sudo|doas": _Launcher("-u -g -D --user --group"),
    r"su|runuser": _Launcher("-u -s -g --user --shell", shell_option="c"),
    r"time": _Launcher("-f -o"),
    r"systemd-cat": _Launcher("-t -p"),
    r"bundle|exec|eval|nohup|chronic|cronic|run-one|lockrun|setsid|nocache|npx": _Launcher(),
}
_SUBSTITUTION = re.compile(r"[$<]\((?:[^()]|\([^()]*\))*\)|`[^`]*`")


def is_launcher(word: str) -> bool:
    return _launcher(word) is not None


def main_program(command: str) -> list[str]:
    """Its file's name and then its arguments; nothing if no step of the command runs one."""
    calls = list(_calls(command, MOST_NESTING))
    major = (call for call in calls if not (_MINOR.fullmatch(call[0]) or is_launcher(call[0])))
    return next(major, calls[0] if calls else [])


def _calls(command: str, nesting: int) -> Iterator[list[str]]:
    for words in _steps(command) if nesting else []:
        call = _unwrapped(words)
        if isinstance(call, str):
            yield from _calls(call, nesting - 1)
        elif call and call[0] not in _NO_WORK:
            yield call


def _steps(command: str) -> list[list[str]]:
    """The words of each simple command, without redirections, and with `$` for a substitution."""
    lexer = shlex.shlex(_SUBSTITUTION.sub("$", command.partition(" #")[0]), None, True, True)
    lexer.whitespace_split, lexer.commenters = True, ""
    steps: list[list[str]] = [[]]
    with suppress(ValueError):  # An unclosed quote: what came before it will do.
        for word in lexer:
            if word.strip("();&|<>"):
                steps[-1].append(word)
            elif word.rstrip("&|").endswith(("<", ">")):
                lexer.get_token()
            elif word:
                steps.append([])
    return steps


def _unwrapped(words: list[str]) -> list[str] | str:
    """The call that a step's launchers lead to, or the shell command that they are given."""
    launcher, launcher_name, operands = _Launcher(), "", 0
    rest = iter(words)
    for word in rest:
        name = word.rstrip("/").rpartition("/")[2]
        letter = word[-1] if re.fullmatch(r"-[a-zA-Z]{1,3}", word) else None
        if letter == launcher.shell_option or (word == "--command" and launcher.shell_option):
            return next(rest, "")
        if letter == launcher.code_option:
            return [launcher_name]
        if word in launcher.valued.split():
            next(rest, "")
        elif operands and not word.startswith("-"):
            operands -= 1
        elif launcher_name == "su" or name.startswith("$") or _NO_PROGRAM.fullmatch(word):
            continue  # The words of su name its user, as its command follows -c.
        elif inner := _launcher(name):
            launcher, launcher_name, operands = inner, name, inner.operands
        else:
            return [name, *rest]
    return []


def _launcher(name: str) -> _Launcher | None:
    return next((how for names, how in _LAUNCHERS.items() if re.fullmatch(names, name)), None)
