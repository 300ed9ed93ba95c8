import random

from tickwork.common import diffs


def text(lines):
    return "\n".join(map(str, lines))


def test_the_lines_lead_from_the_old_text_to_the_new():
    dice = random.Random(5)
    for _ in range(200):
        old, new = (dice.choices("aaaab", k=dice.randrange(30)) for _ in range(2))
        lines = diffs.compare(text(old), text(new)).lines

        assert all(old[line.old - 1] == line.text for line in lines if line.old)
        assert all(new[line.new - 1] == line.text for line in lines if line.new)
        removed = {line.old for line in lines if line.kind == "removed"}
        added = {line.new for line in lines if line.kind == "added"}
        kept = [each for number, each in enumerate(old, 1) if number not in removed]
        assert kept == [each for number, each in enumerate(new, 1) if number not in added]


def test_one_change_in_a_long_text_is_shown_with_its_context():
    old = list(range(50_000))
    diff = diffs.compare(text(old), text([*old[:100], "x", *old[101:]]))

    kinds = ["gap", *["same"] * 3, "removed", "added", *["same"] * 3, "gap"]
    assert [line.kind for line in diff.lines] == kinds
    assert diff.lines[0].text == "97 unchanged lines"


def test_a_huge_change_is_cut_and_still_counted():
    diff = diffs.compare(text(range(9000)), text(range(9000, 20_000)))

    assert (diff.removed, diff.added, diff.is_cut) == (9000, 11_000, True)
    assert len(diff.lines) == diffs.MOST_LINES_SHOWN
