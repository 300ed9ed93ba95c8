"""The rules by which variables are filled in."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tickwork.common.placeholders import Filler, Unfillable, escape, extend

RUN = {"PATH": "/bin", "HOME": "/home/a", "WORD": "w", "KEY": "$HOME ${HOME} $${"}
PIECES = ["$", "$$", "{", "}", "${", "HOME", "PATH", "a", ":", "/", ":json", "-", "$2b$", "${$}"]
TEXT = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({"PATH": "$PATH:/opt/bin"}, "/bin:/opt/bin"),
        ({"PATH": "$HOME/bin:${PATH}"}, "/home/a/bin:/bin"),
        ({"PATH": "$APP/bin:$PATH", "APP": "$HOME/app"}, "/home/a/app/bin:/bin"),
        ({"FLAGS": "-I$HOME/include"}, "-I/home/a/include"),
        ({"LIBS": "$LIBS:/lib"}, "/lib"),
        ({"LIBS": "/lib:${LIBS}"}, "/lib"),
        ({"LIBS": "/a:$LIBS:/b"}, "/a:/b"),
        ({"URL": "x://u:${KEY}@h"}, "x://u:$HOME ${HOME} $${@h"),
        ({"B": "$A", "A": "$KEY"}, RUN["KEY"]),
        ({"A": "$${HOME} ${$}HOME"}, "${HOME} $HOME"),
    ],
)
def test_env_is_filled_in_once(env, expected):
    assert next(iter(Filler(RUN).fill_env(env).values())) == expected


@pytest.mark.parametrize(
    "text",
    [
        "pa$$word",
        "PA$$WORD",
        "pa$word",
        "T0P$ECRET",
        "$2b$12$HOME/ppCxJHq1DPtnkzJuO",
        "$argon2id$v=19$m=65536,t=3,p=4$c2FsdA$Rdesc",
        "$5.00, $ and ^end$",
        "-Dhome=${user.home}",
    ],
)
def test_other_dollars_stay(text):
    assert Filler(RUN).fill_env({"A": text}) == {"A": text}


@pytest.mark.parametrize("text", ["${JAVA}", "$JAVA/bin", "/bin:$JAVA/bin", "x$TICKWORK_STEP"])
def test_a_missing_variable_is_named(text):
    with pytest.raises(Unfillable, match=r"no variable (JAVA|TICKWORK_STEP)"):
        Filler(RUN).fill_env({"A": text})


def test_variables_cannot_grow_without_end():
    doubling = {f"V{n + 1}": f"${{V{n}}}${{V{n}}}" for n in range(64)} | {"V0": "x"}

    with pytest.raises(Unfillable, match="more than"):
        Filler({}).fill_env(doubling)


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(TEXT)
def test_any_text_can_be_escaped(text):
    assert Filler(RUN).fill_env({"LIBS": escape(text)}) == {"LIBS": text}
    assert Filler(RUN).fill(escape(text, bare=False)) == text


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        ("$PATH:/a", "/b:$PATH", "/b:/bin:/a"),
        ("/a", "/b", "/b"),
        ("$HOME", "${PATH}2", "/home/a2"),
        ("a$", "${PATH}HOME", "a$HOME"),
        ("x", "$HOME$PATH", "/home/ax"),
    ],
)
def test_one_env_extends_another(earlier, later, expected):
    merged = extend({"PATH": earlier}, {"PATH": later})

    assert Filler(RUN).fill_env(merged) == {"PATH": expected}
